"""The key and gate tasks as an environment."""

from collections.abc import Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from hrl_lang.envs.interface import Briefing, Controls, Status
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome, Picture
from hrl_lang.errors import check_choice, check_count
from hrl_lang.worlds.keygate import actions, camera, description, interface, levels, physics, view
from hrl_lang.worlds.keygate.options import TIME_LIMIT
from hrl_lang.worlds.keygate.scene import NONE, Scene

OBSERVATIONS = ("pixels", "objects")
_view_of = jax.jit(view.view_of)


class KeyGateState(struct.PyTreeNode):
    scene: Scene
    motion: physics.Motion
    task: Int[Array, ""]
    time: Int[Array, ""]


class AvatarPath(struct.PyTreeNode):
    """Where the avatar went. The first row is the start."""

    position: Float[Array, "steps+1 3"]  # Metres: x toward the gates, y left, z up.
    yaw: Float[Array, " steps+1"]  # Radians from +x, left positive, not wrapped.
    holding: Bool[Array, " steps+1"]


class KeyGate(Environment):
    """Find the key of a sensor's colour, take it down a one-way drop, and eat the apple behind that sensor's gate.

    Observation, `pixels`: the first-person frame, uint8 [height, width, 3].
    Observation, `objects`: a dict of two float32 arrays.
        "objects" [12, 23] has a row for each entity, all zeros unless the camera could see it. Its columns are kind
        (4: key, sensor, gate, apple), colour (8) and shape (3), each one-hot; held or open; the offset ahead, left
        and up; the sine of the bearing; nearness; and x and y in the room.
        "pose" [10] is the avatar's x, y, z, the cosine and sine of yaw, pitch, whether it holds a key, and that
        key's roll, pitch and yaw.
    Action: int32 [10], for forward, strafe, turn, look, grab, reach, lift, roll, pitch and yaw. Turn has five bins
        and the others three. The middle bin does nothing, and higher ones go forward, left, up or out, or grab.
    Reward: 1 for touching an apple, otherwise 0.
    End: terminated by the apple, or truncated after `time_limit` steps.
    """

    tasks: Int[Array, " choices"]  # Each level is of one of these, with equal chances.
    observation: str = struct.field(pytree_node=False)
    height: int = struct.field(pytree_node=False)
    width: int = struct.field(pytree_node=False)
    time_limit: int = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> ActionSpec:
        return actions.SPEC

    def start(self, key: PRNGKeyArray) -> KeyGateState:
        task_key, level_key = jax.random.split(key)
        task = jax.random.choice(task_key, self.tasks) if len(self.tasks) > 1 else self.tasks[0]
        return KeyGateState(levels.generate(level_key, task), physics.at_rest(), task, jnp.int32(0))

    def advance(self, state: KeyGateState, action: Int[Array, "10"]) -> tuple[KeyGateState, Outcome]:
        chex.assert_shape(action, actions.SPEC.shape)
        chex.assert_type(action, int)
        scene, motion = physics.step(state.scene, state.motion, actions.decode(action))
        eaten = physics.apples_in_reach(scene)
        scene = scene.replace(apple_present=scene.apple_present & ~eaten)
        state = state.replace(scene=scene, motion=motion, time=state.time + 1)
        terminated = eaten.any()
        return state, Outcome(terminated.astype(jnp.float32), terminated, (state.time >= self.time_limit) & ~terminated)

    def observe(self, state: KeyGateState) -> PyTree:
        return self.observe_scene(state.scene)

    def observe_scene(self, scene: Scene) -> PyTree:
        if self.observation == "pixels":
            return camera.render(scene, self.height, self.width)
        return view.features(view.view_of(scene))

    def event_features(self, observation: PyTree) -> dict[str, Any]:
        return view.status(observation)

    @property
    def event_observer(self) -> Environment:
        # `objects` holds only what the camera could see, so an agent that sees pixels is rewarded for the same events.
        return self if self.observation == "objects" else self.replace(observation="objects")

    def summarize_path(self, states: KeyGateState) -> AvatarPath:
        return AvatarPath(states.scene.position, states.scene.yaw, states.scene.held != NONE)

    def render(self, state: KeyGateState) -> Picture:
        return interface.first_person(state.scene, self.height, self.width)

    def render_map(self, state: KeyGateState, height: int) -> Picture:
        return interface.from_above(state.scene, height)

    def render_video(self, state: KeyGateState) -> Picture:
        return interface.side_by_side(state.scene)

    def render_live(self, before: KeyGateState, after: KeyGateState, progress: float) -> Picture:
        return interface.part_way(before.scene, after.scene, progress)

    def describe(self, state: KeyGateState) -> str:
        return description.describe(jax.device_get(_view_of(state.scene)))

    def play_status(self, state: KeyGateState) -> Status:
        return interface.status(state.scene, state.motion)

    @property
    def keyboard_controls(self) -> Controls:
        return interface.CONTROLS

    @property
    def briefing(self) -> Briefing:
        return interface.BRIEFING


def make(
    task: str | Sequence[str],
    observation: str = "pixels",
    height: int = 72,
    width: int = 96,
    time_limit: int = TIME_LIMIT,
) -> KeyGate:
    """Builds one of `TASKS`, or, given several, an environment that draws one of them for each level."""
    names = [task] if isinstance(task, str) else list(task)
    for name in names:
        check_choice("task", name, levels.NAMES)
    check_choice("observation", observation, OBSERVATIONS)
    sizes = map(check_count, ("height", "width", "time_limit"), (height, width, time_limit))
    tasks = jnp.array([levels.TASKS.index(name) for name in names], jnp.int32)
    return KeyGate(tasks, observation, *sizes)
