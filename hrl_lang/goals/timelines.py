"""Each frame's sub-task and progress, and what is wrong with an episode."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from hrl_lang.demos import verdicts
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.goals.labels import Labels
from hrl_lang.goals.plan import Plan

# A step stalls if it takes this many times the usual, and longer than usual by this share of an episode.
_STALL, _LEAST_STALL = 4, 0.25


class Timeline(NamedTuple):
    steps: Int[np.ndarray, " actions"]  # The step of the plan that each action works on.
    progress: Float[np.ndarray, " actions"]  # After it, from 0 to 1.
    marks: list[str]


def patience(usual: Labels) -> Float[np.ndarray, " steps"]:
    """Returns how many actions each step may take before it counts as a stall, based on the successes in `usual`."""
    turns, length = usual.turns, np.median([len(own) for own in usual.reached])
    medians = [
        np.median([*turns.steps[turns.sentence == step + 1]] or [length]) for step in range(len(usual.plan.goals))
    ]
    return np.maximum(_STALL * np.array(medians), medians + _LEAST_STALL * length)


def of(plan: Plan, demos: Demonstrations, env: Environment, limits: Float[np.ndarray, " steps"]) -> Iterator[Timeline]:
    """Yields a timeline for each demonstration. Actions after a success keep the last label."""
    labels = Labels.of(plan, cut := verdicts.until_success(demos), env)
    routes = [plan.routes[route] for route in labels.routes]
    missed = [next((at for at in route if own[at] < 0), -1) for route, own in zip(routes, labels.times, strict=True)]
    skipped = [step if episode.success else -1 for step, episode in zip(missed, demos.episodes, strict=True)]
    if max(skipped) >= 0:  # Otherwise the steps after a skipped one would never be ready.
        labels = Labels.of(plan, cut, env, skipped)
    for episode, route, step, reached, due in zip(
        demos.episodes, routes, missed, labels.reached, labels.due, strict=True
    ):
        steps, progress, stalls = _stretches(plan, route, reached, due, limits)
        marks = [f"{'skips' if episode.success else 'stops before'} {plan.sentences[step]!r}"] if step >= 0 else []
        marks += [f"repeats {plan.sentences[step]!r}" for step in np.flatnonzero(reached.sum(axis=0) > 1)]
        marks += [f"stalls at {plan.sentences[step]!r}" for step in dict.fromkeys(stalls)]
        progress[-1:] = 1 if episode.success else progress[-1:]
        rest = (0, episode.steps - len(steps))
        steps, progress = (np.pad(own, rest, "edge") if len(own) else own for own in (steps, progress))
        yield Timeline(steps, progress, marks)


def _stretches(
    plan: Plan,
    route: tuple[int, ...],
    reached: Bool[np.ndarray, "frames steps"],
    due: Bool[np.ndarray, "frames steps"],
    limits: Float[np.ndarray, " steps"],
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Returns each action's step and progress, and the steps that stall.

    Progress rises linearly within each segment, which ends where a step is reached or undone.
    """
    has_slipped = np.any(due[1:] & ~due[:-1], axis=1) & ~reached[1:].any(axis=1)
    ends = np.union1d(1 + np.flatnonzero(reached[1:].any(axis=1) | has_slipped), [len(reached) - 1])
    steps, progress, stalls = np.zeros(len(reached) - 1, int), np.zeros(len(reached) - 1), []
    done = set(np.flatnonzero(reached[0]).tolist())
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        undone = np.flatnonzero(due[start])
        done -= {*undone.tolist(), *np.flatnonzero(plan.before[:, undone].any(axis=(0, 1))).tolist()}
        before = len(done.intersection(route))
        done |= set(np.flatnonzero(reached[end]).tolist())
        steps[start:end] = step = int(np.argmax(2 * reached[end] + due[start]))
        progress[start:end] = np.linspace(before, len(done.intersection(route)), end - start + 1)[1:] / len(route)
        stalls += [step] if end - start > limits[step] else []
    return steps, progress, stalls
