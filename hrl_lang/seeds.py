"""Separate random streams from one seed, so that evaluation never meets a level of training."""

import enum
import numbers
from collections.abc import Iterable

import jax
from jaxtyping import PRNGKeyArray

from hrl_lang.errors import InputError


class Stream(enum.IntEnum):
    DEMONSTRATIONS = 0
    TRAINING = 1
    EVALUATION = 2
    EXTRA_DEMONSTRATIONS = 3
    RANDOM_PLAY = 4


def check(seed: int) -> int:
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    return int(seed)


def check_several(seeds: Iterable[int]) -> list[int]:
    chosen = list(map(check, seeds)) if isinstance(seeds, Iterable) else []
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"The seeds must be different whole numbers, such as range(3), not {seeds!r}.")
    return chosen


def key(seed: int, stream: Stream) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.key(check(seed)), stream)


def policy_keys(level_key: PRNGKeyArray) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """Returns the keys of the low level and of the top level, for the episode whose level has this key."""
    return jax.random.fold_in(level_key, 2**31), jax.random.fold_in(level_key, 2**31 + 1)
