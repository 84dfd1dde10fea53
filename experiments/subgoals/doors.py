"""XLand-MiniGrid's ports of MiniGrid tasks, with a hook and a scripted player that sees the whole map."""

import collections
from typing import Any

import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from align.plumbing.extras import needs_extra
from hrl_lang import envs
from hrl_lang.envs.adapters.foreign import as_outcome, strongly_typed

with needs_extra("xminigrid"):
    import xminigrid
    from xminigrid.core.constants import DIRECTIONS, PICKABLE, WALKABLE, Tiles

FORWARD, RIGHT, LEFT, PICK_UP, PUT_DOWN, TOGGLE = range(6)
_STEPS, _PICKABLE, _WALKABLE = np.asarray(DIRECTIONS), np.asarray(PICKABLE), np.asarray(WALKABLE)
_DOORS = Tiles.DOOR_LOCKED, Tiles.DOOR_CLOSED


class Doors(envs.Environment):
    """The game's own 7 x 7 view, actions, reward and time limit. As in MiniGrid, the agent also sees what it holds."""

    label: str = struct.field(pytree_node=False)
    game: Any = struct.field(pytree_node=False)
    rules: Any = struct.field(pytree_node=False)

    action_spec = envs.ActionSpec((6,))
    subgoal_sentences = ("unlock the door",)

    def start(self, key: PRNGKeyArray) -> Any:
        return strongly_typed(self.game.reset(self.rules, key))

    def advance(self, state: Any, action: Int[Array, " 1"]) -> tuple[Any, envs.Outcome]:
        state = strongly_typed(self.game.step(self.rules, state, action[0]))
        return state, as_outcome(state.reward, state.last(), state.discount == 0)

    def observe(self, state: Any) -> dict[str, Array]:
        return {"view": state.observation, "holding": state.state.agent.pocket[0]}

    def event_features(self, observation: dict[str, Array]) -> dict[str, Any]:
        held = observation["holding"]
        return {"key": held == Tiles.KEY, "object": (held != Tiles.KEY) & (held != Tiles.EMPTY)}

    def subgoals_reached(self, before: dict[str, Array], after: dict[str, Array]) -> Array:
        was, now = (seen["view"][-2, 3, 0] for seen in (before, after))
        return ((was == Tiles.DOOR_LOCKED) & (now == Tiles.DOOR_OPEN))[None]

    def render(self, state: Any) -> np.ndarray:
        return self.game.render(self.rules, state)

    def play(self, state: Any, seen: Any, rng: np.random.Generator) -> int:
        tiles, agent, held = state.state.grid[..., 0], state.state.agent, seen["holding"]
        ((row, column),) = np.argwhere(np.isin(tiles, [*_DOORS, Tiles.DOOR_OPEN]))
        rows, columns = np.indices(tiles.shape)
        doorway = (rows == row) & (abs(columns - column) <= 1)
        things, room = np.isin(tiles, _PICKABLE), (tiles == Tiles.FLOOR) & ~doorway
        is_locked = tiles[row, column] == Tiles.DOOR_LOCKED
        if (things & doorway & (columns < column)).any():
            errand = (room, PUT_DOWN) if held else (things & doorway, PICK_UP)
        elif is_locked and held != Tiles.KEY:
            errand = (room, PUT_DOWN) if held else (tiles == Tiles.KEY, PICK_UP)
        elif tiles[row, column] in _DOORS:
            errand = np.isin(tiles, _DOORS), TOGGLE
        elif (tiles == Tiles.GOAL).any():
            errand = tiles == Tiles.GOAL, FORWARD
        else:
            errand = (room, PUT_DOWN) if held else (things & (tiles != Tiles.KEY) & (columns > column), PICK_UP)
        action = _face(tiles, tuple(agent.position.tolist()), int(agent.direction), *errand)
        return int(rng.integers(6)) if action is None else action


def make(name: str) -> Doors:
    return Doors(name, *xminigrid.make(f"MiniGrid-{name}"))


def _face(tiles: np.ndarray, cell: tuple[int, ...], facing: int, targets: np.ndarray, finish: int) -> int | None:
    """The first action on a shortest way to stand before a target, `finish` if already there, or None."""
    queue: collections.deque[tuple[Any, int, int | None]] = collections.deque([(cell, facing, None)])
    visited = set()
    while queue:
        cell, facing, first = queue.popleft()
        if targets[ahead := tuple((cell + _STEPS[facing]).tolist())]:
            return finish if first is None else first
        if (cell, facing) not in visited:
            visited.add((cell, facing))
            moves = [(ahead, facing, FORWARD)] if tiles[ahead] in _WALKABLE else []
            moves += [(cell, (facing + 1) % 4, RIGHT), (cell, (facing - 1) % 4, LEFT)]
            queue += [(to, way, action if first is None else first) for to, way, action in moves]
    return None
