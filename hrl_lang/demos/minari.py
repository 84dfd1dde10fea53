"""Demonstration sets to and from Minari. Needs the `minari` extra.

Sentences are stored in `infos["sentence"]`: what the Setter says at each step, or "". An exported set also stores
its exact records under `infos["hrl_lang"]`, so that importing it loses nothing.
"""

import contextlib
import itertools
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jaxtyping import PyTree

from align.plumbing.extras import needs_extra
from align.plumbing.minari import Source, observation_at, stored_episodes
from hrl_lang import files, progress, trees
from hrl_lang.demos import copies, importing, store
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player
from hrl_lang.demos.frames import Frames, Observations, from_columns
from hrl_lang.envs import observations, success
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError

with needs_extra("minari"):
    import minari
    from gymnasium import spaces
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.dataset.minari_storage import is_image_space
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    from hrl_lang.demos import spaces as own_spaces
    from hrl_lang.envs.adapters import spaces as adapted

_SENTENCE, _EXACT = "sentence", "hrl_lang"
_CHUNK = 64


def export(folder: Path, dataset_id: str, drawer: Environment, world: World | None = None) -> int:
    """Writes a local Minari data set, and gives its number of episodes.

    `drawer` renders compact frames. `world` gives the environment's spaces, in place of those stored in the set.
    """
    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(f"{dataset_id!r} is not a Minari id; write it like name-v0 or group/name-v0.") from None
    if get_dataset_path(dataset_id).exists():
        raise InputError(f"Minari already has {dataset_id}; choose another id, or `minari delete` it.")
    demos = store.load(folder)
    if not all(episode.steps for episode in demos.episodes):
        raise InputError(f"{folder} has an episode without a step, which Minari cannot hold.")
    with files.reading(folder / store.HEADER):
        noted = own_spaces.of(world.make()) if world else store.shared_notes(folder).get(store.SPACES, "")
        observed, taken = own_spaces.parse(noted) if noted else (None, _action_space(demos, drawer))
    if world:
        demos.fitted(world)  # Refuses another environment.
    elif not noted and isinstance(demos.frames, Observations):
        progress.note(
            f"{folder} does not record its spaces, so they are inferred; add --env to use the environment's own."
        )
    has_texts = all(episode.missions for episode in demos.episodes)

    def buffers() -> Iterator[EpisodeBuffer]:
        for episode, (start, end) in zip(demos.episodes, itertools.pairwise(demos.starts), strict=True):
            frames = trees.index(demos.frames, slice(start, end))
            seen = _observations(frames, drawer)
            if observed is not None:
                seen = own_spaces.own_observations(observed, seen, _texts(episode) if has_texts else [])
            actions = own_spaces.own_actions(taken, np.asarray(frames.action[:-1]), episode.native_actions or not noted)
            yield _buffer(Demonstrations([episode], frames), _renamed(seen), actions, noted)

    if any(episode.people for episode in demos.episodes):
        copies.note(folder, get_dataset_path(dataset_id))
    observation_space = _observation_space(observed, next(buffers()).observations)
    with _staged(dataset_id, buffers(), observation_space, taken, demos.episodes) as staged:
        if (namespace := parse_dataset_id(dataset_id)[0]) and namespace not in list_local_namespaces():
            create_namespace(namespace)
        staged.rename(get_dataset_path(dataset_id))
    return len(demos.episodes)


def import_(dataset: Source, folder: Path, player: Player | None) -> None:
    """Writes a new demonstration set. `player` is needed unless the data set came from `export`."""
    notes = {"minari": Path(str(dataset)).name}
    for source, stored in itertools.islice(stored_episodes(dataset), 1):
        exact = _exact(stored)
        if noted := _text(exact.get(store.SPACES, [""])[0]) if exact else own_spaces.describe(source):
            notes[store.SPACES] = noted

    def singles() -> Iterator[Demonstrations]:
        is_noted = False
        for number, (source, stored) in enumerate(stored_episodes(dataset)):
            single = _restore(stored) if _exact(stored) else _convert(stored, source, player, number)
            if single.episodes[0].people and not is_noted:
                copies.note(folder)
                is_noted = True
            yield single

    store.save(folder, importing.in_shards(singles()), notes)


