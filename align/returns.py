"""Episodes' returns: checking them, and telling successes from failures by them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from align.errors import InputError, shown, warn
from align.plumbing.checks import check_number

MAX_RETURN = 1e30  # Streamed rewards are float32.


def as_returns(returns: Any, episodes: int) -> Float[np.ndarray, " episodes"]:
    """Checks that there is one finite number per episode."""
    if isinstance(returns, str | bytes | Mapping | set):  # These would give digits, keys, or any order.
        raise InputError(f"returns must be a list in the episodes' order, not {shown(returns)}")
    try:
        values = np.asarray(list(returns), np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"returns must be one number per episode, not {shown(returns)}") from None
    if values.shape != (episodes,):
        raise InputError(f"got returns of shape {values.shape} for {episodes} episodes; give one number for each")
    for index in np.flatnonzero(~(np.abs(values) <= MAX_RETURN))[:1]:
        raise InputError(f"the return at index {index} is {values[index]}; give a number within +-{MAX_RETURN:g}")
    return values


def at_least(returns: Float[np.ndarray, " episodes"], min_return: float) -> Int[np.ndarray, " kept"]:
    """Returns the indices of the episodes that reach `min_return`."""
    if not len(kept := np.flatnonzero(returns >= check_number("min_return", min_return))):
        raise InputError(f"no episode reaches a min_return of {min_return:g}; the highest return is {returns.max():g}")
    return kept


def successes(
    episodes: Sequence[Sequence[Hashable]], returns: Float[np.ndarray, " episodes"], min_return: float | None
) -> Int[np.ndarray, " kept"]:
    """Returns the indices of the episodes to learn from: those that reach `min_return`, or else all but failures."""
    if min_return is not None:
        return at_least(returns, min_return)
    kept = np.flatnonzero(returns > 0) if returns.max() > 0 else np.arange(len(returns))
    kept = kept[returns[kept] >= _least_success([episodes[index] for index in kept.tolist()], returns[kept])]
    if len(kept) < len(returns):
        left_out = f"{len(returns) - len(kept)} episode(s) with a return under {returns[kept].min():g}"
        warn(f"left out {left_out} as failures; min_return sets the lowest return that is kept")
    return kept


def _least_success(episodes: Sequence[Sequence[Hashable]], returns: np.ndarray) -> float:
    """Returns the lowest return of a success, given returns of one sign.

    Failures lie below the widest gap between returns, and never reach an event that ends the episodes above it.
    """
    levels = np.unique(returns)
    if len(levels) < 2:
        return levels[0]
    below, above = levels[np.argmax(np.diff(levels)) :][:2]
    better = [episode for episode, value in zip(episodes, returns, strict=True) if value >= above and episode]
    worse = [episode for episode, value in zip(episodes, returns, strict=True) if value < above]
    goals, known = {episode[-1] for episode in better}, {event for episode in better for event in episode}
    goals = {goal for goal in goals if all(goal in episode for episode in better)}
    if not goals or any(goals.intersection(episode) for episode in worse):
        return levels[0]
    if below > above / 2:  # About the same positive return, so the goal was only a bonus.
        return levels[0]
    if better[1:] and all(episode[-1] in known for episode in worse if episode):  # They stopped short.
        return above
    raise InputError(
        f"the episodes with returns up to {below:g} never reach {shown(min(goals, key=repr))}, and may be failures; "
        f"set min_return (--min_return) to {above:g} to leave them out, or to {levels[0]:g} to keep them"
    )
