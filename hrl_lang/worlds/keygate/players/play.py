"""One turn of scripted play: the Setter speaks, the Solver takes eight steps, and both make mistakes.

The Solver's record has the action that it meant beside the one that it made. Cloning uses the first, which teaches the
low level to recover from mistakes.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.env import KeyGate, KeyGateState
from hrl_lang.worlds.keygate.players import errands, setter, solver
from hrl_lang.worlds.keygate.players.grammar import Intent
from hrl_lang.worlds.keygate.players.poses import Poses
from hrl_lang.worlds.keygate.players.solver import Command
from hrl_lang.worlds.keygate.scene import NONE
from hrl_lang.worlds.keygate.view import View, view_of

TURN_STEPS = 8
_ERRAND_STEPS = (64, 128)
_IDLE_SHARES = (0.3, 0.8)  # Of a slow Solver's steps.
_GRAB = np.array([name == "grab" for name in actions.Controls._fields])


@dataclasses.dataclass(frozen=True)
class Flaws:
    """How often the players err."""

    setter_delay: float = 0.06  # Per turn: lets the last command stand.
    setter_slip: float = 0.06  # Per turn: says something beside the point, or names any key.
    solver_delay: float = 0.4  # Per new command: stands still for a step or two.
    solver_slip: float = 0.1  # Per step: moves at random.
    solver_fumble: float = 0.004  # Per step: lets go of the key.
    solver_wrong_key: float = 0.1  # Per new command: goes for the nearest key, whatever its colour.
    solver_stray: float = 0.02  # Per turn: does something else than it was told.
    slow_share: float = 0.2  # Per episode that goes for the apple: the Solver idles on many steps, as people do.
    solver_pause: float = 0.1  # Per turn of a slow Solver: does nothing at all.


FLAWLESS = Flaws(*[0.0] * len(dataclasses.fields(Flaws)))


class Play(struct.PyTreeNode):
    """An episode in progress."""

    world: KeyGateState
    key: PRNGKeyArray
    on_task: Bool[Array, ""]
    last_step: Int[Array, ""]
    knowledge: setter.Knowledge
    errand: errands.Errand
    wanted: Command
    command: Command  # What is wanted, with the key named as the Setter put it.
    yaw_at_command: Float[Array, ""]
    taken: Int[Array, ""]  # Steps under the command.
    idle_share: Float[Array, ""]
    careless: Bool[Array, ""]  # The Solver missed the colour in the command.
    fulfilled: Bool[Array, ""]
    over: Bool[Array, ""]
    closed: Bool[Array, ""]  # The final frame has been recorded too.


class Turn(struct.PyTreeNode):
    """The record of one turn."""

    spoke: Bool[Array, ""]
    command: Command
    frames: Poses
    recorded: Bool[Array, " steps"]


def begin(env: KeyGate, key: PRNGKeyArray, on_task_share: float, flaws: Flaws) -> Play:
    level_key, goal_key, length_key, key = jax.random.split(key, 4)
    world, no = env.start(level_key), jnp.bool(False)
    goal, slow, pace = jax.random.uniform(goal_key, (3,))
    on_task, (least, most) = goal < on_task_share, _IDLE_SHARES
    return Play(
        world=world,
        key=key,
        on_task=on_task,
        last_step=jnp.where(on_task, jnp.iinfo(jnp.int32).max, jax.random.randint(length_key, (), *_ERRAND_STEPS)),
        knowledge=setter.Knowledge.blank(),
        errand=errands.Errand.finished(),
        wanted=Command.of(NONE),
        command=Command.of(NONE),
        yaw_at_command=world.scene.yaw,
        taken=jnp.int32(0),
        idle_share=(on_task & (slow < flaws.slow_share)) * (least + pace * (most - least)),
        careless=no,
        fulfilled=no,
        over=no,
        closed=no,
    )


def take_turn(env: KeyGate, play: Play, flaws: Flaws) -> tuple[Play, Turn]:
    key, setter_key = jax.random.split(play.key)
    play, is_new = _speak(play.replace(key=key), view_of(play.world.scene), setter_key, flaws)
    return solve(env, play, is_new, flaws)


def solve(env: KeyGate, play: Play, is_new: Bool[Array, ""], flaws: Flaws) -> tuple[Play, Turn]:
    """The Solver's part of a turn, under `play.command`."""
    key, lapse_key = jax.random.split(play.key)
    draws = jax.random.uniform(lapse_key, (1 + TURN_STEPS, 3 + len(actions.SPEC.sizes)))
    careless, delays, long_delay, pauses, strays, any_intent, any_colour, *_ = draws[0]
    play = play.replace(
        key=key,
        careless=jnp.where(is_new, careless < flaws.solver_wrong_key, play.careless),
        taken=play.taken * ~is_new,
    )
    heard = trees.select(play.careless, play.command.replace(colour=NONE, shape=NONE), play.command)
    heard = trees.select(strays < flaws.solver_stray, _slip(any_intent, any_colour), heard)
    both = jax.tree.map(lambda *parts: jnp.stack(parts), play.command, heard)

    def step(play: Play, lapses: tuple) -> tuple[Play, tuple]:
        hesitates, draws = lapses
        slips, fumbles, idles = draws[:3] < jnp.array([flaws.solver_slip, flaws.solver_fumble, play.idle_share])
        view = view_of(play.world.scene)
        (meant, made), (fulfilled, _) = jax.vmap(solver.act, (None, 0, None))(view, both, play.taken)
        made = jnp.where(fumbles & _GRAB, 0, jnp.where(slips, slipped(made, draws[3:]), made))
        made = jnp.where(hesitates | idles, actions.IDLE, made)
        meant, made = (jnp.where(play.over, actions.IDLE, action) for action in (meant, made))

        world, outcome = env.advance(play.world, made)
        frame = Poses.of(env, play.world, play.world.time * actions.STEP_SECONDS, made, outcome.reward * ~play.over)
        frame = frame.replace(meant_action=meant.astype(frame.action.dtype))
        recorded = ~play.closed
        over = play.over | outcome.last | (world.time >= play.last_step)
        world = trees.select(play.over, play.world, world)
        play = play.replace(world=world, taken=play.taken + 1, fulfilled=fulfilled, over=over, closed=play.over)
        return play, (frame, recorded)

    delay = (is_new & (delays < flaws.solver_delay)) * (1 + (long_delay < 0.5))
    hesitations = (jnp.arange(TURN_STEPS) < delay) | (pauses < flaws.solver_pause * (play.idle_share > 0))
    spoke = is_new & ~play.over
    play, (frames, recorded) = jax.lax.scan(step, play, (hesitations, draws[1:]))
    return play, Turn(spoke, play.command, frames, recorded)


