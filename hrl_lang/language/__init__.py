"""Sentences: the tokenizer, and the grammar that words the scripted Setter's commands."""

STEPS_PER_SENTENCE = 8
