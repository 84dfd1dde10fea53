"""The scripted Solver's skill: the action that carries out a command, from the current view alone.

It knows the room's fixed plan and its own pose. It looks for a target that is out of sight by turning left, always,
so that a learner can tell its actions from what it sees.
"""

import math

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int

from hrl_lang import trees
from hrl_lang.worlds.keygate import actions, geometry, layout, physics
from hrl_lang.worlds.keygate.actions import Controls
from hrl_lang.worlds.keygate.players.grammar import KEY_INTENTS, SENSOR_INTENTS, Intent
from hrl_lang.worlds.keygate.scene import KINDS, NONE, Kind
from hrl_lang.worlds.keygate.view import View


class Command(struct.PyTreeNode):
    """What a sentence means. A key goes by its colour if one is given, else by its shape, else any will do."""

    intent: Int[Array, ""]
    colour: Int[Array, ""]
    shape: Int[Array, ""]
    steps: Int[Array, ""]  # How long a gesture goes on; with 0, until the next command.

    @classmethod
    def of(cls, intent: Array | int, colour: Array | int = NONE, shape: Array | int = NONE) -> "Command":
        return cls(*(jnp.asarray(part, jnp.int32) for part in (intent, colour, shape, 0)))

    def is_one_of(self, *intents: Intent) -> Bool[Array, ""]:
        return jnp.any(self.intent == np.array(intents))


_GESTURES = {
    Intent.FORWARD: Controls(forward=1),
    Intent.BACK: Controls(forward=-1),
    Intent.STEP_LEFT: Controls(strafe=1),
    Intent.STEP_RIGHT: Controls(strafe=-1),
    Intent.TURN_LEFT: Controls(turn=2),
    Intent.TURN_RIGHT: Controls(turn=-2),
    Intent.TURN_AROUND: Controls(turn=2),
    Intent.LOOK_AROUND: Controls(turn=2),
    Intent.LOOK_UP: Controls(look=1),
    Intent.LOOK_DOWN: Controls(look=-1),
    Intent.RAISE: Controls(lift=1),
    Intent.LOWER: Controls(lift=-1),
    Intent.EXTEND: Controls(reach=1),
    Intent.RETRACT: Controls(reach=-1),
    Intent.ROLL: Controls(roll=1),
    Intent.TILT: Controls(pitch=1),
    Intent.SPIN: Controls(yaw=1),
    Intent.DROP: Controls(grab=-1),
}
_GESTURE_TABLE = np.array([_GESTURES.get(intent, Controls()) for intent in Intent], np.int32)
_PLACES = {
    Intent.GO_TO_START: (0.9, 0.0),
    Intent.GO_TO_LEFT_CORNER: (0.0, 2.6),
    Intent.GO_TO_RIGHT_CORNER: (0.0, -2.6),
}
_PLACE_TABLE = np.array([_PLACES.get(intent, (0, 0)) for intent in Intent], np.float32)
_LOOKOUT = (3.9, 0.0)  # Both sensors show from here.
_HALF_TURN_STEPS = round(math.pi / actions.FAST_TURN)

_Attempt = tuple[Int[Array, "10"], Bool[Array, ""]]  # Notches, and whether the command is fulfilled.


def act(view: View, command: Command, taken: Int[Array, ""]) -> tuple[Int[Array, "10"], Bool[Array, ""]]:
    """The action, and whether the command is fulfilled. `taken` counts the steps since it was given."""
    steps = jnp.where(command.intent == Intent.TURN_AROUND, _HALF_TURN_STEPS, command.steps)
    attempt = jnp.asarray(_GESTURE_TABLE)[command.intent] * ((steps == 0) | (taken < steps)), taken >= steps
    for intents, skill in (
        ((*KEY_INTENTS, *SENSOR_INTENTS, Intent.EAT_APPLE), _pursue),
        (tuple(_PLACES), _go_to_place),
        ((Intent.INSPECT_SENSORS,), _inspect_sensors),
        ((Intent.ENTER_LEFT_BAY, Intent.ENTER_RIGHT_BAY, Intent.JUMP_DOWN), _enter_bay),
    ):
        attempt = trees.select(command.is_one_of(*intents), skill(view, command), attempt)
    names_sensor = (command.intent == Intent.GO_TO_SENSOR) | (
        (command.intent == Intent.USE_SENSOR) & (command.colour != NONE) & view.holding
    )
    notches, fulfilled = trees.select(names_sensor & is_upstairs(view), _descend_to_sensor(view, command), attempt)

    levels_head = (command.intent >= Intent.LOOK_AT) | (command.intent == Intent.LOOK_AHEAD)
    look = levels_head * _notch(layout.REST_PITCH - view.pitch, actions.LOOK_STEP / 2)
    return notches + actions.encode(Controls(look=look)), fulfilled


def is_upstairs(view: View) -> Bool[Array, ""]:
    return view.position[2] > layout.UPPER_Z - 0.01


def _notches(**controls: Array | int) -> Int[Array, "10"]:
    return actions.encode(Controls(**controls)) - actions.IDLE


def _notch(error: Array, tolerance: Array | float) -> Int[Array, ""]:
    return (error > tolerance).astype(jnp.int32) - (error < -tolerance)


def _turn_toward(bearing: Array) -> Int[Array, ""]:
    return _notch(bearing, math.radians(4)) + _notch(bearing, math.radians(12))


