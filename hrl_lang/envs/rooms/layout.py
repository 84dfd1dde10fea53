"""The rooms as tables. A cell is a (row, column, layer) as one number."""

import itertools
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Array, Int

_ROOMS = {"FourRooms": 4, "EightRooms": 8}
TASKS = tuple(_ROOMS)

SIDE = 6
NORTH, SOUTH, WEST, EAST = range(4)
OFFSETS = ((-1, 0), (1, 0), (0, -1), (0, 1))
DOORS = ((0, 3), (5, 3), (3, 0), (3, 5))
PORTAL_SIDES = tuple(map("NSWE".index, "NSWNESESNSEWSSWSSSEN"))
FIRST_ROOMS = len(PORTAL_SIDES)
FLOOR = tuple(itertools.product(range(1, SIDE - 1), repeat=2))
START, GOAL = (3, 3), (4, 4)
BACK = -1  # In `moves`: to a random one of `ways_back`.

Index = TypeVar("Index", int, np.ndarray, Array)


class Layout(NamedTuple):
    moves: Int[np.ndarray, "cells 4"]
    ways_back: Int[np.ndarray, " portals"]
    goal: int


def cell_at(row: Index, column: Index, layer: Index) -> Index:
    """The number of a position, for indexing tables."""
    return (layer * SIDE + row) * SIDE + column


def position_of(cell: Index) -> tuple[Index, Index, Index]:
    """The row, column and layer of a cell."""
    return cell // SIDE % SIDE, cell % SIDE, cell // SIDE**2


def build(task: str, repaired: bool) -> Layout:
    """The layout, with the released code's three faults unless `repaired`."""
    last = FIRST_ROOMS + _ROOMS[task] - 2
    exits = [*PORTAL_SIDES, *(WEST if layer % 2 else EAST for layer in range(FIRST_ROOMS, last))]
    exit_cells = [cell_at(*DOORS[side], layer) for layer, side in enumerate(exits)]
    moves = np.tile(np.arange((last + 1) * SIDE**2, dtype=np.int32)[:, None], len(OFFSETS))

    for layer in range(last + 1):
        sides = exits[layer : layer + 1] + [NORTH] * (layer >= FIRST_ROOMS)
        walkable = {*FLOOR, *(DOORS[side] for side in sides)}
        for (row, column), (action, (down, right)) in itertools.product(walkable, enumerate(OFFSETS)):
            if (row + down, column + right) in walkable:
                moves[cell_at(row, column, layer), action] = cell_at(row + down, column + right, layer)

    for layer, side in enumerate(exits):
        if repaired or not (layer < FIRST_ROOMS and side == EAST):
            moves[exit_cells[layer], side] = cell_at(*DOORS[NORTH], max(layer + 1, FIRST_ROOMS))
    for layer in range(FIRST_ROOMS, last + 1):
        if repaired or (task, layer) != ("EightRooms", FIRST_ROOMS + 1):
            moves[cell_at(*DOORS[NORTH], layer), NORTH] = BACK if layer == FIRST_ROOMS else exit_cells[layer - 1]
    ways_back = exit_cells[: FIRST_ROOMS if repaired or task != "FourRooms" else 15]
    return Layout(moves, np.array(ways_back, np.int32), cell_at(*GOAL, last))
