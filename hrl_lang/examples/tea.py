"""A stand-in for a task of your own: an environment, and a way to get demonstrations of it.

`python -m hrl_lang.examples.tea FOLDER` stores ten demonstrations there, unless it exists.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

import hrl_lang
from hrl_lang import envs

__all__ = ["Tea", "demonstrate"]

THINGS = "cup", "leaves", "water", "tea", "thanks"
COLOURS = np.array([[240, 240, 240], [70, 160, 80], [80, 150, 240], [190, 110, 40], [240, 120, 170]], np.uint8)
State = dict[str, Array]


class Tea(envs.Environment):
    """Walk to a cup, leaves and water in any order, then to the stove, and then to the guest. Only that pays."""

    action_spec = envs.BoxSpec(low=(-1.0, -1.0), high=(1.0, 1.0))
    keyboard_controls = envs.Controls.of([("up", 0, -1), ("down", 0, 1), ("left", 1, -1), ("right", 1, 1)], idle=(0, 0))
    briefing = envs.Briefing(
        "You are the yellow square. Fetch the cup (white), the leaves (green) and the water (blue), "
        "make tea at the stove (brown), and bring it to the guest (pink)."
    )

    def start(self, key: PRNGKeyArray) -> State:
        spots = jax.random.uniform(key, (6, 2))
        return {"here": spots[0], "places": spots[1:], "has": jnp.zeros(5, bool)}

    def advance(self, state: State, action: Array) -> tuple[State, envs.Outcome]:
        here, has = jnp.clip(state["here"] + 0.06 * action, 0, 1), state["has"]
        may_take = jnp.array([True, True, True, has[:3].all(), has[3]])
        has |= may_take & (jnp.linalg.norm(state["places"] - here[None], axis=1) < 0.07)
        return state | {"here": here, "has": has}, envs.Outcome(jnp.float32(has[4]), has[4], jnp.bool(False))

    def observe(self, state: State) -> dict[str, Array]:
        return {"offsets": state["places"] - state["here"][None], **dict(zip(THINGS, state["has"], strict=True))}

    def render(self, state: State) -> np.ndarray:
        picture, cells = np.full((160, 160, 3), 45, np.uint8), np.moveaxis(np.indices((160, 160)), 0, -1) / 159
        for place, colour, taken in zip(np.asarray(state["places"]), COLOURS, state["has"], strict=True):
            picture[np.linalg.norm(cells - place, axis=-1) < 0.06] = colour // 3 if taken else colour
        picture[abs(cells - np.asarray(state["here"])).max(axis=-1) < 0.025] = 255, 220, 0
        return picture


def demonstrate(seed: int) -> hrl_lang.Demonstration:
    """A script with an unsteady hand walks to the nearest thing that it may take."""
    env, rng = Tea(), np.random.default_rng(seed)
    state, timestep = env.reset(jax.random.key(seed))
    observations, actions, rewards = [jax.device_get(timestep.observation)], [], []
    while not timestep.terminated:
        seen = observations[-1]
        missing = [at for at in range(3) if not seen[THINGS[at]]] or [4 if seen["tea"] else 3]
        offset = min(seen["offsets"][missing], key=np.linalg.norm)
        actions.append(np.clip(20 * offset + rng.normal(0, 0.7, 2), -1, 1).astype(np.float32))
        state, timestep = _step(env, state, actions[-1])
        observations.append(jax.device_get(timestep.observation))
        rewards.append(float(timestep.reward))
    return hrl_lang.Demonstration(observations, actions, rewards)


_step = jax.jit(Tea.step)

if __name__ == "__main__" and not Path(sys.argv[1]).exists():
    hrl_lang.save_demos(sys.argv[1], map(demonstrate, range(10)), played_by="scripted")
