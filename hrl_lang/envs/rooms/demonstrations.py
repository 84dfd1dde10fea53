"""Demonstrations of the rooms: scripted ones, and those that the authors of Align-RUDDER released."""

import csv
import itertools
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import files, trees
from hrl_lang.envs.rooms import layout
from hrl_lang.envs.rooms.env import ACTIONS, TIME_LIMIT, Rooms, check_chance
from hrl_lang.envs.rooms.episodes import Steps, play
from hrl_lang.errors import InputError, check_count

_BATCH = 128
_TRIES_PER_SUCCESS = 100


def demonstrate(env: Rooms, key: PRNGKeyArray, count: int, epsilon: float = 0.2) -> Steps:
    """Returns the first `count` successes, [count, 200], of an epsilon-greedy shortest-path script."""
    check_chance("epsilon", epsilon)
    count = check_count("count", count)
    policy, found = _shortest_paths(env), []
    for batch in range(1 + count * _TRIES_PER_SUCCESS // _BATCH):
        episodes = jax.device_get(_follow(env, policy, jax.random.fold_in(key, batch), epsilon))
        found.append(trees.index(episodes, episodes.next_cell[:, -1] == int(env.goal)))
        if sum(len(some.cell) for some in found) >= count:
            return jax.tree.map(lambda *parts: jnp.asarray(np.concatenate(parts)[:count]), *found)
    raise InputError(f"The script reaches the goal less than once in {_TRIES_PER_SUCCESS}; lower epsilon or the slip.")


def _shortest_paths(env: Rooms) -> Int[np.ndarray, " cells"]:
    """Returns each cell's best action. Going back to a first room never helps, so it counts as staying."""
    moves = np.asarray(env.moves)
    moves = np.where(moves == layout.BACK, np.arange(len(moves))[:, None], moves)
    distance = np.where(np.arange(len(moves)) == int(env.goal), 0, np.inf)
    while ((closer := np.minimum(distance, 1 + distance[moves].min(axis=1))) < distance).any():
        distance = closer
    return distance[moves].argmin(axis=1).astype(np.int32)


@jax.jit
def _follow(env: Rooms, policy: Int[Array, " cells"], key: PRNGKeyArray, epsilon: float) -> Steps:
    keys = jax.random.split(key, _BATCH)
    return jax.vmap(lambda key: play(env, key, policy, lambda policy, cell: policy[cell], epsilon)[1])(keys)


def read_demonstrations(env: Rooms, path: str | os.PathLike[str]) -> Steps:
    """Reads successes from a CSV of `episode`, `row`, `column`, `layer` and `action`, a line for each step in order.

    It refuses an episode that misses the goal, or has a step that no action explains. The 200 demonstrations that
    Patil, Hofmarcher et al. released (ml-jku/align-rudder, MIT) pass. They are not shipped.
    """
    with files.reading(path := Path(path)), path.open(newline="", encoding="utf-8-sig") as file:
        episodes = [
            _checked(env, [[int(line[name]) for name in ("row", "column", "layer", "action")] for line in lines], where)
            for episode, lines in itertools.groupby(csv.DictReader(file), lambda line: line["episode"])
            for where in [f"{path}, episode {episode}"]
        ]
    if not episodes:
        raise InputError(f"{path} holds no episode; give at least one.")
    return jax.tree.map(lambda *parts: jnp.asarray(np.stack(parts)), *episodes)


def _checked(env: Rooms, lines: list[list[int]], where: str) -> Steps:
    """Returns the padded episode. Raises unless some action, chosen or slipped, explains each of its steps."""
    table, moves, length = np.array(lines), np.asarray(env.moves), len(lines)
    bounds = [layout.SIDE, layout.SIDE, len(moves) // layout.SIDE**2, ACTIONS]
    if length > TIME_LIMIT or not ((table >= 0) & (table < bounds)).all():
        raise InputError(f"{where} is too long, or has a position or action that these rooms lack; check the task.")
    path = np.full(TIME_LIMIT + 1, int(env.goal), np.int32)
    path[:length] = layout.cell_at(*table[:, :3].T)
    for time, (cell, reached) in enumerate(itertools.pairwise(path[: length + 1])):
        if reached not in moves[cell] and not (layout.BACK in moves[cell] and reached in np.asarray(env.ways_back)):
            raise InputError(f"{where}: no action leads from step {time} to the next or the goal; check the task.")
    times = np.arange(1, TIME_LIMIT + 1)
    reward = (times == length) * np.float32(env.outcome(env.goal, jnp.int32(length)).reward)
    action = np.pad(table[:, 3], (0, TIME_LIMIT - length)).astype(np.int32)
    return Steps(*map(jnp.asarray, (path[:-1], action, reward, path[1:], times == length, times <= length)))
