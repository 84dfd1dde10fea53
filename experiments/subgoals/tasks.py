"""Each task of the comparison: its environment, its demonstrations, and its budget if that is not the preset's."""

import functools
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import hrl_lang
from experiments.subgoals import crafting, painted, recording
from hrl_lang.envs import Environment


class Task(NamedTuple):
    env: Environment
    demonstrations: Callable[[int, int], Iterable[hrl_lang.Demonstration]]  # From their number and a seed.
    played_by: str = "scripted"
    steps: int = 0  # Of RL, for all levels together.
    time_limit: int = 0  # If it is stricter than the environment's own.
    with_states: Callable[[int, int], Iterable[tuple[hrl_lang.Demonstration, list]]] | None = None


def _scripted(env: Any, noise: float) -> Task:
    played = functools.partial(recording.successes, env, env.play, noise=noise)
    return Task(env, played, with_states=functools.partial(recording.with_states, env, env.play, noise=noise))


def _doors(name: str, games: Path) -> Task:
    from experiments.subgoals import doors

    return _scripted(doors.make(name), noise=0.1)


def _outside(name: str, games: Path) -> Task:
    from experiments.subgoals import outside

    return Task(outside.make(name), functools.partial(outside.successes, name))


def _kitchen(layout: str, games: Path) -> Task:
    from experiments.overcooked import kitchen, third_soup

    room = kitchen.make(layout)
    sooner = math.ceil(third_soup.median_steps(games, room)) - 1
    return Task(third_soup.ThirdSoup(room), lambda *_: third_soup.demonstrations(games, room), "person", 0, sooner)


def _diamond(games: Path) -> Task:
    from experiments.diamond import cumsum, player, task

    cumsum.install()
    env = task.make()
    played = functools.partial(recording.successes, env, lambda _, seen, rng: player.act(seen, rng), noise=0)
    return Task(env, played, steps=7_980_000)  # The player's own attempts fit in the rest of 8 million.


# Each is made from the path of the Overcooked games, which only the kitchens read.
TASKS: dict[str, Callable[[Path], Task]] = {
    "bakery": lambda _: _scripted(crafting.Bakery(), noise=0.25),
    "smithy": lambda _: _scripted(crafting.Smithy(), noise=0.25),
    "garden": lambda _: _scripted(crafting.Garden(), noise=0.25),
    "painted": lambda _: _scripted(painted.Painted(), noise=0.25),
    **{name: functools.partial(_doors, name) for name in ("DoorKey-8x8", "UnlockPickUp", "BlockedUnlockPickUp")},
    "two_routes": lambda _: _scripted(crafting.TwoRoutes(), noise=0.25),
    **{
        name: functools.partial(_outside, name) for name in ("Taxi", "MiniGrid-DoorKey-8x8", "MiniGrid-KeyCorridorS3R3")
    },
    **{name: functools.partial(_kitchen, name) for name in ("cramped_room", "coord_ring")},
    "diamond": _diamond,
}
