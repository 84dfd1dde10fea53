"""Gymnasium's Taxi and MiniGrid's own tasks, with no hook. Scripts play them, with slips."""

import collections
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import gymnasium
import minigrid
import numpy as np
from gymnasium import spaces

import hrl_lang
from hrl_lang.envs import Environment
from hrl_lang.envs.adapters.hosted import from_gymnasium

_NOISE = 0.1  # The share of actions that are random.
_TAXI_PARTS = {"row": 5, "column": 5, "passenger": 5, "destination": 4}
_LEFT, _RIGHT, _FORWARD, _PICK_UP, _DROP, _TOGGLE = range(6)


class DecodedTaxi(gymnasium.Wrapper):
    """Its state as a dict, paid only on delivery."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("Taxi-v4"))
        self.observation_space = spaces.Dict({name: spaces.Discrete(size) for name, size in _TAXI_PARTS.items()})

    def reset(self, **options: Any) -> tuple[dict[str, int], dict]:
        state, info = self.env.reset(**options)
        return self._decoded(state), info

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict]:
        state, _, terminated, truncated, info = self.env.step(action)
        return self._decoded(state), float(terminated), terminated, truncated, info

    def _decoded(self, state: int) -> dict[str, int]:
        return dict(zip(_TAXI_PARTS, self.unwrapped.decode(state), strict=True))  # type: ignore[attr-defined]


def instance(name: str) -> gymnasium.Env:
    return DecodedTaxi() if name == "Taxi" else gymnasium.make(f"{name}-v0")


def make(name: str) -> Environment:
    return from_gymnasium(functools.partial(instance, name))


def successes(name: str, count: int, seed: int) -> Iterator[hrl_lang.Demonstration]:
    env, rng = instance(name), np.random.default_rng(seed)
    player = _drive if name == "Taxi" else _walk

    def episode() -> hrl_lang.Demonstration | None:
        seen, actions, rewards = [env.reset(seed=int(rng.integers(2**31)))[0]], [], []
        terminated = truncated = False
        while not (terminated or truncated):
            action = player(env.unwrapped)
            actions.append(int(rng.integers(6)) if action is None or rng.random() < _NOISE else action)
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            seen.append(observation)
            rewards.append(float(reward))
        return hrl_lang.Demonstration(seen, actions, rewards) if terminated else None

    return itertools.islice(filter(None, (episode() for _ in itertools.count())), count)


def _first_action(start: Hashable, moves: Callable[[Any], Iterable[tuple[int, Any]]]) -> int | None:
    """Of a shortest way to a move that leads to None."""
    queue, visited = collections.deque(moves(start)), {start}
    while queue:
        first, state = queue.popleft()
        if state is None:
            return first
        if state not in visited:
            visited.add(state)
            queue += [(first, after) for _, after in moves(state)]
    return None


def _drive(taxi: Any) -> int | None:
    def moves(state: int) -> list[tuple[int, int | None]]:
        return [(action, None if done else after) for action, [(_, after, _, done)] in taxi.P[state].items()]

    return _first_action(taxi.s, moves)


def _walk(game: Any) -> int | None:
    """It sees the whole map."""
    things = [thing for thing in game.grid.grid if thing]
    is_locked = any(thing.type == "door" and thing.is_locked for thing in things)
    wanted: str | None
    if is_locked:
        wanted, last = ("door", _TOGGLE) if game.carrying else ("key", _PICK_UP)
    elif any(thing.type == "goal" for thing in things):
        wanted, last = "goal", _FORWARD
    else:
        wanted, last = (None, _DROP) if game.carrying else ("ball", _PICK_UP)

    def moves(pose: tuple[int, int, int]) -> Iterator[tuple[int, Any]]:
        x, y, facing = pose
        ahead = tuple((np.array([x, y]) + minigrid.core.constants.DIR_TO_VEC[facing]).tolist())
        thing = game.grid.get(*ahead)
        kind, is_shut = thing and thing.type, thing and thing.type == "door" and not thing.is_open
        if kind == wanted and (kind != "door" or thing.is_locked):
            yield last, None
        elif thing is None or (kind == "door" and not thing.is_locked):
            yield _TOGGLE if is_shut else _FORWARD, (*ahead, facing)
        yield from ((_LEFT, (x, y, (facing - 1) % 4)), (_RIGHT, (x, y, (facing + 1) % 4)))

    return _first_action((*map(int, game.agent_pos), game.agent_dir), moves)
