"""Chooses the episodes to train on, in their order and proportions, and those to hold out."""

import collections
import zlib

import jax
import numpy as np
from jaxtyping import Bool, Int

from hrl_lang.demos.demonstrations import Demonstrations

_HELD_OUT_SHARE = 0.05
Numbers = Int[np.ndarray, " episodes"]


def split(
    demos: Demonstrations,
    own: int | None = None,
    rehearsal: float = 0.0,
    scarce_task: str = "",
    scarce_share: float = 0.0,
    *,
    hold_out: bool = True,
) -> tuple[Numbers, Numbers]:
    """Returns the numbers of the training and the held-out episodes. No episode, or copy of it, is in both.

    Args:
        demos: The set.
        own: How many episodes come before those to rehearse, which are never held out. By default, all.
        rehearsal: The share of the steps that rehearsal gets, so that a small set does not crowd out what it lacks.
        scarce_task: Its episodes are repeated up to `scarce_share` of the steps, and then none is held out.
        scarce_share: See `scarce_task`.
        hold_out: If false, all are trained on.
    """
    rng, own = np.random.default_rng(0), len(demos.episodes) if own is None else own
    steps = np.array([episode.steps for episode in demos.episodes])

    scarce: Bool[np.ndarray, " episodes"] = np.array([episode.task == scarce_task for episode in demos.episodes])
    scarce &= 0 < steps[scarce].sum() < scarce_share * steps.sum()
    scarce &= np.count_nonzero((steps * ~scarce)[:own]) > 1
    shuffled = rng.permutation(np.flatnonzero((steps * ~scarce)[:own]))
    trained, held_out = _hold_out(demos, shuffled) if hold_out else (shuffled, shuffled[:0])
    if own < len(steps):
        trained = mixed(steps, trained, own + np.flatnonzero(~scarce[own:]), rehearsal, rng)
    if scarce.any():
        trained = mixed(steps, trained, np.flatnonzero(scarce), scarce_share, rng)
    return trained, held_out


def mixed(steps: Numbers, first: Numbers, second: Numbers, share: float, rng: np.random.Generator) -> Numbers:
    """Repeats the smaller side until `second` has `share` of the steps. `steps` has every episode's length."""
    ratio = share / (1 - share) * steps[first].sum() / steps[second].sum()
    sizes = round(len(first) * max(1, 1 / ratio)), round(len(second) * max(1, ratio))
    return rng.permutation(np.concatenate([np.resize(first, sizes[0]), np.resize(second, sizes[1])]))


def _hold_out(demos: Demonstrations, shuffled: Numbers) -> tuple[Numbers, Numbers]:
    originals = _originals(demos)[shuffled]
    copies = collections.Counter(originals.tolist())
    # With few distinct episodes, a repeated one may be the only example of a part of the task, so it is not held out.
    eligible = [one for one, count in copies.items() if count == 1 or len(copies) * _HELD_OUT_SHARE >= 1]
    held = eligible[: min(max(1, round(_HELD_OUT_SHARE * len(copies))), len(copies) - 1)]
    return shuffled[~np.isin(originals, held)], np.array(held, int)


def _originals(demos: Demonstrations) -> Numbers:
    """Returns, for each episode, the number of the first episode that equals it."""
    alike, starts, columns = collections.Counter(demos.episodes), demos.starts, jax.tree.leaves(demos.frames)
    first: dict[object, int] = {}

    def content(number: int) -> object:
        if alike[episode := demos.episodes[number]] == 1:
            return number
        return episode, *(zlib.crc32(column[starts[number] : starts[number + 1]].tobytes()) for column in columns)

    return np.array([first.setdefault(content(number), number) for number in range(len(demos.episodes))])
