"""Judges a high level as the Setter of a scripted Solver that idles on two steps of three, and errs."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.policy import Policy, PolicyState
from hrl_lang.worlds.keygate import interface, layout
from hrl_lang.worlds.keygate.env import KeyGate
from hrl_lang.worlds.keygate.players import grammar, setter
from hrl_lang.worlds.keygate.players import play as playing
from hrl_lang.worlds.keygate.players.grammar import Intent
from hrl_lang.worlds.keygate.players.play import Flaws, Play
from hrl_lang.worlds.keygate.players.solver import Command, is_upstairs
from hrl_lang.worlds.keygate.scene import NONE
from hrl_lang.worlds.keygate.view import view_of

IDLE_SHARE, TIME_LIMIT = 2 / 3, 1280
_FLAWS = Flaws(solver_pause=0)  # Its idling is all in `IDLE_SHARE`.
_MALFORMED = Intent.WAIT, NONE, NONE, 0


def measure(agent: Agent, task: str, levels: int, seed: int) -> dict[str, float]:
    """Orders are judged until the level is won or lost, both where they are given and for each turn that they stand."""
    env = agent.world.make(task).replace(time_limit=TIME_LIMIT)
    policy, totals = agent.pure_policy(env), np.zeros(6)
    for first in range(0, levels, rollout.BATCH):
        plays, states = _begin(env, policy, rollout.level_keys(agent.world, task, seed, first))
        counted, before = np.arange(rollout.BATCH) < levels - first, [""] * rollout.BATCH
        while (running := counted & ~np.asarray(plays.over)).any():
            states = _speak(env, policy, plays, states)
            said = [agent.tokenizer.decode(tokens) for tokens in np.asarray(states.turn.sentence)]
            commands = np.array([meanings().get(sentence, _MALFORMED) for sentence in said], np.int32)
            is_formed = np.array([sentence in meanings() for sentence in said])
            is_new, before = np.not_equal(said, before), said
            plays, is_right, won = jax.device_get(_solve(env, plays, Command(*commands.T), is_new))
            is_right, is_malformed = is_right & is_formed, is_new & ~is_formed
            totals += np.array([running, is_right, is_new, is_new & is_right, is_malformed, won])[:, running].sum(1)
    turns, right_turns, orders, right_orders, malformed, wins = totals
    return {
        "success": wins / levels,
        "right_orders": right_orders / orders,
        "right_turns": right_turns / turns,
        "malformed": malformed / orders,
        "orders": orders / levels,
        "steps": playing.TURN_STEPS * turns / levels,
    }


@functools.cache
def meanings() -> dict[str, tuple[int, ...]]:
    """The fields of the `Command` of each sentence that the Setter has. The scripted Solver cannot read."""
    fields: dict[str, tuple[int, ...]] = {}
    for intent in Intent:
        names_key = intent in grammar.KEY_INTENTS
        colours, shapes = (dict(enumerate(names) if names_key else {}) for names in (layout.COLOURS, layout.SHAPES))
        for colour, shape in itertools.product([NONE, *colours], [NONE, *shapes]):
            sentences = grammar.every_phrase(intent, colours.get(colour), shapes.get(shape))
            fields |= dict.fromkeys(sentences, (intent, colour, shape, 0))
    return fields


@jax.jit
def _begin(env: KeyGate, policy: Policy, keys: PRNGKeyArray) -> tuple[Play, PolicyState]:
    def begin(key: PRNGKeyArray) -> tuple[Play, PolicyState]:
        play = playing.begin(env, key, 1.0, _FLAWS).replace(world=env.start(key), idle_share=jnp.float32(IDLE_SHARE))
        return play, policy.start(key)

    return jax.vmap(begin)(keys)


@jax.jit
def _speak(env: KeyGate, policy: Policy, plays: Play, states: PolicyState) -> PolicyState:
    return jax.vmap(lambda play, state: policy.begin_turn(state, env.observe(play.world)))(plays, states)


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0, 0))
def _solve(env: KeyGate, play: Play, command: Command, is_new: Bool[Array, ""]) -> tuple[Play, Array, Array]:
    play = play.replace(command=command, knowledge=setter.notice(play.knowledge, view_of(play.world.scene)))
    after, turn = playing.solve(env, play, is_new, _FLAWS)
    is_lost = jnp.any(jnp.array(interface.dead_ends(after.world.scene)))
    return after.replace(over=after.over | is_lost), _is_right(play), turn.frames.reward.any()


def _is_right(play: Play) -> Bool[Array, ""]:
    """Whether the command is the flawless scripted Setter's, or else the step that the level really needs next."""
    scene, view = play.world.scene, view_of(play.world.scene)
    fits = scene.key_present[None] & (scene.key_colour[None] == scene.sensor_colour[:, None])
    side = jnp.argmax(scene.apple_present & fits.any(axis=1))
    colour = scene.sensor_colour[side]
    needed = trees.select(
        scene.held == NONE,
        Command.of(Intent.PICK_UP, colour),
        Command.of(jnp.where(scene.key_colour[scene.held] == colour, Intent.ENTER_LEFT_BAY + side, Intent.DROP)),
    )
    planned, _ = setter.plan(play.knowledge, view, jnp.float32(0))
    needed = trees.select(
        scene.gate_opening.any(), Command.of(Intent.EAT_APPLE), trees.select(is_upstairs(view), needed, planned)
    )
    return jnp.array(
        [(play.command.intent == one.intent) & (play.command.colour == one.colour) for one in (planned, needed)]
    ).any()
