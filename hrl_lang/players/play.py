"""One turn of scripted play: the Setter speaks, the Solver takes eight steps, and both make mistakes."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.envs.keygate import actions, layout
from hrl_lang.envs.keygate.env import KeyGate, KeyGateState
from hrl_lang.envs.keygate.scene import NONE
from hrl_lang.envs.keygate.view import View, view_of
from hrl_lang.players import errands, setter, solver
from hrl_lang.players.grammar import Intent
from hrl_lang.players.poses import Poses
from hrl_lang.players.solver import Command

TURN_STEPS = 8
_ERRAND_STEPS = (64, 128)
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


FLAWLESS = Flaws(*[0.0] * len(dataclasses.fields(Flaws)))


class Play(struct.PyTreeNode):
    """An episode in progress."""

    world: KeyGateState
    key: PRNGKeyArray
    on_task: Bool[Array, ""]
    last_step: Int[Array, ""]
    knowledge: setter.Knowledge
    errand: errands.Errand
    command: Command
    yaw_at_command: Float[Array, ""]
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


def begin(env: KeyGate, key: PRNGKeyArray, on_task_share: float) -> Play:
    level_key, goal_key, length_key, key = jax.random.split(key, 4)
    world, no = env.start(level_key), jnp.bool(False)
    on_task = jax.random.bernoulli(goal_key, on_task_share)
    return Play(
        world=world,
        key=key,
        on_task=on_task,
        last_step=jnp.where(on_task, jnp.iinfo(jnp.int32).max, jax.random.randint(length_key, (), *_ERRAND_STEPS)),
        knowledge=setter.Knowledge.blank(),
        errand=errands.Errand.finished(),
        command=Command.of(NONE),
        yaw_at_command=world.scene.yaw,
        careless=no,
        fulfilled=no,
        over=no,
        closed=no,
    )


def take_turn(env: KeyGate, play: Play, flaws: Flaws) -> tuple[Play, Turn]:
    key, setter_key, lapse_key, slip_key = jax.random.split(play.key, 4)
    play, is_new, spoke = _speak(play.replace(key=key), view_of(play.world.scene), setter_key, flaws)

    (careless, delays, long_delay), slips, fumbles = jnp.split(
        jax.random.uniform(lapse_key, (3 + 2 * TURN_STEPS,)), [3, 3 + TURN_STEPS]
    )
    play = play.replace(careless=jnp.where(is_new, careless < flaws.solver_wrong_key, play.careless))
    delay = (is_new & (delays < flaws.solver_delay)) * (1 + (long_delay < 0.5))
    sizes = np.array([actions.SPEC.sizes])
    random_actions = (jax.random.uniform(slip_key, (TURN_STEPS, sizes.size)) * sizes).astype(jnp.int32)

    def step(play: Play, lapses: tuple) -> tuple[Play, tuple]:
        hesitates, slips, fumbles, random_action = lapses
        view = view_of(play.world.scene)
        heard = trees.select(play.careless, play.command.replace(colour=NONE, shape=NONE), play.command)
        both = jax.tree.map(lambda *parts: jnp.stack(parts), play.command, heard)
        turned = view.yaw - play.yaw_at_command
        (meant, made), (fulfilled, _) = jax.vmap(solver.act, (None, 0, None))(view, both, turned)
        made = jnp.where(hesitates, actions.IDLE, jnp.where(slips & ~_GRAB, random_action, made))
        made = jnp.where(fumbles & _GRAB, 0, made)
        meant, made = (jnp.where(play.over, actions.IDLE, action) for action in (meant, made))

        world, outcome = env.advance(play.world, made)
        frame = Poses.of(env, play.world, play.world.time * actions.STEP_SECONDS, made, outcome.reward * ~play.over)
        frame = frame.replace(meant_action=meant.astype(frame.action.dtype))
        recorded = ~play.closed
        over = play.over | outcome.last | (world.time >= play.last_step)
        world = trees.select(play.over, play.world, world)
        return play.replace(world=world, fulfilled=fulfilled, over=over, closed=play.over), (frame, recorded)

    hesitations = jnp.arange(TURN_STEPS) < delay
    lapses = hesitations, slips < flaws.solver_slip, fumbles < flaws.solver_fumble, random_actions
    play, (frames, recorded) = jax.lax.scan(step, play, lapses)
    return play, Turn(spoke, play.command, frames, recorded)


def _speak(play: Play, view: View, key: PRNGKeyArray, flaws: Flaws) -> tuple[Play, Array, Array]:
    """The Setter's part. Also tells whether the command is new, and whether anything was said."""
    errand_key, key = jax.random.split(key)
    delays, slips, any_intent, any_colour, backs_off, repeats, style = jax.random.uniform(key, (7,))
    knowledge = setter.notice(play.knowledge, view)
    errand = errands.proceed(play.errand, knowledge, play.fulfilled, errand_key)
    planned, lost = setter.plan(knowledge, view, view.yaw - play.yaw_at_command)

    # After a key is dropped by order, a cautious Setter gets the Solver clear of it.
    backs_off = (play.command.intent == Intent.DROP) & (backs_off < 0.3) & (view.position[0] < layout.LEDGE_X - 2.5)
    planned = trees.select(backs_off & (flaws != FLAWLESS), Command.of(Intent.BACK), planned)
    command = trees.select(play.on_task, planned, errand.command)
    command = trees.select(slips < flaws.setter_slip, _slip(any_intent, any_colour), command)
    waits = (delays < flaws.setter_delay) & (play.world.time > 0)
    command = trees.select(waits, play.command, _refer(command, knowledge, play.on_task, style))

    is_new = (command.intent != play.command.intent) | (command.colour != play.command.colour)
    # A Setter often says the same thing again in other words, as the high level will.
    speaks = is_new | (~waits & (repeats < 0.5))
    over = play.over | (play.on_task & lost)
    play = play.replace(
        knowledge=knowledge,
        errand=trees.select(waits, play.errand, errand),
        command=trees.select(speaks, command, play.command),
        yaw_at_command=jnp.where(is_new, view.yaw, play.yaw_at_command),
        over=over,
    )
    return play, is_new, speaks & ~over


def _slip(any_intent: Array, any_colour: Array) -> Command:
    """Any command short of the jump, and a third of the time to pick up any key."""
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
