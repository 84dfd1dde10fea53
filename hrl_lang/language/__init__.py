"""Sentences: the tokenizer, and typing noise."""
