"""The scripted player. It knows the recipes, but sees only the current observation and remembers nothing.

This is the only file that knows what is made of what.
"""

import heapq
import itertools
from collections.abc import Callable

import numpy as np
from craftax.craftax_classic.constants import Action, BlockType
from jaxtyping import Bool

from hrl_lang.envs.adapters.craftax import ITEMS, VIEW_SHAPE, Observation

Cell = tuple[int, int]
Mask = Bool[np.ndarray, "7 9"]
# What it costs to stop on a cell with a facing, or None if that is no place to stop.
Goal = Callable[[Cell, int], float | None]

_HERE = VIEW_SHAPE[0] // 2, VIEW_SHAPE[1] // 2
_STEPS = ((0, -1), (0, 1), (-1, 0), (1, 0))  # By facing. Opposites differ in the last bit.
_OFFSETS = np.moveaxis(np.indices(VIEW_SHAPE[:2]), 0, -1) - _HERE
_ZOMBIE, _SKELETON = len(BlockType), len(BlockType) + 2
_ROCK = BlockType.STONE, BlockType.PATH, BlockType.COAL, BlockType.IRON
_WOOD = 9  # Three tables and three pickaxes: building anew saves finding the way back.
_STONE = 3  # Two pickaxes and a furnace.
_STRIDE = 3  # How far ahead exploration plans.
_TURN_COST, _REVERSE_COST, _TERRAIN_WORTH = 3, 7, 8


def act(observation: Observation, rng: np.random.Generator) -> int:
    """The next action. `rng` breaks ties between routes."""
    scene = _Scene(observation, rng)
    has = scene.has
    monsters = scene.view[..., [_ZOMBIE, _SKELETON]].any(-1) & (abs(_OFFSETS).sum(-1) == 1)
    if monsters.any():
        action = scene.face(monsters, Action.DO)
    elif has["iron_pickaxe"]:
        action = scene.gather(BlockType.DIAMOND)
    elif has["stone_pickaxe"] and not has["coal"]:
        action = scene.gather(BlockType.COAL)
    elif has["stone_pickaxe"] and not has["iron"]:
        action = scene.gather(BlockType.IRON)
    elif has["stone_pickaxe"]:
        action = scene.craft(Action.MAKE_IRON_PICKAXE, table_built=has["wood"] < _WOOD - 6, furnace=True)
    elif has["wood_pickaxe"] and has["stone"] < _STONE:
        action = scene.gather(BlockType.STONE)
    elif has["wood_pickaxe"]:
        action = scene.craft(Action.MAKE_STONE_PICKAXE, table_built=has["wood"] < _WOOD - 3)
    elif has["wood"] == _WOOD or scene.cells(BlockType.CRAFTING_TABLE).any():
        action = scene.craft(Action.MAKE_WOOD_PICKAXE, table_built=has["wood"] < _WOOD)
    else:
        action = scene.gather(BlockType.TREE)
    return (action or Action(1 + rng.integers(4))).value


class _Scene:
    """Errands within the view. Each gives its first action, or None if there is no way."""

    def __init__(self, observation: Observation, rng: np.random.Generator) -> None:
        self.view, self.facing = np.asarray(observation.view), int(observation.facing)
        self.has = dict(zip(ITEMS, observation.inventory.tolist(), strict=True))
        self.free = self.cells(BlockType.GRASS, BlockType.SAND, BlockType.PATH) & ~self.view[..., _ZOMBIE:].any(-1)
        self.lava = self.cells(BlockType.LAVA)
        self.diggable = self.cells(BlockType.STONE) & (self.has["wood_pickaxe"] > 0)
        self.move_costs = 1 + 0.01 * rng.random(4)

    def cells(self, *blocks: BlockType) -> Mask:
        return np.asarray(self.view[..., [block.value for block in blocks]].any(-1))

    def gather(self, block: BlockType) -> Action | None:
        terrain = self.cells(BlockType.GRASS) if block == BlockType.TREE else self.cells(*_ROCK)
        return self.face(self.cells(block), Action.DO) or self.explore(terrain)

    def craft(self, make: Action, table_built: bool, furnace: bool = False) -> Action | None:
        if not table_built:
            return self.build(Action.PLACE_TABLE, np.ones_like(self.free))
        bench = self.beside(BlockType.CRAFTING_TABLE)
        if furnace and not self.cells(BlockType.FURNACE).any():
            return self.build(Action.PLACE_FURNACE, bench)
        bench &= self.beside(BlockType.FURNACE) if furnace else True
        return self.route(lambda cell, _: 0 if bench[cell] else None, make)

    def build(self, place: Action, standing: Mask) -> Action | None:
        """Builds on a free cell, digging one out if need be."""
        finish = Action.DO if _ahead(self.diggable, _HERE, self.facing) else place
        room = self.free | self.diggable
        return self.route(lambda cell, facing: 0 if standing[cell] and _ahead(room, cell, facing) else None, finish)

    def beside(self, block: BlockType) -> Mask:
        return (abs(_OFFSETS[:, :, None] - _OFFSETS[self.cells(block)]).max(-1) == 1).any(-1)

    def face(self, targets: Mask, finish: Action) -> Action | None:
        if not targets.any():
            return None
        return self.route(lambda cell, facing: 0 if _ahead(targets, cell, facing) else None, finish)

    def explore(self, terrain: Mask) -> Action | None:
        """Keeps going, unless another side has much more of `terrain` or the way ahead is long."""
        along = _OFFSETS @ np.transpose(_STEPS)
        appeal = terrain.astype(float) - self.cells(BlockType.WATER, BlockType.OUT_OF_BOUNDS, BlockType.LAVA)
        costs = np.full(4, float(_TURN_COST))
        costs[[self.facing, self.facing ^ 1]] = 0, _REVERSE_COST
        costs += [_TERRAIN_WORTH * (1 - appeal[along[..., side] > 0].mean()) for side in range(4)]
        return self.route(lambda cell, facing: costs[facing] if along[cell][facing] == _STRIDE else None, None)

    def route(self, goal: Goal, finish: Action | None) -> Action | None:
        """Dijkstra's search over cells and facings. Gives `finish` if the player is already there."""
        order, seen = itertools.count(), set()
        queue: list[tuple[float, int, Cell | None, int, Action | None]] = [(0, next(order), _HERE, self.facing, None)]
        while queue:
            cost, _, cell, facing, first = heapq.heappop(queue)
            if cell is None:
                return first or finish
            if (cell, facing) in seen:
                continue
            seen.add((cell, facing))
            if (to_stop := goal(cell, facing)) is not None:
                heapq.heappush(queue, (cost + to_stop, next(order), None, facing, first))
            if _ahead(self.diggable, cell, facing):
                heapq.heappush(queue, (cost + 2, next(order), _next(cell, facing), facing, first or Action.DO))
            for side in range(4):
                if not _ahead(self.lava, cell, side):
                    to = _next(cell, side) if _ahead(self.free, cell, side) else cell  # A blocked move only turns.
                    heapq.heappush(
                        queue, (cost + self.move_costs[side], next(order), to, side, first or Action(1 + side))
                    )
        return None


def _next(cell: Cell, facing: int) -> Cell:
    return cell[0] + _STEPS[facing][0], cell[1] + _STEPS[facing][1]


def _ahead(mask: Mask, cell: Cell, facing: int) -> bool:
    row, column = _next(cell, facing)
    return 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1] and bool(mask[row, column])
