"""Demonstration sets to and from Minari. Needs the `minari` extra.

Sentences travel in `infos["sentence"]`: at each step, what the Setter says then, or "". An exported set also carries
its exact records under `infos["hrl_lang"]`, so that it comes back as it left.
"""

import contextlib
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jaxtyping import PyTree

from align.plumbing.extras import needs_extra
from align.plumbing.minari import Source, observation_at, stored_episodes
from hrl_lang import trees
from hrl_lang.demos import importing, store
from hrl_lang.demos.frames import Frames, Observations, from_columns
from hrl_lang.demos.store import Demonstrations, Episode, Player
from hrl_lang.envs.protocol import ActionSpec, Environment
from hrl_lang.errors import InputError

with needs_extra("minari"):
    import minari
    from gymnasium import spaces
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    from hrl_lang.envs.adapters import spaces as adapted

_SENTENCE, _EXACT = "sentence", "hrl_lang"
_CHUNK = 64


def export(folder: Path, dataset_id: str, env: Environment) -> int:
    """Writes a local Minari data set, and gives its number of episodes. `env` draws those of compact frames."""
    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(f"{dataset_id!r} is not a Minari id; write it like name-v0 or group/name-v0.") from None
    if get_dataset_path(dataset_id).exists():
        raise InputError(f"Minari already has {dataset_id}; choose another id, or `minari delete` it.")
    demos = store.load(folder)
    if not all(episode.steps for episode in demos.episodes):
        raise InputError(f"{folder} has an episode without a step, which Minari cannot hold.")
    buffers = (
        _buffer(episode, trees.index(demos.frames, slice(start, end)), env)
        for episode, (start, end) in zip(demos.episodes, itertools.pairwise(demos.starts), strict=True)
    )
    first = next(buffers)
    # The warnings are of an author and a link that we lack.
    with _staged(dataset_id), warnings.catch_warnings(action="ignore", category=UserWarning):
        minari.create_dataset_from_buffers(
            dataset_id,
            itertools.chain([first], buffers),
            action_space=_action_space(demos.frames, env),
            observation_space=_box(first.observations),
            algorithm_name=", ".join(sorted({episode.solver.kind for episode in demos.episodes})),
            jpeg_encoding=False,
        )
    return len(demos.episodes)


def import_(dataset: Source, folder: Path, played_by: str | None) -> None:
    """Writes a new demonstration set. `played_by` is needed unless the data set came from `export`."""
    singles = (
        _restore(stored, source, played_by, number) for number, (source, stored) in enumerate(stored_episodes(dataset))
    )
    store.save(folder, importing.in_shards(singles), {"minari": Path(str(dataset)).name})


@contextlib.contextmanager
def _staged(dataset_id: str) -> Iterator[None]:
    """Has Minari write into a scratch store, and moves the data set into the real one once it is whole."""
    target, namespace = get_dataset_path(dataset_id), parse_dataset_id(dataset_id)[0]
    # Minari does not list hidden folders, and takes its store only from this variable.
    with tempfile.TemporaryDirectory(prefix=".", dir=get_dataset_path()) as scratch:
        with mock.patch.dict(os.environ, MINARI_DATASETS_PATH=scratch):
            yield
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
        Path(scratch, dataset_id).rename(target)


def _buffer(episode: Episode, frames: Frames, env: Environment) -> EpisodeBuffer:
    sentences = [""] * (episode.steps + 1)
    for step, text in episode.transcript:
        sentences[step] = text.replace("\0", "")  # HDF5 cannot hold it.
    # Minari's infos have a value for each observation, and HDF5 would read "/" in a name as a folder.
    record = [store.episodes_to_json([episode]), *[""] * episode.steps]
    columns = {name.replace("/", "|"): np.asarray(column) for name, column in frames.columns().items()}
    ended = episode.success if episode.terminated is None else episode.terminated
    last = np.arange(episode.steps) == episode.steps - 1
    return EpisodeBuffer(
        observations=_renamed(_observations(frames, env)),
        actions=np.asarray(frames.action[:-1], np.float32 if frames.action.dtype.kind == "f" else np.int32),
        rewards=frames.reward[:-1].tolist(),
        terminations=(last & ended).tolist(),
        truncations=(last & (not ended)).tolist(),
        infos={_SENTENCE: sentences, _EXACT: {"episode": record, "frames": columns}},
    )


def _renamed(observation: PyTree) -> PyTree:
    return {k.replace("/", "|"): v for k, v in observation.items()} if isinstance(observation, dict) else observation


_observe = jax.jit(jax.vmap(lambda frame, env: frame.observe(env), (0, None)))


def _observations(frames: Frames, env: Environment) -> PyTree:
    if isinstance(frames, Observations):
        return frames.observation
    count = len(frames.reward)
    chunks = (np.minimum(np.arange(first, first + _CHUNK), count - 1) for first in range(0, count, _CHUNK))
    parts = [_observe(trees.index(frames, rows), env) for rows in chunks]
    return jax.tree.map(lambda *columns: np.concatenate(columns)[:count], *parts)


def _box(column: PyTree) -> spaces.Space:
    if isinstance(column, dict):
        return spaces.Dict({name: _box(part) for name, part in column.items()})
    if column.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, column.shape[1:], column.dtype)
    low, high = (0, 1) if column.dtype == bool else (np.iinfo(column.dtype).min, np.iinfo(column.dtype).max)
    return spaces.Box(low, high, column.shape[1:], column.dtype)


def _action_space(frames: Frames, env: Environment) -> spaces.Space:
    if not isinstance(frames, Observations) and isinstance(env.action_spec, ActionSpec):
        return spaces.MultiDiscrete(list(env.action_spec.sizes), np.int32)
    # A set does not know its environment's bounds.
    action = np.asarray(frames.action)
    if action.dtype.kind == "f":
        return _box(action)
    return spaces.MultiDiscrete(np.ptp(action, axis=0) + 1, np.int32, start=action.min(0))


def _restore(
    stored: minari.EpisodeData, dataset: minari.MinariDataset, played_by: str | None, number: int
) -> Demonstrations:
    infos = stored.infos or {}
    if exact := infos.get(_EXACT):
        episodes = store.episodes_from_json(_text(exact["episode"][0]))
        columns = {name.replace("|", "/"): column for name, column in exact["frames"].items()}
        return Demonstrations(episodes, from_columns(columns, episodes[0].steps + 1))
    if played_by is None:
        raise InputError(f"Say who played the data set, with --played_by={'|'.join(importing.PLAYERS)}.")
    steps = range(len(stored) + 1)
    seen = [adapted.from_observation(dataset.observation_space, observation_at(stored.observations, t)) for t in steps]
    episode = importing.Demonstration(
        seen,
        [adapted.from_action(dataset.action_space, action) for action in stored.actions],
        stored.rewards,
        dict(_sentences(infos.get(_SENTENCE, [])[: len(stored)])),
        bool(stored.terminations[-1]),
    )
    return importing.convert(episode, number, Player(played_by))


def _sentences(column: Any) -> Iterator[tuple[int, str]]:
    """A text that only repeats the step before is the same sentence, still standing."""
    texts = [_text(value) for value in column]
    yield from (
        (step, text) for step, (was, text) in enumerate(itertools.pairwise(["", *texts])) if text and text != was
    )


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
