"""Separate random streams from one seed, so that evaluation never meets a level of training."""

import enum

import jax
from jaxtyping import PRNGKeyArray

from hrl_lang.errors import InputError


class Stream(enum.IntEnum):
    DEMONSTRATIONS = 0
    TRAINING = 1
    EVALUATION = 2


def check(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")


def key(seed: int, stream: Stream) -> PRNGKeyArray:
    check(seed)
    return jax.random.fold_in(jax.random.key(seed), stream)
