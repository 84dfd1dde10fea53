"""MiniGrid's DoorKey with cached transitions, and the events that can be read from its observations."""

from typing import Any, NamedTuple

from align.plumbing.extras import needs_extra

with needs_extra("minigrid"):
    from minigrid.core.constants import IDX_TO_OBJECT, STATE_TO_IDX
    from minigrid.envs import DoorKeyEnv

Observation = dict[str, Any]
Cell = tuple[int, int]

HAND, AHEAD = (3, 6), (3, 5)  # In the agent's view of 7 x 7 cells, each an object, a colour and a state.


def event(before: Observation, after: Observation) -> str | None:
    """Returns the event for what a step did to an object, or None. It encodes nothing about importance or order."""
    old, new = before["image"], after["image"]
    if before["direction"] != after["direction"] or old.tobytes() == new.tobytes():
        return None
    held, holds, faced, faces = (IDX_TO_OBJECT[image[cell][0]] for cell in (HAND, AHEAD) for image in (old, new))
    if held != holds:
        return f"pick up {holds}" if held == "empty" else f"drop {held}"
    if faced == faces == "door":
        return "open door" if new[AHEAD][2] == STATE_TO_IDX["open"] else "close door"
    return None if faced == "empty" else f"enter {faced}"


class Situation(NamedTuple):
    """All of a level's state but the clock."""

    agent: Cell
    direction: int
    key: Cell | None  # None while it is carried.
    door: Cell
    is_open: bool
    is_locked: bool


class CachedDoorKey(DoorKeyEnv):
    """The same levels, observations and rewards as `MiniGrid-DoorKey`, for the millions of steps that tuning takes.

    MiniGrid computes each move and each view once. After that they are looked up, so callers must not write to them.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size=size)
        self._views: dict[Situation, Observation] = {}
        self._moves: dict[tuple[Situation, int], tuple[Situation, Observation, bool]] = {}

    def reset(self, **options: Any) -> tuple[Observation, dict[str, Any]]:  # type: ignore[override]
        first = super().reset(**options)
        self._now = self._read()
        return first

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        steps = self.step_count + 1
        if (move := self._moves.get((self._now, action))) is None:
            self._write(self._now)
            observation, _, terminated, _, _ = super().step(action)
            move = self._moves[self._now, action] = self._read(), observation, terminated
        (self._now, observation, terminated), self.step_count = move, steps
        return observation, self._reward() if terminated else 0.0, terminated, steps >= self.max_steps, {}

    def gen_obs(self) -> Observation:
        if (situation := self._read()) not in self._views:
            self._views[situation] = super().gen_obs()
        return self._views[situation]

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        things: dict[str, Any] = {thing.type: thing for thing in self.grid.grid if thing}
        self._key, self._door = things["key"], things["door"]

    def _read(self) -> Situation:
        key, door = None if self.carrying else _cell(self._key.cur_pos), self._door
        return Situation(_cell(self.agent_pos), int(self.agent_dir), key, door.cur_pos, door.is_open, door.is_locked)

    def _write(self, situation: Situation) -> None:
        if not self.carrying:
            self.grid.set(*_cell(self._key.cur_pos), None)
        if situation.key:
            self.put_obj(self._key, *situation.key)
        self.carrying = None if situation.key else self._key
        self.agent_pos, self.agent_dir = situation.agent, situation.direction
        self._door.is_open, self._door.is_locked = situation.is_open, situation.is_locked


def _cell(position: Any) -> Cell:
    return int(position[0]), int(position[1])