def _approach(view: View, dx: Array, dy: Array, gap: Array | float, tolerance: Array | float) -> tuple[Array, ...]:
    """The turn and forward notches that bring a point to `gap` metres ahead, and whether it is there."""
    ahead, left = geometry.rotate(dx, dy, -view.yaw)
    bearing, excess = jnp.arctan2(left, ahead), _notch(jnp.hypot(dx, dy) - gap, tolerance)
    forward = excess * (jnp.abs(bearing) < math.radians(45))
    return _turn_toward(bearing), forward, (excess == 0) & (jnp.abs(bearing) < math.radians(12))


def _pursue(view: View, command: Command) -> _Attempt:
    """Finds the nearest entity that fits, goes to it, and does there what the command asks."""
    picks_up, stacks, uses_sensor, eats, only_looks = (
        command.intent == intent
        for intent in (Intent.PICK_UP, Intent.STACK_ON, Intent.USE_SENSOR, Intent.EAT_APPLE, Intent.LOOK_AT)
    )
    dx, dy, dz = view.offset.T
    distance = jnp.sqrt(dx**2 + dy**2)
    key = view.visible & (KINDS == Kind.KEY)
    in_hand = key & (view.active > 0)
    fits = jnp.where(
        command.colour != NONE, view.colour == command.colour, (command.shape == NONE) | (view.shape == command.shape)
    )
    fixture = view.visible & (jnp.where(eats, Kind.APPLE, Kind.SENSOR) == KINDS)
    loose = key & ~in_hand & (dz > 0) & (dz < layout.EYE_HEIGHT)
    targets = fits & jnp.where(command.is_one_of(*KEY_INTENTS), loose, fixture)
    target = jnp.argmin(jnp.where(targets, distance, jnp.inf))

    places = stacks | uses_sensor
    reach = jnp.where(in_hand.any(), jnp.sum(distance * in_hand), physics.REST_REACH)
    gap = jnp.where(eats, 0, jnp.where(places, reach, physics.GRAB_DISTANCE))
    turn, forward, arrived = _approach(view, dx[target], dy[target], gap, jnp.where(stacks, 0.14, 0.24))
    arrived = jnp.where(only_looks, turn == 0, arrived) & targets.any()
    grab = arrived * (picks_up.astype(jnp.int32) - places)
    notches = jnp.where(targets.any(), _notches(turn=turn, forward=forward * ~only_looks, grab=grab), _notches(turn=2))

    # With a key in the hand already, keep it or drop it; if it is out of sight, step back until it shows.
    right_key = jnp.any(in_hand & fits)
    swap = jnp.where(in_hand.any(), _notches(grab=right_key - 1), _notches(forward=-1))
    notches = jnp.where(picks_up & view.holding, swap, notches)
    nothing_to_do = (places & ~view.holding) | (uses_sensor & is_upstairs(view))
    fulfilled = jnp.where(picks_up, right_key, jnp.where(places, nothing_to_do, arrived))
    return notches * ~nothing_to_do, fulfilled


def _go_to_place(view: View, command: Command) -> _Attempt:
    dx, dy = jnp.asarray(_PLACE_TABLE)[command.intent] - view.position[:2]
    turn, forward, _ = _approach(view, dx, dy, 0.0, 0.4)
    stays = (jnp.hypot(dx, dy) < 0.4) | ~is_upstairs(view)
    return _notches(turn=turn, forward=forward) * ~stays, stays


def _inspect_sensors(view: View, _: Command) -> _Attempt:
    """Walks to the lookout, facing the bays all the way."""
    x, y, _z = view.position
    ahead, left = geometry.rotate(_LOOKOUT[0] - x, _LOOKOUT[1] - y, -view.yaw)
    turn = _turn_toward(geometry.wrap(-view.yaw))
    notches = _notches(turn=turn, forward=_notch(ahead, 0.2), strafe=_notch(left, 0.16)) * is_upstairs(view)
    return notches, jnp.all(notches == 0)


def _descend_to_sensor(view: View, command: Command) -> _Attempt:
    """Sidesteps to its bay before the jump. It faces the gates and not the sensor, which a key in hand would hide."""
    fits = view.visible & (KINDS == Kind.SENSOR) & ((view.colour == command.colour) | (command.colour == NONE))
    dy = view.offset[jnp.argmin(jnp.where(fits, jnp.abs(view.offset[:, 1]), jnp.inf)), 1]
    x, y, _ = view.position
    side = jnp.where(y + dy > 0, 1, -1)
    crossed, turn = side * y > 0.5, _turn_toward(geometry.wrap(-view.yaw))
    forward = (crossed | (x < 4.2)) & (jnp.cos(view.yaw) > 0.7)
    notches = _notches(turn=turn, forward=forward, strafe=side * (~crossed | (side * dy > 1.1)))
    return jnp.where(fits.any(), notches, _inspect_sensors(view, command)[0]), jnp.bool(False)


def _enter_bay(view: View, command: Command) -> _Attempt:
    x, y, _ = view.position
    is_left = (command.intent == Intent.JUMP_DOWN) & (y + jnp.sin(view.yaw) / 2 > 0)
    side = jnp.where(is_left | (command.intent == Intent.ENTER_LEFT_BAY), 1, -1)
    # The avatar first crosses to the target's side, so that it does not fall into the other bay.
    crossed = side * y > 0.5
    goal_x, goal_y = jnp.where(crossed, 6.4, 4.3), side * jnp.where(crossed, 2.0, 1.5)
    turn, forward, _ = _approach(view, goal_x - x, goal_y - y, 0.0, 0.1)
    face_gate = _notches(turn=_turn_toward(geometry.wrap(-view.yaw)), forward=(x < 6.0).astype(jnp.int32))
    return jnp.where(is_upstairs(view), _notches(turn=turn, forward=forward), face_gate), ~is_upstairs(view)
