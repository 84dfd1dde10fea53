"""Several key and gate rooms in a row, with one apple at the very end."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.envs.protocol import Outcome
from hrl_lang.errors import InputError
from hrl_lang.worlds.keygate import layout, levels, physics
from hrl_lang.worlds.keygate.env import TIME_LIMIT, KeyGate, KeyGateState
from hrl_lang.worlds.keygate.env import make as make_room
from hrl_lang.worlds.keygate.scene import Scene

STAGES = 3
_EXIT_X = layout.GATE_X + 0.5  # Out of reach while the gate stands.


class KeyChainState(KeyGateState):
    rooms: Scene  # The initial scene of each room: [stages, ...].
    stage: Int[Array, ""]
    entered: Int[Array, ""]  # The time at which this stage began.


class KeyChain(KeyGate):
    """Open a gate in each of `stages` rooms, and eat the apple behind the last.

    Every room has one key and one gate that it opens. Half a metre behind that gate, the avatar is taken to the start
    of the next room with empty hands. Only the last room has an apple.

    Observation and action: as in `KeyGate`, within the present room. Nothing shows the number of the stage.
    Reward: 1 for touching the apple, otherwise 0.
    End: terminated by the apple, or truncated after `time_limit` steps in one room.
    """

    stages: int = struct.field(pytree_node=False)

    def start(self, key: PRNGKeyArray) -> KeyChainState:
        rooms = jax.vmap(levels.generate)(jax.random.split(key, self.stages), self.tasks)
        last = np.arange(self.stages) == self.stages - 1
        rooms = rooms.replace(apple_present=rooms.apple_present & last[:, None])
        task, zero = jnp.int32(levels.NAMES.index(levels.CHAIN)), jnp.int32(0)
        return KeyChainState(trees.index(rooms, 0), physics.at_rest(), task, zero, rooms, zero, zero)

    def advance(self, state: KeyChainState, action: Int[Array, "10"]) -> tuple[KeyChainState, Outcome]:  # type: ignore[override]
        state, outcome = super().advance(state, action)  # type: ignore[assignment]
        leaves = (state.scene.position[0] > _EXIT_X) & (state.stage < self.stages - 1)
        stage, entered = state.stage + leaves, jnp.where(leaves, state.time, state.entered)
        scene, motion = trees.select(
            leaves, (trees.index(state.rooms, stage), physics.at_rest()), (state.scene, state.motion)
        )
        out_of_time = (state.time - entered >= self.time_limit) & ~outcome.terminated
        state = state.replace(scene=scene, motion=motion, stage=stage, entered=entered)
        return state, outcome.replace(truncated=out_of_time)


def make(
    observation: str = "pixels", height: int = 72, width: int = 96, time_limit: int = TIME_LIMIT, stages: int = STAGES
) -> KeyChain:
    if stages not in (2, 3, 4):
        raise InputError(f"{levels.CHAIN} has 2, 3 or 4 stages, not {stages!r}.")
    # In rooms without an apple, only the sensors show the right gate. In the last room, the one apple is behind it.
    room = make_room(["KeyGateChoice"] * (int(stages) - 1) + ["KeyChoice"], observation, height, width, time_limit)
    return KeyChain(**vars(room), stages=int(stages))