def exported(path: Path) -> Iterator[Demonstrations]:
    """Yields each episode of the data set in the folder `path`, if `export` wrote it."""
    return map(_restore, itertools.takewhile(_exact, (stored for _, stored in stored_episodes(path))))


def remove(path: Path, is_unwanted: Callable[[Demonstrations], bool]) -> None:
    """Replaces an exported data set with one that lacks those episodes. If none is left, it deletes it."""
    if not (kept := {at: one.episodes[0] for at, one in enumerate(exported(path)) if not is_unwanted(one)}):
        shutil.rmtree(path)
        return
    dataset = next(stored_episodes(path))[0]
    buffers = (
        _buffer(_restore(stored), stored.observations, stored.actions, _text(_exact(stored).get(store.SPACES, [""])[0]))
        for stored in dataset.iterate_episodes(list(kept))
    )
    spaces_of = dataset.observation_space, dataset.action_space
    with _staged(dataset.id, buffers, *spaces_of, kept.values(), within=path.parent) as staged:
        path.rename(staged.with_name("former"))
        staged.rename(path)


@contextlib.contextmanager
def _staged(
    dataset_id: str,
    buffers: Iterable[EpisodeBuffer],
    observation_space: spaces.Space,
    action_space: spaces.Space,
    episodes: Iterable[Episode],
    within: Path | None = None,
) -> Iterator[Path]:
    """Writes the data set to a temporary store, by default inside Minari's own, and yields its folder."""
    # Minari does not list hidden folders, and takes its store only from this variable.
    with tempfile.TemporaryDirectory(prefix=".", dir=within or get_dataset_path()) as scratch:
        # Minari warns that the author and the link are missing.
        with (
            mock.patch.dict(os.environ, MINARI_DATASETS_PATH=scratch),
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            minari.create_dataset_from_buffers(
                dataset_id,
                buffers,
                action_space=action_space,
                observation_space=observation_space,
                algorithm_name=", ".join(sorted({episode.solver.kind for episode in episodes})),
                jpeg_encoding=False,
            )
        yield Path(scratch, dataset_id)


def _buffer(single: Demonstrations, seen: PyTree, actions: np.ndarray, noted: str) -> EpisodeBuffer:
    (episode,), frames = single.episodes, single.frames
    sentences = [""] * (episode.steps + 1)
    for step, text in episode.transcript:
        sentences[step] = text.replace("\0", "")  # HDF5 cannot hold it.
    # Minari's infos have a value for each observation.
    records = {"episode": store.episodes_to_json([episode]), store.SPACES: noted}
    exact = {name: [text, *[""] * episode.steps] for name, text in records.items()}
    ended = episode.success if episode.terminated is None else episode.terminated
    last = np.arange(episode.steps) == episode.steps - 1
    return EpisodeBuffer(
        observations=seen,
        actions=actions,
        rewards=frames.reward[:-1].tolist(),
        terminations=(last & ended).tolist(),
        truncations=(last & (not ended)).tolist(),
        infos={_SENTENCE: sentences, _EXACT: exact | {"frames": _renamed(frames.columns())}},
    )


def _renamed(values: PyTree) -> PyTree:
    """Replaces "/" in names, which HDF5 would read as a folder."""
    if isinstance(values, dict):
        return {name.replace("/", "|"): _renamed(part) for name, part in values.items()}
    return tuple(map(_renamed, values)) if isinstance(values, tuple) else values


def _texts(episode: Episode) -> list[str]:
    frames, texts = zip(*episode.missions, strict=True)
    return np.repeat(texts, np.diff([*frames, episode.steps + 1])).tolist()


_observe = jax.jit(jax.vmap(lambda frame, env: frame.observe(env), (0, None)))


def _observations(frames: Frames, env: Environment) -> PyTree:
    if isinstance(frames, Observations):
        return frames.observation
    count = len(frames.reward)
    chunks = (np.minimum(np.arange(first, first + _CHUNK), count - 1) for first in range(0, count, _CHUNK))
    parts = [_observe(trees.index(frames, rows), env) for rows in chunks]
    return jax.tree.map(lambda *columns: np.concatenate(columns)[:count], *parts)


def _observation_space(own: Any, column: PyTree) -> spaces.Space:
    """Returns the space `own`. Parts that it lacks, or that stay hashed, get the bounds of their dtype."""
    if isinstance(column, dict):
        parts = _renamed(dict(own or {}))
        return spaces.Dict([(name, _observation_space(parts.get(name), part)) for name, part in column.items()])
    if isinstance(column, tuple):
        return spaces.Tuple(map(_observation_space, own, column))
    if own is not None and isinstance(own, spaces.Text) == isinstance(column, list):
        return own
    if column.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, column.shape[1:], column.dtype)
    low, high = (0, 1) if column.dtype == bool else (np.iinfo(column.dtype).min, np.iinfo(column.dtype).max)
    return spaces.Box(low, high, column.shape[1:], column.dtype)


