"""Small Gymnasium tasks with one delayed reward, and the events that can be read from their observations."""

from collections.abc import Hashable
from typing import Any, ClassVar

import gymnasium
import numpy as np

from hrl_lang.envs.rooms import env as rooms
from hrl_lang.envs.rooms import layout

IN_TAXI = 4


def taxi() -> gymnasium.Env:
    """Taxi, paid 1 on delivery and nothing else."""
    return gymnasium.wrappers.TransformReward(gymnasium.make("Taxi-v4"), lambda reward: float(float(reward) > 0))


def taxi_event(before: int, after: int) -> str | None:
    """Returns the step's event. A drop-off at a wrong stop is no event, so no plan can know what undoes a pick-up."""
    was, now = before // 4 % 5, after // 4 % 5
    return None if was == now else "pick up" if now == IN_TAXI else "deliver" if now == after % 4 else None


class Fetch(gymnasium.Env):
    """Take two things from their corners of a 7 x 7 room, and leave by a third corner, within 100 steps.

    The actions are four moves, and one that takes a thing, puts it back, or leaves with both.
    """

    SIZE, LIMIT = 7, 100
    THINGS: ClassVar = {(0, 6): 0, (6, 0): 1}
    action_space = gymnasium.spaces.Discrete(5)
    observation_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(n) for n in (SIZE, SIZE, 2, 2, 2)])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[tuple[int, ...], dict]:
        super().reset(seed=seed)
        self._place, self._held, self._time = (0, 0), (0, 0), 0
        return (*self._place, *self._held, 0), {}

    def step(self, action: Any) -> tuple[tuple[int, ...], float, bool, bool, dict]:
        down, right = [(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)][action]
        row, column = (min(max(one, 0), self.SIZE - 1) for one in (self._place[0] + down, self._place[1] + right))
        self._place, self._time = (row, column), self._time + 1
        if action == 4 and self._place in self.THINGS:
            hammer, saw = self._held
            self._held = (hammer, 1 - saw) if self.THINGS[self._place] else (1 - hammer, saw)
        left = bool(action == 4 and self._place == (6, 6) and all(self._held))
        return (*self._place, *self._held, int(left)), float(left), left, self._time >= self.LIMIT, {}


def fetch_event(before: tuple[int, ...], after: tuple[int, ...]) -> str | None:
    for thing, had, has in zip(("hammer", "saw"), before[2:4], after[2:4], strict=True):
        if had != has:
            return f"{'take' if has else 'put back'} {thing}"
    return "leave" if after[4] > before[4] else None


class FourRooms(gymnasium.Env):
    """The project's repaired FourRooms, stepped from its table of moves. An observation is a cell's number."""

    action_space = gymnasium.spaces.Discrete(4)

    def __init__(self) -> None:
        world = rooms.make("FourRooms", repaired=True)
        self._moves, self._ways_back = world.moves.tolist(), world.ways_back.tolist()
        self._goal, self._slip = int(world.goal), float(world.slip)
        self._starts = [int(layout.cell_at(*np.array([*layout.START, room]))) for room in range(layout.FIRST_ROOMS)]
        self._layers = np.asarray(layout.position_of(np.arange(len(self._moves)))[2]).tolist()
        self.observation_space = gymnasium.spaces.Discrete(len(self._moves))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self._cell, self._time = int(self.np_random.choice(self._starts)), 0
        return self._cell, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        """Steps the task. Reaching the time limit gives no reward here, so that only success is rewarded."""
        action = self.np_random.integers(4) if self.np_random.random() < self._slip else action
        target, self._time = self._moves[self._cell][action], self._time + 1
        self._cell = int(self.np_random.choice(self._ways_back)) if target == layout.BACK else target
        arrived = self._cell == self._goal
        reward = arrived * (rooms.GOAL_REWARD - self._time / rooms.TIME_LIMIT)
        return self._cell, reward, arrived, self._time >= rooms.TIME_LIMIT, {}

    def event(self, before: int, after: int) -> Hashable:
        was, now = self._layers[before], self._layers[after]
        return "goal" if after == self._goal else None if was == now else f"enter room {now}"
