"""JaxMARL's Overcooked as one environment, in which one agent plays both cooks."""

import contextlib
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from align.plumbing.extras import needs_extra
from experiments.overcooked import picture
from hrl_lang import envs
from hrl_lang.errors import check_choice

with needs_extra("overcooked"), contextlib.redirect_stdout(None):  # JaxMARL prints as it loads.
    from jaxmarl.environments.overcooked import Overcooked, overcooked_layouts
    from jaxmarl.environments.overcooked.common import DIR_TO_VEC, OBJECT_TO_INDEX

LAYOUTS = ("cramped_room", "asymm_advantages", "coord_ring", "forced_coord", "counter_circuit")
ACTIONS = ("up", "down", "right", "left", "stay", "interact")  # The first four are also the facings.
STEPS, SOUP_REWARD = 400, 20
EMPTY, ONION, PLATE, SOUP = range(4)
# JaxMARL calls a plate of soup a dish.
_HELD = np.array([OBJECT_TO_INDEX[name] for name in ("empty", "onion", "plate", "dish")])
_FIXTURES = np.array([OBJECT_TO_INDEX[name] for name in ("wall", "onion_pile", "plate_pile", "pot", "goal", "agent")])
POT, HATCH = 3, 4  # Their places among the fixtures.
_EMPTY_POT, _COOKING_STEPS = 23, 20  # A pot counts down: by one for each of three onions, and then by one a step.
_KEYS = [
    ("KeyW", "KeyS", "KeyD", "KeyA", None, "KeyE"),
    ("ArrowUp", "ArrowDown", "ArrowRight", "ArrowLeft", None, "Space"),
]


class Kitchen(envs.Environment):
    """Put three onions in a pot, wait 20 steps, take the soup on a plate, and serve it.

    Observation: what JaxMARL's grid shows, less the clock, as flags. For each cook its cell, facing, what it holds and
        what it faces; for each pot its onions and how far it has cooked; and what lies on each counter.
    Action: int32 [2], one of `ACTIONS` for each cook.
    Reward: the game's own, 20 for each soup served.
    End: truncated after 400 steps.
    """

    label: str = struct.field(pytree_node=False)
    game: Any = struct.field(pytree_node=False)

    action_spec = envs.ActionSpec((len(ACTIONS),) * 2)
    briefing = envs.Briefing(rules="Put three onions in a pot, take the soup on a plate, and serve it.")
    keyboard_controls = envs.Controls(
        tuple(
            envs.Key(code, f"{colour} {ACTIONS[action]}", cook, action)
            for cook, colour in enumerate(picture.COOKS)
            for action, code in enumerate(_KEYS[cook])
            if code
        ),
        idle=(ACTIONS.index("stay"),) * 2,
    )

    def start(self, key: PRNGKeyArray) -> Any:
        with jax.numpy_rank_promotion("allow"):
            return jax.tree.map(lambda leaf: jnp.asarray(leaf, leaf.dtype), self.game.reset(key)[1])

    def start_at(self, cells: Int[np.ndarray, "2 2"], facings: Int[np.ndarray, "2"]) -> Any:
        state = self.start(jax.random.key(0))
        cells, facings = cells.astype(state.agent_pos.dtype), facings.astype(state.agent_dir_idx.dtype)
        return state.replace(agent_pos=cells, agent_dir_idx=facings, agent_dir=DIR_TO_VEC[facings])

    def advance(self, state: Any, action: Int[Array, "2"]) -> tuple[Any, envs.Outcome]:
        with jax.numpy_rank_promotion("allow"):
            both = dict(zip(self.game.agents, action, strict=True))
            _, after, rewards, dones, _ = self.game.step_env(jax.random.key(0), state, both)  # It draws nothing.
        after = jax.tree.map(lambda new, old: new.astype(old.dtype), after, state)
        return after, envs.Outcome(jnp.float32(rewards["agent_0"]), jnp.bool(False), dones["__all__"])

    def observe(self, state: Any) -> dict[str, Array]:
        things, counts = self._grid(state)
        walls = np.asarray(self.game.layout["wall_idx"])
        floor = np.setdiff1d(np.arange(things.size), walls)
        cells, ahead = (self._cell(state.agent_pos + step) for step in (0, state.agent_dir))
        faced = jnp.where(ahead == cells[::-1], _FIXTURES[-1], jnp.where(jnp.isin(ahead, floor), 0, things[ahead]))
        pots = counts[np.asarray(self.game.layout["pot_idx"])]
        return {
            "cell": cells[:, None] == floor[None],
            "facing": state.agent_dir_idx[:, None] == np.arange(4)[None],
            "holding": state.agent_inv[:, None] == _HELD[None],
            "faced": faced[:, None] == np.concatenate([_FIXTURES, _HELD[1:]])[None],
            "onions": jnp.minimum(_EMPTY_POT - pots, 3)[:, None] == np.arange(4)[None],
            "cooked": pots[:, None] <= np.array([[15, 10, 6, 4, 2, 1, 0]]),
            "counters": things[walls, None] == _HELD[None, 1:],
        }

    def render(self, state: Any) -> np.ndarray:
        names = {number: name for name, number in OBJECT_TO_INDEX.items()}
        things, counts = (np.asarray(layer).reshape(self.game.height, -1) for layer in self._grid(state))
        cooks = zip(
            *(np.asarray(part).tolist() for part in (state.agent_pos, state.agent_dir, state.agent_inv)), strict=True
        )
        return picture.draw(
            [[names[thing] for thing in row] for row in things.tolist()],
            np.minimum(_EMPTY_POT - counts.astype(int), 3),
            np.clip(1 - counts / _COOKING_STEPS, 0, 1),
            [(cell, facing, names[held]) for cell, facing, held in cooks],
        )

    def _grid(self, state: Any) -> tuple[Int[Array, " cells"], Int[Array, " cells"]]:
        """What stands on each cell, and the pots' counters."""
        margin = (len(state.maze_map) - self.game.height) // 2
        inner = state.maze_map[margin:-margin, margin:-margin]
        return inner[..., 0].ravel(), inner[..., 2].ravel()

    def _cell(self, position: Int[Array, "2 2"]) -> Int[Array, "2"]:
        return (position[:, 1] * self.game.width + position[:, 0]).astype(jnp.int32)


def make(layout: str = LAYOUTS[0]) -> Kitchen:
    check_choice("layout", layout, LAYOUTS)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The games were played in this one.
        return Kitchen(layout, Overcooked(overcooked_layouts[layout], max_steps=STEPS))