def _action_space(demos: Demonstrations, drawer: Environment) -> spaces.Space:
    """Infers the action space of a set that does not store one."""
    if not isinstance(demos.frames, Observations):
        return own_spaces.parse(own_spaces.of(drawer))[1]
    if (action := np.asarray(demos.frames.action)).dtype.kind == "f":
        return _observation_space(None, action)
    counts, start = np.ptp(action, axis=0) + 1, action.min(0)  # The placeholder actions put 0 in the range.
    if action.shape[1] == 1:
        return spaces.Discrete(int(counts[0]), start=int(start[0]))
    return spaces.MultiDiscrete(counts, np.int32, start=start)


def _exact(stored: minari.EpisodeData) -> dict[str, Any]:
    return (stored.infos or {}).get(_EXACT, {})


def _restore(stored: minari.EpisodeData) -> Demonstrations:
    episodes = store.episodes_from_json(_text(_exact(stored)["episode"][0]))
    columns = {name.replace("|", "/"): column for name, column in _exact(stored)["frames"].items()}
    return Demonstrations(episodes, from_columns(columns, episodes[0].steps + 1))


def _convert(
    stored: minari.EpisodeData, dataset: minari.MinariDataset, player: Player | None, number: int
) -> Demonstrations:
    infos = stored.infos or {}
    if player is None:
        raise InputError(f"Say who played the data set, with --played_by={'|'.join(importing.PLAYERS)}.")
    steps = range(len(stored) + 1)
    flags = success.in_info(infos)
    seen = [own_spaces.to_store(dataset.observation_space, observation_at(stored.observations, t)) for t in steps]
    episode = importing.Demonstration(
        seen,
        [adapted.from_action(dataset.action_space, action) for action in stored.actions],
        stored.rewards,
        dict(_sentences(infos.get(_SENTENCE, [])[: len(stored)])),
        bool(stored.terminations[-1]),
        None if flags is None else np.ravel(flags)[-len(stored) :],  # The first may be that of the reset.
    )
    lossy = _pictures(dataset.observation_space) if getattr(dataset.storage, "jpeg_encoding", False) else ()
    task = dataset.env_spec.id if dataset.env_spec else ""
    return importing.convert(episode, number, player, task=task, lossy=lossy)


def _pictures(space: spaces.Space) -> tuple[str, ...]:
    """Returns the parts that Minari would store as JPEG."""
    return tuple(name for name, part in observations.named(_nested(space)).items() if is_image_space(part))


def _nested(space: Any) -> PyTree:
    return jax.tree.map(_nested, space.spaces) if isinstance(space, spaces.Dict | spaces.Tuple) else space


def _sentences(column: Any) -> Iterator[tuple[int, str]]:
    """Yields each new sentence with its step. A text that repeats the previous step's is not a new sentence."""
    texts = [_text(value) for value in column]
    yield from (
        (step, text) for step, (was, text) in enumerate(itertools.pairwise(["", *texts])) if text and text != was
    )


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
