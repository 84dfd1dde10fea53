"""Finds a plan in demonstrations that have no sentences."""

import collections
import dataclasses
import itertools
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

import align
from hrl_lang import progress
from hrl_lang.demos import curation
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import BoxSpec, Environment
from hrl_lang.envs.recorded import Recorded
from hrl_lang.errors import InputError
from hrl_lang.goals import candidates, labels, readings, sentences, sequences, thresholds
from hrl_lang.goals import filter as judge
from hrl_lang.goals.goals import Goal
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.play import Play

MOST_DEMOS = 200  # More would change no plan.
MOST_STEPS = 200
_MOST_NAMELESS_STEPS = 24  # More steps on unnamed entries suggest raw memory, and give no readable plan.
_FEWEST_COUNTED = 2
_HOOK = "name its parts with `names=`, or its counters and flags in the environment's `event_features`"
ONE_STEP = Plan((sequences.FINISH._replace(sentence="finish the task"),), (), ((0,),))


class NoPlan(InputError):
    """The demonstrations show no plan. `cause` says why, and `cure` what would help."""

    def __init__(self, cause: str, cure: str = _HOOK) -> None:
        super().__init__(f"{cause[0].upper()}{cause[1:]}, so there is no plan; {cure}.")
        self.cause, self.cure = cause, cure


def successes(demos: Demonstrations) -> Demonstrations:
    """Returns the successful demonstrations that a plan is learned from."""
    if not (won := [number for number, episode in enumerate(demos.episodes) if episode.success and episode.steps]):
        raise NoPlan("no demonstration is a success", "give some that are, and say so with `success=`")
    return curation.select(demos, won[:MOST_DEMOS])


def find(demos: Demonstrations, env: Environment) -> tuple[Plan, int]:
    """Returns the plan and the number of random steps used to find it. Raises `NoPlan` if there is none."""
    won = successes(demos)
    if env.event_observer is not env:
        raise NoPlan("the events of this world cannot be read from the agent's observation", "choose another one")
    shown, random_steps = Play.of(won, env), 0
    # A pattern found in JPEG frames may match every live frame, or none.
    lossy = {part for episode in won.episodes for part in episode.lossy}
    searched = [
        one for one in candidates.searched(shown) if (one.patterns.frame if one.patterns else one.part) not in lossy
    ]
    pictures = [reading for reading in searched if reading.patterns]
    shown = shown.read(pictures) if pictures else shown

    def reached(those: Sequence[readings.Reading]) -> list[Goal]:
        return [goal for one in those for goal in candidates.goals_of(one, shown) if judge.is_reached(goal, shown)]

    given, found = reached(readings.given_by(env)), [one for one in reached(searched) if judge.is_plausible(one, shown)]
    # If counters and flags already describe the task, thresholds would only duplicate them.
    is_continuous = env.named_entries or (isinstance(env.action_spec, BoxSpec) and len(given + found) < _FEWEST_COUNTED)
    proposed = thresholds.proposed(shown) if is_continuous and searched else []
    clocks = [goal for goal in proposed if judge.is_clock(goal, shown)]
    if isinstance(env, Recorded):
        found = [goal for goal in found if judge.is_whole(goal, shown)]
    elif found or clocks:
        random = Play.at_random(env, max(episode.steps for episode in won.episodes))
        random, random_steps = random.read(pictures) if pictures else random, random.steps
        found = [goal for goal in found if judge.is_earned(goal, shown, random)]
        clocks = [goal for goal in clocks if judge.is_clock(goal, random)]  # The others are steady movements.
    counted = {goal.reading for goal in found}
    proposed = [goal for goal in proposed if goal not in clocks and goal.reading not in counted]
    passed = thresholds.chosen(proposed, shown) if proposed else []
    passed = [goal for goal in passed if not (found and goal.reading.is_nameless)]
    if not (goals := [*judge.distinct([*given, *found], shown), *passed]):
        if lossy:
            raise NoPlan("Minari stored the pictures as JPEG, unlike live ones", "record with jpeg_encoding=False")
        if not searched and readings.given_by(env):
            raise NoPlan("none of the `event_features` changes in most demonstrations", "name others")
        raise NoPlan("nothing in the observation shows the demonstrations' progress")

    plan = _fitted(goals, shown)
    while len(needed := [goal for goal in goals if goal.event in plan.events]) < len(goals):
        goals, plan = needed, _fitted(needed, shown)  # An unused event may have hidden a slip (see `sequences`).
    nameless = [goal for goal in plan.goals if goal.reading.is_nameless]
    if len(nameless) > _MOST_NAMELESS_STEPS:
        raise NoPlan(
            f"the demonstrations share {len(nameless)} changes of unnamed entries, which is too many for a plan"
        )
    if nameless:
        progress.note(f"Some steps read entries that have no name. If they make no sense, {_HOOK}.")
    plan = labels.measured(plan.renamed(sentences.for_steps(plan.goals)), won, env)
    return labels.in_own_words(plan, won, env), random_steps


def _fitted(goals: Sequence[Goal], shown: Play) -> Plan:
    """Fits a plan to the sequences of goals in the demonstrations. Its steps have no sentences yet."""
    episodes = sequences.of(goals, shown)
    numbers = {event: at for at, event in enumerate(dict.fromkeys(goal.event for one in episodes for goal in one))}
    try:
        # The readings already show when a step is undone.
        order = align.fit_plan([[numbers[goal.event] for goal in one] for one in episodes], find_undoes=False)
    except align.InputError as error:
        raise NoPlan(str(error).partition(";")[0]) from error

    # A step's target is the lowest value that any demonstration reached at that step.
    reached = collections.defaultdict(list)
    for episode in episodes:
        for step, goal in zip(_occurrences([numbers[goal.event] for goal in episode]), episode, strict=True):
            reached[step].append(goal)
    routes = [_occurrences(route.steps) for route in order.strategies]
    steps = _merged(routes)
    plan = Plan(tuple(min(reached[step], key=lambda goal: goal.target) for step in steps), (), ())
    if not set(plan.events) - {sequences.FINISH.event}:
        raise NoPlan("the demonstrations share no event")
    if len(steps) > MOST_STEPS:
        raise NoPlan(f"the demonstrations share {len(steps)} events, where the limit is {MOST_STEPS}")
    places = [np.array([steps.index(step) for step in route]) for route in routes]
    edges = {(own[i], own[j]) for own, route in zip(places, order.strategies, strict=True) for i, j in route.edges}
    forward = tuple(sorted((int(i), int(j)) for i, j in edges if i < j))
    return dataclasses.replace(plan, edges=forward, routes=tuple(tuple(sorted(own.tolist())) for own in places))


def _occurrences(events: Sequence[Hashable]) -> list[tuple[Hashable, int]]:
    """Each event, with how often it has happened before."""
    counts = collections.defaultdict[Hashable, Iterator[int]](itertools.count)
    return [(event, next(counts[event])) for event in events]


def _merged(routes: Sequence[list[tuple[Hashable, int]]]) -> list[tuple[Hashable, int]]:
    """Returns each step of all routes once. A step of only one route goes just before that route's next shared step."""
    merged: list[tuple[Hashable, int]] = []
    for route in routes:
        place = len(merged)
        for step in reversed(route):
            if step in merged:
                place = merged.index(step)
            else:
                merged.insert(place, step)
    return merged
