"""Sentences: the tokenizer, typing noise, and the way from a person's words to an agent's own."""

from hrl_lang.language.matching import Matcher

__all__ = ["Matcher"]
