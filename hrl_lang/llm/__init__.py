"""A language model as the high level. A speaker is any callable from a `History` to a sentence."""

from hrl_lang.llm.endpoint import Endpoint
from hrl_lang.llm.history import History
from hrl_lang.llm.local import HuggingFace
from hrl_lang.llm.series import Result, play

__all__ = ["Endpoint", "History", "HuggingFace", "Result", "play"]