def slipped(action: Int[Array, "10"], uniform: Float[Array, "10"]) -> Int[Array, "10"]:
    """A random action that keeps the hand as it is meant to be."""
    return jnp.where(_GRAB, action, (uniform * np.array(actions.SPEC.sizes)).astype(jnp.int32))


def _speak(play: Play, view: View, key: PRNGKeyArray, flaws: Flaws) -> tuple[Play, Bool[Array, ""]]:
    """Plays the Setter's part of a turn, and returns whether it speaks. It does only when its command changes."""
    errand_key, key = jax.random.split(key)
    delays, slips, any_intent, any_colour, backs_off, style = jax.random.uniform(key, (6,))
    knowledge = setter.notice(play.knowledge, view)
    errand = errands.proceed(play.errand, knowledge, play.fulfilled, errand_key)
    planned, lost = setter.plan(knowledge, view, view.yaw - play.yaw_at_command)

    # After a key is dropped by order, a cautious Setter gets the Solver clear of it.
    backs_off = (play.command.intent == Intent.DROP) & (backs_off < 0.3) & (view.position[0] < layout.LEDGE_X - 2.5)
    planned = trees.select(backs_off & (flaws != FLAWLESS), Command.of(Intent.BACK), planned)
    wanted = trees.select(play.on_task, planned, errand.command)
    pace = (1 - play.idle_share) ** 2  # A Setter with time to think errs less.
    wanted = trees.select(slips < pace * flaws.setter_slip, _slip(any_intent, any_colour), wanted)
    waits = (delays < pace * flaws.setter_delay) & (play.world.time > 0)

    is_new = ~waits & ((wanted.intent != play.wanted.intent) | (wanted.colour != play.wanted.colour))
    told = play.replace(wanted=wanted, command=_refer(wanted, knowledge, play.on_task, style), yaw_at_command=view.yaw)
    play = trees.select(is_new, told, play)
    errand, over = trees.select(waits, play.errand, errand), play.over | (play.on_task & lost)
    return play.replace(knowledge=knowledge, errand=errand, over=over), is_new


def _slip(any_intent: Array, any_colour: Array) -> Command:
    """Returns a random command that comes before `ENTER_LEFT_BAY`. A third of the time it is to pick up any key."""
    intent = (any_intent * 1.5 * Intent.ENTER_LEFT_BAY).astype(jnp.int32)
    intent = jnp.where(intent >= Intent.ENTER_LEFT_BAY, Intent.PICK_UP, intent)
    names_key = (intent >= Intent.LOOK_AT) & (intent <= Intent.STACK_ON)
    return Command.of(intent, jnp.where(names_key, (any_colour * len(layout.COLOURS)).astype(jnp.int32), NONE))


def _refer(command: Command, knowledge: setter.Knowledge, on_task: Array, style: Array) -> Command:
    """Decides how to name the command's key: by colour, by shape, by both, or as just "the key"."""
    shape = jnp.where(command.colour == NONE, NONE, knowledge.key_shape[command.colour])
    only_key = (knowledge.key_seen.sum() == 1) & (shape != NONE)
    only_of_its_shape = (jnp.sum(knowledge.key_shape == shape) == 1) & (shape != NONE) & ~on_task
    omits_colour = jnp.where(style < 0.3, only_of_its_shape & (style < 0.2), only_key & (style > 0.7))
    return Command.of(
        command.intent, jnp.where(omits_colour, NONE, command.colour), jnp.where(style < 0.3, shape, NONE)
    )
