"""From wordless demonstrations to a plan, the settings that its pace suggests, and sentences in hindsight."""

import collections
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, PyTree

import align
from hrl_lang import trees
from hrl_lang.agents.guide import FINISH, Guide
from hrl_lang.config import TurnConfig
from hrl_lang.demos import curation
from hrl_lang.demos.batching import Corpus, Turns
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs import Environment, counters, observations
from hrl_lang.errors import InputError
from hrl_lang.subgoals import events

MOST_DEMOS = 200  # More would change no plan.
_MOST_STEPS = 200
_FRAMES_AT_ONCE = 1024
_HOOK = "name its counters and flags in the environment's `event_features`"


class NoPlan(InputError):
    """The demonstrations show no plan. `cause` says why, and `cure` what would help."""

    def __init__(self, cause: str, cure: str = _HOOK) -> None:
        super().__init__(f"{cause[0].upper()}{cause[1:]}, so there is no plan; {cure}.")
        self.cause, self.cure = cause, cure


def find(demos: Demonstrations, env: Environment) -> Guide:
    """Learns from the successes, or raises `NoPlan`."""
    won = [number for number, episode in enumerate(demos.episodes) if episode.success and episode.steps]
    if not won:
        raise NoPlan("no demonstration is a success", "give some that end on a positive reward")
    if env.event_observer is not env:
        raise NoPlan("the events of this world cannot be read from the agent's observation", "choose another one")
    demos = curation.select(demos, won[:MOST_DEMOS])
    seen, starts = observed(demos, env), demos.starts.tolist()
    if (features := jax.device_get(jax.jit(jax.vmap(env.event_features))(seen))) is None:
        parts = observations.named(seen)
        tracks = events.find(parts, starts) or events.in_frames(parts, starts, env.image_features)
    else:
        tracks = events.given(features, starts)
    if not tracks and features is None:
        raise NoPlan("no events were found in the demonstrations' observations")
    if not tracks:
        raise NoPlan("none of the `event_features` changes in most demonstrations", "name others")

    plan = _plan(tracks)
    while len(needed := [track for track in tracks if track.counter.event in plan.steps]) < len(tracks):
        tracks, plan = needed, _plan(needed)
    tracks.sort(key=lambda track: plan.steps.index(track.counter.event))
    levels = _tables(tracks)
    rises = np.concatenate([np.diff(table, axis=0) for table in levels]).T
    returns = np.add.reduceat(np.asarray(demos.frames.reward), starts[:-1])
    return Guide(
        plan,
        tuple(track.counter for track in tracks),
        tuple(float(np.median(own[own > 0])) for own in rises),
        _needs(plan, [track.counter.event for track in tracks], levels),
        float(np.abs(returns).mean()) or 1.0,
    )


def observed(demos: Demonstrations, env: Environment) -> PyTree:
    """The observation of every frame, on the host."""
    return _along(demos, lambda frame: frame.observe(env))


def hindsight(demos: Demonstrations, env: Environment, guide: Guide) -> Turns:
    """The stretches that lead up to a sub-goal, each with that sub-goal's token. A failure's last steps are in none."""
    levels = _along(demos, lambda frame: counters.levels(guide.counters, env, frame.observe(env)))
    rows = []
    for episode, (start, end) in zip(demos.episodes, itertools.pairwise(demos.starts.tolist()), strict=True):
        reached = _reached(levels[start:end], episode.success)[:, : len(guide.events)]
        cuts = [0, *(np.flatnonzero(reached.any(axis=1)) + 1).tolist()]
        rows += [(start + a, b - a, a == 0, reached[b - 1].argmax() + 1) for a, b in itertools.pairwise(cuts)]
    if not rows:
        raise InputError("These demonstrations reach none of the agent's sub-goals; give some of its own task.")
    frame, steps, first, token = np.array(rows).T
    return Turns(frame, steps, first > 0, token)


def corpus(demos: Demonstrations, env: Environment, guide: Guide) -> Corpus:
    tokens = np.arange(len(guide.events) + 1, dtype=np.int32)[:, None]
    return Corpus(demos.frames, tokens, hindsight(demos, env, guide), TurnConfig(until_reached=True))


def suggested_settings(turns: Turns) -> dict[str, Any]:
    """Horizons in proportion to how long the demonstrations took over their slowest sub-goal."""
    usual = max(turns.steps[turns.sentence == token].mean() for token in set(turns.sentence))
    return {
        "turn.steps": max(8, round(2 * usual)),
        "low.patience": max(128, round(24 * usual)),
        "high.discount": round(1 - 1 / max(20, 4 * usual), 3),
    }


def _tables(tracks: Sequence[events.Track]) -> list[Float[np.ndarray, "_frames counters"]]:
    return [np.stack(own, axis=1) for own in zip(*(track.levels for track in tracks), strict=True)]


def _plan(tracks: Sequence[events.Track]) -> align.Plan:
    tables, names = _tables(tracks), [track.counter.event for track in tracks]
    if not all(np.any(table[-1] > table[-2]) for table in tables):
        names.append(FINISH)
    episodes = [[names[at] for at in np.nonzero(_reached(table, True)[:, : len(names)])[1]] for table in tables]
    try:
        plan = align.fit_plan(episodes, find_undoes=False)  # The counters' levels tell that.
    except align.InputError as error:
        raise NoPlan(str(error).partition(";")[0]) from error
    if len(plan.steps) > _MOST_STEPS:
        raise NoPlan(f"the demonstrations share {len(plan.steps)} events, where the limit is {_MOST_STEPS}")
    if not set(plan.steps) - {FINISH}:
        raise NoPlan("the demonstrations share no event")
    return align.Plan(plan.strategies[:1], plan.alphabet)


def _reached(levels: Float[np.ndarray, "frames counters"], success: bool) -> Bool[np.ndarray, "steps counters+1"]:
    """For each step, the counters that rise, and whether it finishes the task."""
    return np.column_stack([np.diff(levels, axis=0) > 0, np.arange(2, len(levels) + 1) == len(levels) * success])


def _needs(
    plan: align.Plan, names: Sequence[str], levels: Sequence[Float[np.ndarray, "_frames counters"]]
) -> tuple[tuple[float, ...], ...]:
    """Each counter's lowest level on the way to each step, since the event before it, in any demonstration.

    The whole way counts because a step may begin by spending or dropping something.
    """
    lowest = collections.defaultdict(list)
    for table in levels:
        counts, since = collections.Counter[str](), 0
        for step, reached in enumerate(_reached(table, True)):
            for name in itertools.compress([*names, FINISH], reached):
                counts[name] += 1
                lowest[name, counts[name]].append(table[since : step + 1].min(axis=0))
            since = step + 1 if reached.any() else since
    steps = [(str(step), plan.steps[: at + 1].count(step)) for at, step in enumerate(plan.steps)]
    return tuple(tuple(np.min(lowest[step], axis=0).tolist()) for step in steps)


def _along(demos: Demonstrations, of_frame: Any) -> PyTree:
    """Maps a jittable function over all frames, in batches of one size."""
    count, mapped = len(demos.frames.reward), jax.jit(jax.vmap(of_frame))
    rows = np.minimum(np.arange(count + -count % _FRAMES_AT_ONCE), count - 1).reshape(-1, _FRAMES_AT_ONCE)
    batches = [jax.device_get(mapped(trees.index(demos.frames, some))) for some in rows]
    return jax.tree.map(functools.partial(_joined, count), *batches)


def _joined(count: int, *batches: np.ndarray) -> np.ndarray:
    return np.concatenate(batches)[:count]
