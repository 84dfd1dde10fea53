"""People's games as demonstrations. The play is theirs, and the sentences are a script's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

import hrl_lang
from experiments.overcooked import sentences
from experiments.overcooked.kitchen import ACTIONS, SOUP_REWARD, Kitchen
from hrl_lang import InputError

_HELD = ("", "onion", "dish", "soup")  # As the file calls them, in the order of the observation.
_COLUMNS = ["layout", "game", "step", "soups"]
_COLUMNS += [f"{name}_{cook}" for cook in (0, 1) for name in ("x", "y", "facing", "holding", "action")]
_CODED = ("action", ACTIONS), ("facing", ACTIONS[:4]), ("holding", _HELD)
_OF_COOKS = ("cell", "facing", "holding", "faced")
_EPISODE_STEPS = 64

Observations = dict[str, Bool[np.ndarray, "steps+1 ..."]]


def demonstrations(path: Path, kitchen: Kitchen) -> Iterator[hrl_lang.Demonstration]:
    """The games of the kitchen's layout, prepared alike for every method: as `brisk` says, and in short episodes."""
    for game in replays(path, kitchen):
        for version, (shown, actions, rewards) in enumerate(brisk(*game)):
            labels = [sentences.label(shown["holding"], shown["faced"], by_name) for by_name in (True, False)]
            for number, first in enumerate(range(0, len(actions), _EPISODE_STEPS)):
                steps = slice(first, first + _EPISODE_STEPS)
                yield hrl_lang.Demonstration(
                    {name: part[first : steps.stop + 1] for name, part in shown.items()},
                    actions[steps],
                    rewards[steps],
                    dict(enumerate(labels[(number + version) % 2][steps])),
                    terminated=False,
                )


def brisk(
    seen: Observations, actions: np.ndarray, rewards: np.ndarray
) -> Iterator[tuple[Observations, np.ndarray, np.ndarray]]:
    """A game without the steps on which both cooks stand still, and the same with the cooks exchanged."""
    kept = np.flatnonzero(np.any(actions != ACTIONS.index("stay"), axis=1))
    frames = np.append(kept, len(actions))
    for cooks in ([0, 1], [1, 0]):
        shown = {name: part[frames][:, cooks] if name in _OF_COOKS else part[frames] for name, part in seen.items()}
        yield shown, actions[kept][:, cooks], rewards[kept]


def replays(path: Path, kitchen: Kitchen) -> Iterator[tuple[Observations, np.ndarray, np.ndarray]]:
    """The observations, actions and rewards of each game, as far as its replay matches its record."""
    try:
        table = pd.read_csv(path, usecols=_COLUMNS, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{path} is not a table of games ({error}).") from error
    if (table := table[table.layout == kitchen.label]).empty:
        raise InputError(f"{path} has no game on {kitchen.label}; choose another --layout.")
    longest = table.groupby("game").size().max()
    for name, rows in table.sort_values("step").groupby("game"):
        cells = rows[["x_0", "y_0", "x_1", "y_1"]].to_numpy(int).reshape(-1, 2, 2)
        actions, facings, held = (_codes(rows, *column) for column in _CODED)
        padded = np.pad(actions, [(0, longest + 1 - len(rows)), (0, 0)])  # One length, to compile once.
        places, seen, rewards = jax.device_get(_replay(kitchen, kitchen.start_at(cells[0], facings[0]), padded))
        matches = np.all(places[: len(rows)] == cells, axis=(1, 2))
        matches &= np.all(seen["holding"][: len(rows)].argmax(-1) == held, axis=1)
        matches &= rewards[: len(rows)] == SOUP_REWARD * rows.soups.to_numpy()
        if (steps := int(np.argmin([*matches, False]))) < len(rows) / 2:
            raise InputError(f"{path}: game {name} does not replay in {kitchen.label}, from its step {steps} on.")
        yield {key: part[: steps + 1] for key, part in seen.items()}, actions[:steps], rewards[:steps]


def _codes(rows: pd.DataFrame, column: str, names: tuple[str, ...]) -> Int[np.ndarray, "steps 2"]:
    given = rows[[f"{column}_0", f"{column}_1"]].to_numpy(str)
    if unknown := set(given.ravel().tolist()) - set(names):
        raise InputError(f"The games have the {column} {min(unknown)!r}; the known ones are {', '.join(names)}.")
    return np.argmax(given[..., None] == np.array(names), axis=-1).astype(np.int32)


@jax.jit
def _replay(kitchen: Kitchen, state: Any, actions: jax.Array) -> tuple:
    """The cooks' cells and the observation before each step, and its reward."""

    def step(state: Any, action: jax.Array) -> tuple[Any, tuple]:
        after, outcome = kitchen.advance(state, action)
        return after, (state.agent_pos, kitchen.observe(state), outcome.reward)

    return jax.lax.scan(step, state, actions)[1]
