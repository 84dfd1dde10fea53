"""Small crafting worlds, each with a scripted player. Levels are random, and only the end of the task pays."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt8

from hrl_lang import envs

State = dict[str, Any]
_MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0], [0, 0]])
_USE, _DROP = 4, 5
_COLOURS = np.array(
    [
        *([235, 232, 224], [30, 30, 30], [232, 200, 110], [250, 160, 60], [120, 180, 235], [235, 130, 180]),
        *([140, 95, 55], [200, 60, 50], [60, 160, 90], [130, 130, 140]),
    ],
    np.uint8,
)


def _cells(key: PRNGKeyArray, side: int, count: int) -> Int[Array, "count 2"]:
    """All different."""
    return jnp.stack(jnp.divmod(jax.random.permutation(key, side * side)[:count], side), axis=-1)


def _outcome(won: Array, time: Array, limit: int) -> envs.Outcome:
    return envs.Outcome(won.astype(jnp.float32), won, ~won & (time >= limit))


def _picture(side: int, things: np.ndarray, colours: Any, here: np.ndarray) -> UInt8[np.ndarray, "height width 3"]:
    grid = np.zeros((side, side), int)
    grid[*np.asarray(things).T] = colours
    pixels = _COLOURS[grid].repeat(16, axis=0).repeat(16, axis=1)
    row, column = 16 * np.asarray(here)
    pixels[row + 4 : row + 12, column + 4 : column + 12] = _COLOURS[1]
    return pixels


def _toward(offset: np.ndarray, rng: np.random.Generator) -> int:
    closer = np.flatnonzero(_MOVES @ offset > 0)
    return int(rng.choice(closer)) if len(closer) else _USE


class Bakery(envs.Environment):
    """Fetch four ingredients in any order, make dough at the table, bake it, and deliver the cake.

    Observation: the offset to each of the seven places on a 7 x 7 floor, and a flag for each thing.
    Action: four moves, and using the place that the baker stands on.
    End: truncated after 120 steps.
    """

    things = ("flour", "eggs", "milk", "sugar", "dough", "cake", "payment")
    action_spec = envs.ActionSpec((5,))

    def start(self, key: PRNGKeyArray) -> State:
        cells = _cells(key, 7, 8)
        return {"here": cells[0], "places": cells[1:], "has": jnp.zeros(7, jnp.int32), "time": jnp.int32(0)}

    def advance(self, state: State, action: Int[Array, " 1"]) -> tuple[State, envs.Outcome]:
        here, has = jnp.clip(state["here"] + jnp.asarray(_MOVES)[action[0]], 0, 6), state["has"]
        needs = np.zeros((7, 7), np.int32)
        needs[4, :4] = needs[5, 4] = needs[6, 5] = 1
        made = (
            jnp.all(state["places"] == here[None], axis=1) & (action[0] == _USE) & jnp.all(has[None] >= needs, axis=1)
        )
        has = jnp.minimum(has + made - made.astype(jnp.int32) @ needs, 1)
        state = state | {"here": here, "has": has, "time": state["time"] + 1}
        return state, _outcome(has[-1] > 0, state["time"], 120)

    def observe(self, state: State) -> dict[str, Array]:
        return {"offsets": state["places"] - state["here"][None], **dict(zip(self.things, state["has"], strict=True))}

    def render(self, state: State) -> np.ndarray:
        return _picture(7, state["places"], np.arange(2, 9), state["here"])

    def play(self, state: State, seen: dict[str, Any], rng: np.random.Generator) -> int:
        missing = [at for at in range(4) if not state["has"][at]]
        nearest = min(missing, key=lambda at: abs(seen["offsets"][at]).sum(), default=4)
        return _toward(seen["offsets"][6 if seen["cake"] else 5 if seen["dough"] else nearest], rng)


class Smithy(envs.Environment):
    """Fell two trees, make a pick at the bench, mine three ores, forge a sword, and leave by the gate.

    Observation: an 8 x 8 map of codes with a layer for the smith, an inventory, and the clock.
    Action: four moves, using the cell that the smith stands on, and throwing one log or ore away. Walls block.
    End: truncated after 150 steps. No counter shows that the smith has left.
    """

    tree, ore, bench, forge, gate, wall = range(1, 7)
    kinds = (*[tree] * 2, *[ore] * 2, bench, forge, gate, *[wall] * 3)
    action_spec = envs.ActionSpec((6,))

    def start(self, key: PRNGKeyArray) -> State:
        cells = _cells(key, 8, len(self.kinds) + 1)
        floor = jnp.zeros((8, 8), jnp.int32).at[*cells[1:].T].set(jnp.array(self.kinds))
        inventory = dict.fromkeys(("wood", "pick", "ore", "sword"), jnp.int32(0))
        return {"here": cells[0], "floor": floor, "inventory": inventory, "time": jnp.int32(0)}

    def advance(self, state: State, action: Int[Array, " 1"]) -> tuple[State, envs.Outcome]:
        to = jnp.clip(state["here"] + jnp.asarray(_MOVES)[action[0]], 0, 7)
        here = jnp.where(state["floor"][*to] == self.wall, state["here"], to)
        used, has = jnp.where(action[0] == _USE, state["floor"][*here], 0), state["inventory"]
        pick, sword = (used == self.bench) & (has["wood"] >= 2), (used == self.forge) & (has["ore"] >= 3)
        drops = action[0] == _DROP
        inventory = {
            "wood": jnp.clip(has["wood"] + (used == self.tree) - 2 * pick - (drops & (has["ore"] == 0)), 0, 5),
            "pick": has["pick"] | pick,
            "ore": jnp.clip(has["ore"] + ((used == self.ore) & (has["pick"] > 0)) - 3 * sword - drops, 0, 5),
            "sword": has["sword"] | sword,
        }
        state = state | {"here": here, "inventory": inventory, "time": state["time"] + 1}
        return state, _outcome((used == self.gate) & (has["sword"] > 0), state["time"], 150)

    def observe(self, state: State) -> dict[str, Any]:
        smith = jnp.zeros((8, 8), jnp.int32).at[*state["here"]].set(1)
        return {"map": jnp.stack([state["floor"], smith], -1), "inventory": state["inventory"], "time": state["time"]}

    def render(self, state: State) -> np.ndarray:
        floor = np.asarray(state["floor"])
        return _picture(8, np.argwhere(floor), np.array([0, 8, 4, 6, 7, 2, 9])[floor[floor > 0]], state["here"])

    def play(self, state: State, seen: dict[str, Any], rng: np.random.Generator) -> int:
        has, floor = seen["inventory"], state["floor"]
        if has["sword"]:
            wanted = self.gate
        elif has["pick"]:
            wanted = self.forge if has["ore"] >= 3 else self.ore
        else:
            wanted = self.bench if has["wood"] >= 2 else self.tree
        queue, visited = collections.deque([(tuple(state["here"]), _USE)]), set()
        while queue:
            cell, first = queue.popleft()
            if cell not in visited and min(cell) >= 0 and max(cell) < 8 and floor[cell] != self.wall:
                if floor[cell] == wanted:
                    return first
                visited.add(cell)
                queue += [
                    (tuple(cell + _MOVES[at]), at if first == _USE else first) for at in rng.permutation(4).tolist()
                ]
        return _USE


class Garden(envs.Environment):
    """Pull three weeds and fetch a seed, plant it, carry water to it three times, and pick the flower.

    Observation: the gardener's cell on a 9 x 9 lawn, the cells of the shed, the well, the bed and the weeds, which
        weeds still stand, named counters, and the growth as a fraction.
    Action: four moves, using the cell that the gardener stands on, and spilling the water.
    End: truncated after 250 steps.
    """

    action_spec = envs.ActionSpec((6,))

    def start(self, key: PRNGKeyArray) -> State:
        cells, zero = _cells(key, 9, 7), jnp.int32(0)
        counters = dict.fromkeys(("seed", "planted", "water", "poured", "flower", "time"), zero)
        return {"here": cells[0], "places": cells[1:], "standing": jnp.ones(3, bool), **counters}

    def advance(self, state: State, action: Int[Array, " 1"]) -> tuple[State, envs.Outcome]:
        here = jnp.clip(state["here"] + jnp.asarray(_MOVES)[action[0]], 0, 8)
        used = jnp.all(state["places"] == here[None], axis=1) & (action[0] == _USE)
        plants = used[2] & (state["seed"] > 0) & ~state["standing"].any() & (state["planted"] == 0)
        pours = used[2] & (state["planted"] > 0) & (state["water"] > 0) & (state["poured"] < 3)
        state = state | {
            "here": here,
            "standing": state["standing"] & ~used[3:],
            "seed": (state["seed"] | used[0]) * ~plants,
            "planted": state["planted"] | plants,
            "water": (state["water"] | used[1]) * ~pours * (action[0] != _DROP),
            "poured": state["poured"] + pours,
            "flower": jnp.int32(used[2] & (state["poured"] == 3)),
            "time": state["time"] + 1,
        }
        return state, _outcome(state["flower"] > 0, state["time"], 250)

    def observe(self, state: State) -> dict[str, Array]:
        shown = {name: state[name] for name in ("here", "places", "standing", "seed", "planted", "water", "flower")}
        return shown | {"weeds": state["standing"].sum(dtype=jnp.int32), "growth": state["poured"] / jnp.float32(3)}

    def render(self, state: State) -> np.ndarray:
        there = np.array([True] * 3 + state["standing"].tolist())
        return _picture(9, state["places"][there], np.array([6, 4, 5, 8, 8, 8])[there], state["here"])

    def play(self, state: State, seen: dict[str, Any], rng: np.random.Generator) -> int:
        offsets = seen["places"] - seen["here"]
        chores = [3 + at for at in np.flatnonzero(seen["standing"])] + [0] * (not seen["seed"] and not seen["planted"])
        needs_water = seen["planted"] and not seen["water"] and seen["growth"] < 1
        return _toward(
            offsets[min(chores, key=lambda at: abs(offsets[at]).sum(), default=1 if needs_water else 2)], rng
        )


class TwoRoutes(envs.Environment):
    """Get the prize with a rope and then a hook, or else with a plank and then a nail.

    Observation: the offset to each of the five places on a 7 x 7 floor, and a flag for each thing.
    Action: four moves, and using the place that the agent stands on.
    End: truncated after 100 steps.
    """

    things = ("rope", "hook", "plank", "nail", "prize")
    action_spec = envs.ActionSpec((5,))

    def start(self, key: PRNGKeyArray) -> State:
        cells = _cells(key, 7, 6)
        return {"here": cells[0], "places": cells[1:], "has": jnp.zeros(5, bool), "time": jnp.int32(0)}

    def advance(self, state: State, action: Int[Array, " 1"]) -> tuple[State, envs.Outcome]:
        here, has = jnp.clip(state["here"] + jnp.asarray(_MOVES)[action[0]], 0, 6), state["has"]
        may_take = jnp.array([True, has[0], True, has[2], has[1] | has[3]])
        has |= may_take & jnp.all(state["places"] == here[None], axis=1) & (action[0] == _USE)
        state = state | {"here": here, "has": has, "time": state["time"] + 1}
        return state, _outcome(has[-1], state["time"], 100)

    def observe(self, state: State) -> dict[str, Array]:
        return {"offsets": state["places"] - state["here"][None], **dict(zip(self.things, state["has"], strict=True))}

    def render(self, state: State) -> np.ndarray:
        return _picture(7, state["places"], np.arange(2, 7), state["here"])

    def play(self, state: State, seen: dict[str, Any], rng: np.random.Generator) -> int:
        """It takes the route whose first thing is nearer."""
        has, offsets = state["has"], seen["offsets"]
        first = min((0, 2), key=lambda at: (not has[at], abs(offsets[at]).sum()))
        return _toward(offsets[4 if has[1] or has[3] else first + has[first]], rng)
