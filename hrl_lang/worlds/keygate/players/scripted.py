"""Runs the scripted players on the device, and puts their commands into words on the host."""

import functools
import random
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import envs, progress, seeds, trees
from hrl_lang.demos import curation
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance
from hrl_lang.errors import InputError, check_count
from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.env import KeyGate
from hrl_lang.worlds.keygate.levels import CHAIN, NAMES
from hrl_lang.worlds.keygate.players import grammar
from hrl_lang.worlds.keygate.players import play as playing
from hrl_lang.worlds.keygate.players.play import Flaws, Play, Turn
from hrl_lang.worlds.keygate.scene import NONE

ON_TASK_SHARE = 0.5
_SHARD_EPISODES, _SLOTS, _TURNS_PER_CALL = 4096, 256, 8
_SCRIPT = Player("scripted")


class _Slots(struct.PyTreeNode):
    """Episodes that play side by side. When one ends, its slot takes the next number."""

    plays: Play
    episode: Int[Array, " slots"]
    next_episode: Int[Array, ""]


class _Log(struct.PyTreeNode):
    turn: Turn
    episode: Int[Array, "..."]
    task: Int[Array, "..."]
    on_task: Array
    step: Int[Array, "..."]


def collect(
    episodes: int,
    seed: int,
    on_task_share: float = ON_TASK_SHARE,
    flaws: Flaws | None = None,
    env: KeyGate | None = None,
) -> Iterator[Demonstrations]:
    """Plays `episodes` levels, by default of all four tasks, in shards. Those not on task are errands."""
    episodes = check_count("episodes", episodes)
    if not 0 <= on_task_share <= 1:
        raise InputError(f"The on-task share must be from 0 to 1, not {on_task_share}.")
    seed = seeds.check(seed)
    return _shards(env or envs.make(envs.TASKS, "objects"), episodes, seed, float(on_task_share), flaws or Flaws())


def solved_chains(episodes: int, seed: int, stages: int) -> Demonstrations:
    """The first `episodes` successes of the same flawed players in `KeyChain`."""
    # They win well over half of their episodes.
    played = collect(2 * episodes + 32, seed, on_task_share=1, env=envs.make(CHAIN, "objects", stages=stages))
    demos = Demonstrations.join(played)
    return curation.select(demos, [number for number, one in enumerate(demos.episodes) if one.success][:episodes])


def _shards(env: KeyGate, episodes: int, seed: int, on_task_share: float, flaws: Flaws) -> Iterator[Demonstrations]:
    key, wording = seeds.key(seed, seeds.Stream.DEMONSTRATIONS), random.Random(seed)
    with progress.bar("demonstrations", episodes, "episode") as bar:
        for first in range(0, episodes, _SHARD_EPISODES):
            end = min(first + _SHARD_EPISODES, episodes)
            slots, logs = _vacant_slots(env, first), []
            while slots.next_episode < end or np.any(
                (np.asarray(slots.episode) < end) & ~np.asarray(slots.plays.closed)
            ):
                slots, log = _play(env, slots, key, on_task_share, flaws)
                logs.append(jax.device_get(log))
                bar.update(max(0, min(int(slots.next_episode) - _SLOTS, end) - bar.n))
            yield _assemble(jax.tree.map(lambda *parts: np.concatenate(parts), *logs), end, wording)
            bar.update(end - bar.n)


def _vacant_slots(env: KeyGate, first_episode: int) -> _Slots:
    shapes = jax.eval_shape(lambda: playing.begin(env, jax.random.key(0), 1.0, Flaws()))
    plays = jax.tree.map(lambda leaf: jnp.zeros((_SLOTS, *leaf.shape), leaf.dtype), shapes)
    return _Slots(plays.replace(closed=jnp.ones(_SLOTS, bool)), jnp.zeros(_SLOTS, jnp.int32), jnp.int32(first_episode))


@functools.partial(jax.jit, static_argnames="flaws")
def _play(env: KeyGate, slots: _Slots, key: PRNGKeyArray, on_task_share: float, flaws: Flaws) -> tuple[_Slots, _Log]:
    def turn(slots: _Slots, _: None) -> tuple[_Slots, _Log]:
        vacant = slots.plays.closed
        episode = jnp.where(vacant, slots.next_episode + jnp.cumsum(vacant) - 1, slots.episode)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, episode)
        fresh = jax.vmap(lambda key: playing.begin(env, key, on_task_share, flaws))(keys)
        plays = trees.select(vacant, fresh, slots.plays)
        after, record = jax.vmap(lambda play: playing.take_turn(env, play, flaws))(plays)
        log = _Log(record, episode, plays.world.task, plays.on_task, plays.world.time)
        return _Slots(after, episode, slots.next_episode + vacant.sum()), log

    return jax.lax.scan(turn, slots, length=_TURNS_PER_CALL)


def _assemble(log: _Log, end: int, wording: random.Random) -> Demonstrations:
    """Sorts a [turns, slots] log into whole episodes, up to number `end`."""
    turns, slots = np.nonzero(log.episode < end)
    order = np.argsort(log.episode[turns, slots], kind="stable")
    log = trees.index(log, (turns[order], slots[order]))
    firsts = np.flatnonzero(log.step == 0).tolist()
    commands = np.column_stack(jax.tree.leaves(log.turn.command)).tolist()
    steps, spoke = log.step.tolist(), log.turn.spoke.tolist()

    def utter(row: int) -> Utterance:
        intent, colour, shape, _ = commands[row]
        names = (None if colour == NONE else layout.COLOURS[colour], None if shape == NONE else layout.SHAPES[shape])
        text = grammar.phrase(grammar.Intent(intent), *names, wording)
        return Utterance(steps[row], round(steps[row] * actions.STEP_SECONDS, 3), "setter", text)

    episodes = [
        Episode(
            task=NAMES[log.task[first]],
            goal="apple" if log.on_task[first] else "errands",
            steps=int(log.turn.recorded[first:last].sum()) - 1,
            success=bool(log.turn.frames.reward[first:last].any()),
            setter=_SCRIPT,
            solver=_SCRIPT,
            utterances=tuple(utter(row) for row in range(first, last) if spoke[row]),
        )
        for first, last in zip(firsts, [*firsts[1:], len(steps)], strict=True)
    ]
    return Demonstrations(episodes, trees.index(log.turn.frames, log.turn.recorded))
