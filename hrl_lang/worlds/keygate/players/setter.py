"""The scripted Setter's plan for the apple, made only of what the camera has shown it. It is not told the task."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hrl_lang import trees
from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.players.grammar import Intent
from hrl_lang.worlds.keygate.players.solver import Command, is_upstairs
from hrl_lang.worlds.keygate.scene import APPLES, GATES, KEYS, NONE, SENSORS
from hrl_lang.worlds.keygate.view import View

_COLOURS = np.arange(len(layout.COLOURS))


class Knowledge(struct.PyTreeNode):
    """What the Setter remembers. It looks only when it may speak, so the high level gets the same frames."""

    key_shape: Int[Array, " colours"]  # NONE where no key of that colour has been seen.
    sensor_colour: Int[Array, "2"]
    apple: Bool[Array, "2"]
    held_colour: Int[Array, ""]
    unlocked: Bool[Array, ""]
    below: Bool[Array, ""]

    @classmethod
    def blank(cls) -> "Knowledge":
        no = jnp.bool(False)
        return cls(jnp.full(len(_COLOURS), NONE), jnp.full(2, NONE), jnp.zeros(2, bool), jnp.int32(NONE), no, no)

    @property
    def key_seen(self) -> Bool[Array, " colours"]:
        return self.key_shape != NONE


def notice(knowledge: Knowledge, view: View) -> Knowledge:
    # The avatar cannot climb back, so if it is upstairs again it is in a new room.
    knowledge = trees.select(knowledge.below & is_upstairs(view), Knowledge.blank(), knowledge)
    colour, in_hand = view.colour[KEYS], view.active[KEYS] > 0
    shapes = jnp.max(jnp.where(colour[:, None] == _COLOURS[None], view.shape[KEYS, None], NONE), axis=0)
    held_colour = jnp.where(in_hand.any(), jnp.max(jnp.where(in_hand, colour, NONE)), knowledge.held_colour)

    apart = jnp.max(jnp.abs(view.offset[KEYS, None, :2] - view.offset[None, SENSORS, :2]), axis=-1)
    matches = (colour[:, None] == view.colour[None, SENSORS]) & (view.visible[KEYS] & ~in_hand)[:, None]
    placed = jnp.any(matches & (apart < layout.SENSOR_HALF_SIZE))
    return Knowledge(
        key_shape=jnp.maximum(knowledge.key_shape, shapes),
        sensor_colour=jnp.maximum(knowledge.sensor_colour, view.colour[SENSORS]),
        apple=knowledge.apple | view.visible[APPLES],
        held_colour=jnp.where(view.holding, held_colour, NONE),
        unlocked=knowledge.unlocked | placed | jnp.any(view.active[GATES] > 0),
        below=view.position[2] < layout.UPPER_Z / 2,
    )


def plan(knowledge: Knowledge, view: View, turned: Float[Array, ""]) -> tuple[Command, Bool[Array, ""]]:
    """The next command on the way to the apple, and whether the level is plainly lost.

    `turned` is the yaw gained under the last command.
    """
    upstairs = is_upstairs(view)
    side = (view.position[1] < 0).astype(jnp.int32)
    sensor_here = knowledge.sensor_colour[side]
    wrong_key = view.holding & (knowledge.held_colour != NONE) & (knowledge.held_colour != sensor_here)
    key_left_behind = ~view.holding & ~knowledge.unlocked & (turned > 4 * np.pi)
    lost = ~upstairs & (((sensor_here != NONE) & wrong_key) | key_left_behind)
    below = _first(
        (knowledge.unlocked & knowledge.apple.any(), Command.of(Intent.EAT_APPLE)),
        (knowledge.unlocked & (jnp.cos(view.yaw) > 0.5), Command.of(Intent.FORWARD)),
        (knowledge.unlocked, Command.of(Intent.ENTER_LEFT_BAY + side)),
        (view.holding, Command.of(Intent.USE_SENSOR)),
        otherwise=Command.of(Intent.PICK_UP, sensor_here),
    )
    return trees.select(upstairs, _plan_upstairs(knowledge, view), below), lost


def _plan_upstairs(knowledge: Knowledge, view: View) -> Command:
    sensor_known = knowledge.sensor_colour != NONE
    one_apple, one_key = knowledge.apple.sum() == 1, knowledge.key_seen.sum() == 1
    only_key = jnp.argmax(knowledge.key_seen)
    key_at_hand = sensor_known & knowledge.key_seen[knowledge.sensor_colour]
    promising = knowledge.apple | ~knowledge.apple.any()  # Without an apple in the room, any gate leads on.
    chosen = promising & jnp.where(one_apple, sensor_known | one_key, key_at_hand)
    side = jnp.argmax(chosen)
    colour = jnp.where(sensor_known[side], knowledge.sensor_colour[side], only_key)
    decided = chosen.any()
    return _first(
        (decided & (knowledge.held_colour == colour), Command.of(Intent.ENTER_LEFT_BAY + side)),
        (decided & (knowledge.held_colour != NONE), Command.of(Intent.DROP)),
        (decided, Command.of(Intent.PICK_UP, colour)),
        (one_key & ~view.holding, Command.of(Intent.PICK_UP, only_key)),
        (jnp.all(sensor_known | ~promising), Command.of(Intent.LOOK_AROUND)),
        otherwise=Command.of(Intent.INSPECT_SENSORS),
    )


def _first(*cases: tuple[Array, Command], otherwise: Command) -> Command:
    conditions, commands = zip(*cases, strict=True)
    return jax.tree.map(lambda default, *parts: jnp.select(conditions, parts, default), otherwise, *commands)
