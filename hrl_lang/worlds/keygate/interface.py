"""The key and gate world as people and language models meet it: its rules, its controls and its pictures."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from hrl_lang.envs.interface import Briefing, Controls, Goal, Key, MouseAxis, Status
from hrl_lang.worlds.keygate import actions, camera, geometry, layout, physics
from hrl_lang.worlds.keygate.scene import NONE, Scene

LIVE_SIZE = 360, 480
_VIDEO_HEIGHT, _GAP, _GAP_COLOUR = 216, 4, (24, 26, 32)

BRIEFING = Briefing(
    rules=(
        "Your goal is to walk up to the golden apple, which has a green leaf and lies behind a gate on the lower "
        "floor. The keys are the coloured balls, cubes and cylinders. A gate opens when a key of its sensor's colour "
        "rests on that sensor, a square on the floor that shows from the ledge. There is no way back up, so take the "
        "right key down."
    ),
    instructions="""\
You guide a robot to an apple. It starts on an upper level, among coloured keys. Below a ledge lie two bays, left and \
right. Each has a coloured sensor and a gate, and there may be an apple behind the gate. A key opens a gate when it \
lies on a sensor of its own colour. The sensors show only from near the ledge. The robot holds one key at a time and \
cannot climb back up, so it must choose its key and its bay before it jumps.

Each turn you are told what the robot sees. Reply with one short command and nothing else. The robot follows it for \
under a second, so repeat a command until it is done. It understands commands like these:
go to the ledge
look around
pick up the red key
drop it
jump down on the left
jump down on the right
put it on the sensor
eat the apple""",
    example="pick up the red key",
    won="apple eaten",
    goals=(
        Goal("apple", "The apple", "Open a gate and eat it."),
        Goal("errands", "Errands", "Fetch, carry, stack: your choice."),
    ),
    step_seconds=actions.STEP_SECONDS,
)

_ENTRIES = actions.Controls._fields
# For each entry of the action: the key and its label, by the notches from the middle bin.
_KEYS = [
    ("forward", {1: ("KeyW", "forward"), -1: ("KeyS", "back")}),
    ("strafe", {1: ("KeyA", "step left"), -1: ("KeyD", "step right")}),
    ("turn", {2: ("ArrowLeft", "turn left"), -2: ("ArrowRight", "turn right")}),
    ("turn", {1: ("KeyZ", "nudge left"), -1: ("KeyX", "nudge right")}),
    ("look", {1: ("ArrowUp", "look up"), -1: ("ArrowDown", "look down")}),
    ("grab", {1: ("KeyE", "grab"), -1: ("KeyQ", "let go")}),
    ("lift", {1: ("KeyR", "raise"), -1: ("KeyF", "lower")}),
    ("reach", {1: ("KeyT", "reach out"), -1: ("KeyG", "pull in")}),
    ("roll", {1: ("KeyU", "roll +"), -1: ("KeyJ", "roll -")}),
    ("pitch", {1: ("KeyI", "pitch +"), -1: ("KeyK", "pitch -")}),
    ("yaw", {1: ("KeyO", "yaw +"), -1: ("KeyL", "yaw -")}),
]
CONTROLS = Controls(
    keys=tuple(
        Key(code, label, _ENTRIES.index(name), int(actions.IDLE[_ENTRIES.index(name)]) + notches)
        for name, keys in _KEYS
        for notches, (code, label) in keys.items()
    ),
    idle=tuple(actions.IDLE.tolist()),
    mouse=(
        MouseAxis(_ENTRIES.index("turn"), (actions.FINE_TURN, actions.FAST_TURN)),
        MouseAxis(_ENTRIES.index("look"), (actions.LOOK_STEP,)),
    ),
    wheel=("KeyT", "KeyG"),
)

first_person = jax.jit(camera.render, static_argnums=(1, 2, 3))


@functools.partial(jax.jit, static_argnames="height")
def from_above(scene: Scene, height: int) -> UInt8[Array, "height width 3"]:
    return camera.render_top_down(scene, height, round(height * layout.LENGTH / (2 * layout.HALF_WIDTH)))


def side_by_side(scene: Scene) -> UInt8[np.ndarray, "height width 3"]:
    """The first-person view and the map."""
    views = first_person(scene, _VIDEO_HEIGHT, _VIDEO_HEIGHT * 4 // 3, True), from_above(scene, _VIDEO_HEIGHT)
    return np.hstack([views[0], np.full((_VIDEO_HEIGHT, _GAP, 3), _GAP_COLOUR, np.uint8), views[1]])


@jax.jit
def part_way(before: Scene, after: Scene, progress: Float[Array, ""]) -> UInt8[Array, "height width 3"]:
    """The first-person view at the share `progress` of a step."""

    def interpolate(old: Array, new: Array) -> Array:
        return old + progress * (new - old) if jnp.issubdtype(new.dtype, jnp.floating) else new

    # A key's angles are wrapped, and it must turn the short way.
    before = before.replace(key_angles=after.key_angles - geometry.wrap(after.key_angles - before.key_angles))
    return camera.render(jax.tree.map(interpolate, before, after), *LIVE_SIZE, for_people=True)


def status(scene: Scene, motion: physics.Motion) -> Status:
    settling, holding, can_grab, no_key, no_apple = map(bool, jax.device_get(_status(scene, motion)))
    text = "holding a key" if holding else "a key is in reach" if can_grab else ""
    lacking = "no key down here opens this gate" if no_key else "no apple lies behind this gate" if no_apple else ""
    lost = f"There is no way back up, and {lacking}." if lacking else ""
    return Status(text, settling, "KeyQ" if holding else "KeyE", lost)


@jax.jit
def _status(scene: Scene, motion: physics.Motion) -> tuple[Array, ...]:
    falling = (motion.fall_speed > 0) | jnp.any(scene.key_present & (motion.key_fall_speed > 0))
    sinking = jnp.any((scene.gate_opening > 0) & (scene.gate_opening < 1))
    grabbing, _ = physics.step(scene, motion, actions.decode(actions.encode(actions.Controls(grab=1))))
    return falling | sinking, scene.held != NONE, grabbing.held != NONE, *dead_ends(scene)


def dead_ends(scene: Scene) -> tuple[Array, Array]:
    """Returns whether the avatar has landed in a bay without that bay's key, and whether that bay has no apple."""
    # Not before it lands, since a key on the ledge can still be grabbed on the way down.
    landed, side = scene.position[2] <= 0, (scene.position[1] < 0).astype(jnp.int32)
    at_hand = scene.key_present & (scene.in_hand | (scene.key_position[:, 0] > layout.LEDGE_X))
    opens = (scene.gate_opening[side] > 0) | jnp.any(at_hand & (scene.key_colour == scene.sensor_colour[side]))
    leads_on = scene.apple_present[side] | ~scene.apple_present.any()  # A chain has an apple only in its last room.
    return landed & ~opens, landed & ~leads_on
