"""Episodes for the low level alone: random commands from random places, each held a little longer than it takes.

They make up 60% of the low level's steps. Its memory starts anew with each order, so an amount is a count of steps.
Without drills it ignores amounts and second commands. With `--demos`, there are drills only if `demos.rehearsal` is
above 0.
"""

import random
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from hrl_lang import envs, progress, seeds, trees
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance
from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.env import KeyGate, KeyGateState
from hrl_lang.worlds.keygate.levels import NAMES
from hrl_lang.worlds.keygate.players import orders, phrasebook, situations, solver
from hrl_lang.worlds.keygate.players.grammar import TURNS, WALKS, Intent
from hrl_lang.worlds.keygate.players.play import TURN_STEPS, slipped
from hrl_lang.worlds.keygate.players.poses import Poses
from hrl_lang.worlds.keygate.players.solver import Command
from hrl_lang.worlds.keygate.scene import NONE, Scene
from hrl_lang.worlds.keygate.view import view_of

_TURNS, _SLOTS = 10, 256
_SLIP = 0.05  # Per step.
_REWORDED_SHARE, _MOST_WORDS = 0.5, 12
_SCRIPT = Player("scripted")
GOAL = "drills"  # Marks the episodes, which only the low level learns from.
# The steps of a command that names no amount, where another is to follow.
_DEFAULT_STEPS = dict.fromkeys(WALKS, 4) | dict.fromkeys(TURNS, 6) | {Intent.DROP: 1}


def collect(episodes: int, seed: int) -> Iterator[Demonstrations]:
    env, rng = envs.make(envs.TASKS, "objects"), random.Random(seed)
    key = seeds.key(seed, seeds.Stream.EXTRA_DEMONSTRATIONS)
    with progress.bar("drills", episodes, "episode") as bar:
        for first in range(0, episodes, _SLOTS):
            count, (worlds, keys) = min(_SLOTS, episodes - first), _begin(env, key, first)
            starts = jax.device_get(worlds)
            scripts = [_script(trees.index(starts.scene, slot), rng) for slot in range(_SLOTS)]
            commands, is_new, utterances = zip(*scripts, strict=True)
            frames = jax.device_get(_play(env, worlds, np.array(commands, np.int32), np.array(is_new), keys))
            records = [
                Episode(NAMES[task], GOAL, _TURNS * TURN_STEPS - 1, False, _SCRIPT, _SCRIPT, said)
                for task, said in zip(starts.task[:count], utterances, strict=False)
            ]
            yield Demonstrations(records, jax.tree.map(lambda column, n=count: np.concatenate(column[:n]), frames))
            bar.update(count)


def _script(scene: Scene, rng: random.Random) -> tuple[list, list[bool], tuple[Utterance, ...]]:
    """Returns each turn's two commands, whether they are new in that turn, and the utterances."""
    slots = np.flatnonzero(scene.key_present)
    keys = [(layout.COLOURS[scene.key_colour[slot]], layout.SHAPES[scene.key_shape[slot]]) for slot in slots]
    in_sight = scene.sensor_colour if scene.position[2] > 0 else scene.sensor_colour[[int(scene.position[1] < 0)]]
    things = orders.Things(keys, [layout.COLOURS[colour] for colour in in_sight])
    commands: list[list[list[int]]] = []
    is_new: list[bool] = []
    said: list[Utterance] = []
    while (turn := len(commands)) < _TURNS:
        order = orders.draw(things, rng)
        text = phrasebook.reworded(order, rng) if rng.random() < _REWORDED_SHARE else ""
        text = text if 0 < len(text.split()) <= _MOST_WORDS else orders.plain(order, rng)
        if said and text == said[-1].text:
            continue
        said.append(Utterance(turn * TURN_STEPS, round(turn * TURN_STEPS * actions.STEP_SECONDS, 3), "setter", text))
        turns = 1 + sum(map(_usual_steps, order)) // TURN_STEPS + rng.choices([0, 1, 3], [15, 4, 1])[0]
        commands += [_commands(order)] * turns
        is_new += [True] + [False] * (turns - 1)
    return commands[:_TURNS], is_new[:_TURNS], tuple(said)


def _usual_steps(part: orders.Part) -> int:
    if part.amount:
        return part.amount.steps
    is_pursuit = part.intent >= Intent.LOOK_AT
    return 24 if is_pursuit else 12 if part.intent == Intent.TURN_AROUND else _DEFAULT_STEPS.get(part.intent, 4)


def _commands(order: orders.Order) -> list[list[int]]:
    """The fields of two `Command`s. The second of a single command has no intent."""

    def fields(part: orders.Part, default_steps: int) -> list[int]:
        colour = layout.COLOURS.index(part.colour) if part.colour else NONE
        shape = layout.SHAPES.index(part.shape) if part.shape else NONE
        return [part.intent, colour, shape, part.amount.steps if part.amount else default_steps]

    if len(order) == 1:
        return [fields(order[0], 0), [NONE, NONE, NONE, 0]]
    return [fields(order[0], _DEFAULT_STEPS.get(order[0].intent, 0)), fields(order[1], 0)]


@jax.jit
def _begin(env: KeyGate, key: PRNGKeyArray, first: int) -> tuple[KeyGateState, PRNGKeyArray]:
    def begin(number: Array) -> tuple[KeyGateState, PRNGKeyArray]:
        level_key, place_key, play_key = jax.random.split(jax.random.fold_in(key, number), 3)
        return situations.anywhere(env, env.start(level_key), place_key), play_key

    return jax.vmap(begin)(first + jnp.arange(_SLOTS))


@jax.jit
def _play(
    env: KeyGate,
    worlds: KeyGateState,
    commands: Int[Array, "slots turns 2 4"],
    is_new: Bool[Array, "slots turns"],
    keys: PRNGKeyArray,
) -> Poses:
    def step(carry: tuple, now: tuple) -> tuple[tuple, Poses]:
        (world, is_second, taken), (pair, is_new, draws) = carry, now
        is_second, taken = is_second & ~is_new, taken * ~is_new
        counts = jnp.stack([taken, taken * is_second])
        both, (is_done, _) = jax.vmap(solver.act, (None, 0, 0))(view_of(world.scene), Command(*pair.T), counts)
        moves_on = is_done & ~is_second & (pair[1, 0] != NONE)
        meant = jnp.where(is_second | moves_on, both[1], both[0])
        made = jnp.where(draws[0] < _SLIP, slipped(meant, draws[1:]), meant)
        frame = Poses.of(env, world, world.time * actions.STEP_SECONDS, made, jnp.float32(0))
        frame = frame.replace(meant_action=meant.astype(frame.action.dtype))
        return (env.advance(world, made)[0], is_second | moves_on, taken * ~moves_on + 1), frame

    def play(world: KeyGateState, commands: Array, is_new: Array, key: PRNGKeyArray) -> Poses:
        is_new = (is_new[:, None] & (np.arange(TURN_STEPS) == 0)[None]).ravel()
        draws = jax.random.uniform(key, (len(is_new), 1 + len(actions.SPEC.sizes)))
        start = world, jnp.bool(False), jnp.int32(0)
        return jax.lax.scan(step, start, (jnp.repeat(commands, TURN_STEPS, axis=0), is_new, draws))[1]

    return jax.vmap(play)(worlds, commands, is_new, keys)
