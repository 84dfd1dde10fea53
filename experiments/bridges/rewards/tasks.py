"""The tasks by name, each with scripted demonstrations."""

import collections
import copy
import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from align.io.observations import EventFunction
from experiments.bridges.doorkey import demos as doorkey_demos
from experiments.bridges.doorkey import world as doorkey
from experiments.bridges.rewards import worlds

NAMES = ("Taxi", "DoorKey6", "DoorKey8", "FourRooms", "Fetch")
FIRST_DEMO_SEED = 200_000

Player = Callable[[Any, Any], int | None]  # From the unwrapped environment and its observation to an action.


class Task(NamedTuple):
    env: gymnasium.Env
    event: EventFunction
    demonstrated: gymnasium.Env
    player: Player


@functools.cache
def make(name: str) -> Task:
    if name.startswith("DoorKey"):
        size = int(name.removeprefix("DoorKey"))
        real = gymnasium.make(f"MiniGrid-DoorKey-{size}x{size}-v0")
        return Task(doorkey.CachedDoorKey(size), doorkey.event, real, lambda env, _: doorkey_demos.scripted_action(env))
    env: Any = {"Taxi": worlds.taxi, "FourRooms": worlds.FourRooms, "Fetch": worlds.Fetch}[name]()
    event: Any = {"Taxi": worlds.taxi_event, "Fetch": worlds.fetch_event}.get(name) or env.event
    return Task(env, event, env, functools.partial(_shortest_way, {}))


def demonstrate(task: Task, count: int, seed: int) -> tuple[list[list[Hashable]], list[float]]:
    """The events and returns of successes of the scripted player, with its share of random actions."""
    rng, env = np.random.default_rng(FIRST_DEMO_SEED + seed), task.demonstrated
    demos: list[list[Hashable]] = []
    returns = []
    while len(demos) < count:
        seen = [env.reset(seed=int(rng.integers(2**31)))[0]]
        terminated = truncated = False
        while not (terminated or truncated):
            action = None if rng.random() < doorkey_demos.NOISE else task.player(env.unwrapped, seen[-1])
            observation, reward, terminated, truncated, _ = env.step(
                int(rng.integers(_actions(env))) if action is None else action
            )
            seen.append(observation)
        if terminated:
            demos.append([one for pair in itertools.pairwise(seen) if (one := task.event(*pair)) is not None])
            returns.append(float(reward))
    return demos, returns


def _actions(env: Any) -> int:
    return int(env.action_space.n)


def _shortest_way(known: dict[Hashable, int], env: Any, start: Hashable) -> int | None:
    """Searches breadth first, on copies of the environment."""
    ways: dict[Hashable, list[tuple[Hashable, int]]] = {start: []}
    queue = collections.deque([(env, start)])
    while queue and start not in known:
        world, before = queue.popleft()
        for action in range(_actions(env)):
            tried = copy.copy(world)
            tried.np_random = np.random.default_rng(0)  # The search must not consume the episode's random numbers.
            after, _, won, _, _ = tried.step(action)
            if won:
                known |= dict([*ways[before], (before, action)])
                break
            if after not in ways:
                ways[after] = [*ways[before], (before, action)]
                queue.append((tried, after))
    return known.get(start)
