"""Follows the demonstrations through a plan: when each step is reached, what it needs, and sentences in hindsight."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hrl_lang import trees
from hrl_lang.config import ReplayConfig, TurnConfig
from hrl_lang.demos.batching import Corpus, Turns
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.play import Play
from hrl_lang.goals.tracker import PlanTracker, Progress
from hrl_lang.language.menu import words_of

_LONGEST = 10  # In medians. A longer turn is a pause, and is clipped so that it does not inflate the horizons.


@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    """The tracker's state at each frame of each demonstration."""

    plan: Plan
    reached: list[Bool[np.ndarray, "_frames steps"]]
    holds: list[Bool[np.ndarray, "_frames steps"]]
    due: list[Bool[np.ndarray, "_frames steps"]]

    @classmethod
    def of(cls, plan: Plan, demos: Demonstrations, env: Environment, excused: Sequence[int] = ()) -> "Labels":
        """`excused` may give each demonstration one step (or -1 for none) that counts as reached once it is ready."""
        shown = Play.of(demos, env, [goal.reading for goal in plan.goals])
        levels = np.stack([goal.level(shown.sources) for goal in plan.goals], axis=1)
        for own, step in zip(shown.split(levels), excused, strict=False):
            own[:, step] = plan.goals[step].target if step >= 0 else own[:, step]
        spare = (1 << (len(levels) - 1).bit_length()) - len(levels)  # So that few sizes are compiled.
        padded = np.pad(levels, [(0, spare), (0, 0)]), np.pad(shown.is_first, (0, spare))
        return cls(plan, *map(shown.split, jax.device_get(_follow(PlanTracker.of(plan, env), *padded))))

    @property
    def times(self) -> Int[np.ndarray, "demonstrations steps"]:
        """After how many actions each step is first reached, or -1 if never."""
        return np.array([np.where(own.any(axis=0), own.argmax(axis=0), -1) for own in self.reached])

    @property
    def routes(self) -> Int[np.ndarray, " demonstrations"]:
        """For each demonstration, the route of which it completes the largest share."""
        return np.argmax([np.mean(self.times[:, steps] >= 0, axis=1) for steps in self.plan.routes], axis=0)

    @property
    def turns(self) -> Turns:
        """The segments that lead up to a step, each with that step's token. A failure's last actions are in none."""
        rows, start = [], 0
        for reached in self.reached:
            cuts = np.union1d(0, np.flatnonzero(reached.any(axis=1)))
            rows += [(start + a, b - a, a == 0, reached[b].argmax() + 1) for a, b in itertools.pairwise(cuts)]
            start += len(reached)
        if not rows:
            raise InputError("These demonstrations reach none of the plan's steps; give some of its own task.")
        frame, steps, first, token = np.array(rows).T
        return Turns(frame, steps, first > 0, token)

    @property
    def segments(self) -> list[list[slice]]:
        """For each step, the frames of the turns that lead up to it."""
        turns, segments = self.turns, [list[slice]() for _ in self.plan.goals]
        for frame, steps, token in zip(turns.frame, turns.steps, turns.sentence, strict=True):
            segments[token - 1].append(slice(frame, frame + steps))
        return segments

    def corpus(self, demos: Demonstrations) -> Corpus:
        tokens = np.arange(len(self.plan.goals) + 1, dtype=np.int32)[:, None]
        return Corpus(demos.frames, tokens, self.turns, TurnConfig(until_reached=True))

    def suggested_settings(self) -> dict[str, Any]:
        """Returns horizons in proportion to the time that the demonstrations needed for their slowest event."""
        turns = self.turns
        of_turn = self.plan.event_of[turns.sentence - 1]
        lengths = (turns.steps[of_turn == event] for event in set(of_turn))
        usual = max(np.minimum(own, _LONGEST * np.median(own)).mean() for own in lengths)
        return {
            "turn.steps": max(8, round(2 * usual)),
            "low.patience": max(128, round(24 * usual)),
            "high.discount": round(1 - 1 / max(20, 4 * usual), 3),
        }

    def off_policy_settings(self, successes: Sequence[int]) -> dict[str, Any]:
        """Returns the off-policy learner's horizons and budget, from the demonstrations with these indices."""
        times = np.sort(self.times[list(successes)], axis=1)
        slowest = np.median(np.diff(times, prepend=0, axis=1), axis=0).max()
        length = float(np.median([len(self.reached[number]) - 1 for number in successes]))
        patience = max(32, round(3 * slowest))
        return {
            "turn.steps": patience,
            "low.patience": patience,
            "low.updates": ReplayConfig().cloning_updates + int(np.clip(round(1000 * length, -4), 50_000, 250_000)),
        }


def measured(plan: Plan, successes: Demonstrations, env: Environment) -> Plan:
    """Returns the plan with the demonstrations' mean absolute return and each step's needs.

    A step needs the earlier steps whose goals hold just before it in all demonstrations of its route.
    """
    labels, needs = Labels.of(plan, successes, env), []
    times, routes, goals = labels.times, labels.routes, plan.goals
    if len(missed := np.flatnonzero(np.all(times < 0, axis=0))):
        which = f"step {missed[0] + 1}, {goals[missed[0]].sentence!r}"
        raise InputError(f"No demonstration reaches {which}; correct its `when`.")
    for route, step in ((route, step) for route, steps in enumerate(plan.routes) for step in steps):
        own = np.flatnonzero((routes == route) & (times[:, step] > 0))
        held = [labels.holds[demo][times[demo, step] - 1] for demo in own]
        earlier = np.flatnonzero(plan.before[route, :, step] & np.all(held, axis=0) & bool(held))
        # If several steps have the same test, only the latest is kept.
        latest = {(goals[at].event, goals[at].value): int(at) for at in earlier if not goals[at].reading.is_momentary}
        needs += [(route, at, step) for at in sorted(latest.values())]
    returns = np.add.reduceat(np.asarray(successes.frames.reward), successes.starts[:-1])
    return dataclasses.replace(plan, needs=tuple(needs), task_return=float(np.abs(returns).mean()) or 1.0)


def in_own_words(plan: Plan, demos: Demonstrations, env: Environment) -> Plan:
    """Renames each step with the sentence that the demonstrations most often say before it."""
    if not demos.has_sentences:
        return plan
    votes = collections.Counter[tuple[int, str]]()
    for episode, reached in zip(demos.episodes, Labels.of(plan, demos, env).reached, strict=True):
        # An agent's orders may name a step far ahead, since it first does what that needs.
        for time, text in episode.transcript if episode.solver.kind != "agent" else ():
            if words_of(text) and len(later := np.argwhere(reached[time + 1 :])):
                votes[int(later[0, 1]), " ".join(text.split())] += 1
    sentences = list(plan.sentences)
    for (step, text), _ in votes.most_common():
        if sentences[step] == plan.sentences[step] and words_of(text) not in map(words_of, sentences):
            sentences[step] = text
    return plan.renamed(sentences)


@jax.jit
def _follow(
    tracker: PlanTracker, levels: Float[Array, "frames steps"], is_first: Bool[Array, " frames"]
) -> tuple[Bool[Array, "frames steps"], ...]:
    start = tracker.start().replace(observation=None)

    def step(progress: Progress, frame: tuple[Array, Array]) -> tuple[Progress, tuple[Array, ...]]:
        progress = tracker.at_levels(trees.select(frame[1], start, progress), frame[0])
        return progress, (progress.reached, tracker.goals.passes(progress.levels), progress.due)

    return jax.lax.scan(step, start, (levels, is_first))[1]
