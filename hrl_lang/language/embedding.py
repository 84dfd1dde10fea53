"""How alike two nouns are, by a small pretrained sentence model. It is fetched when it is first needed."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Float

from hrl_lang.errors import InputError

MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX copy of sentence-transformers/all-MiniLM-L6-v2.
_FILES = ["*.json", "onnx/model.onnx"]


def similarity(one: str, other: str) -> float:
    return float(_embedding(one) @ _embedding(other))


def is_english(word: str) -> bool:
    """Returns whether the word is among the 20,000 or so whole words that the model knows."""
    return _model().model.tokenizer.token_to_id(word) is not None


@functools.lru_cache(4096)
def _embedding(text: str) -> Float[np.ndarray, " width"]:
    return next(iter(_model().embed(text)))


@functools.cache
def _model() -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import constants, snapshot_download

    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), dim=384)
    try:
        folder = snapshot_download(
            MODEL, allow_patterns=_FILES
        )  # fastembed's own download waits, offline, for retries.
        return TextEmbedding(MODEL, cache_dir=constants.HF_HUB_CACHE, threads=1, specific_model_path=folder)
    except (OSError, ValueError) as error:
        raise InputError(
            f"sentences that the agent was not taught need the model {MODEL}, which could not be fetched"
        ) from error
