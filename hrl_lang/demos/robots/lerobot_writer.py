"""Writes a LeRobot set of version 3 with sub-task labels. Needs the `robots` extra.

LeRobot keeps sub-tasks in the column `language_persistent`, where every frame lists all those of its episode.
"""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hrl_lang import files
from hrl_lang.demos.frames import Observations
from hrl_lang.demos.robots.lerobot import INFO, OBSERVATION, PICTURES, LeRobot, episodes_in, pa, pq
from hrl_lang.demos.sources import Numbered, Source
from hrl_lang.envs import observations
from hrl_lang.errors import InputError

_PERSISTENT, _EVENTS, _PROGRESS = "language_persistent", "language_events", "progress"
_FEATURES = {
    **{name: {"dtype": "language", "shape": [1], "names": None} for name in (_PERSISTENT, _EVENTS)},
    _PROGRESS: {"dtype": "float32", "shape": [1], "names": None},
}
_TEXTS = dict.fromkeys(["role", "content", "style"], pa.string())
_CALLS = {"camera": pa.string(), "tool_calls": pa.list_(pa.string())}
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_FIRST, _FPS = _FILE.format(chunk_index=0, file_index=0), 30  # Only LeRobot's files state a frame rate.


@contextlib.contextmanager
def writing(folder: Path, source: Source) -> Iterator[Callable[[Numbered, np.ndarray, np.ndarray], object]]:
    """Yields a function that adds a labelled episode. The folder appears only once it is complete.

    A LeRobot set of version 3 is copied whole, and any other source is converted to one.
    """
    files.make_folder(folder.parent)
    with tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".", folder.parent) as scratch:
        staged, reader = Path(scratch, "set"), source.reader
        maker = _Copy(staged, reader) if isinstance(reader, LeRobot) and reader.is_current else _New(staged, source)
        writers: dict[Path, Any] = {}

        def add(one: Numbered, sentences: np.ndarray, shares: np.ndarray) -> None:
            if not len(shares):
                return
            path, rows = maker.rows(one)
            rows = _labelled(rows, sentences, shares)
            if path not in writers:
                close()
                path.parent.mkdir(parents=True, exist_ok=True)
                writers[path] = pq.ParquetWriter(path, rows.schema)
            writers[path].write_table(rows)

        def close() -> None:
            while writers:
                writers.popitem()[1].close()

        try:
            yield add
        finally:
            close()
        info = maker.finish()
        (staged / INFO).write_text(json.dumps(info | {"features": info["features"] | _FEATURES}, indent=4))
        staged.rename(folder)


def _labelled(rows: Any, sentences: np.ndarray, shares: np.ndarray) -> Any:
    """Adds sub-task labels and progress. Earlier sub-tasks are replaced, and language of other styles is kept."""
    starts, times = np.flatnonzero(sentences != np.append("", sentences[:-1])), rows["timestamp"].to_pylist()
    said = rows[_PERSISTENT][0].as_py() or [] if _PERSISTENT in rows.column_names else []
    said = [row for row in said if row["style"] != "subtask"]
    said += [
        {"role": "assistant", "content": sentences[at], "style": "subtask", "timestamp": times[at]} for at in starts
    ]
    kind = pa.list_(pa.struct(_TEXTS | {"timestamp": pa.float32()} | _CALLS))
    added = {
        _PERSISTENT: pa.repeat(pa.scalar(sorted(said, key=lambda row: row["timestamp"]), kind), len(rows)),
        _PROGRESS: pa.array(shares, pa.float32()),
    }
    if _EVENTS not in rows.column_names:
        added[_EVENTS] = pa.repeat(pa.scalar([], pa.list_(pa.struct(_TEXTS | _CALLS))), len(rows))
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | added)


class _Copy:
    def __init__(self, folder: Path, reader: LeRobot) -> None:
        data = reader.data_files
        shutil.copytree(
            reader.path,
            folder,
            ignore=lambda place, names: [name for name in names if name[0] == "." or Path(place, name) in data],
            copy_function=shutil.copyfile,
        )
        for path in [folder, *filter(Path.is_dir, folder.rglob("*"))]:
            path.chmod(path.stat().st_mode | 0o200)  # The original may be read-only.
        self._info = reader.info
        self._episodes = ((folder / path.relative_to(reader.path), rows) for path in data for rows in episodes_in(path))

    def rows(self, _: Numbered) -> tuple[Path, Any]:
        return next(self._episodes)

    def finish(self) -> dict[str, Any]:
        return self._info


class _New:
    def __init__(self, folder: Path, source: Source) -> None:
        info = source.reader.info if isinstance(source.reader, LeRobot) else {"features": {}}
        if any(feature["dtype"] in PICTURES for feature in info["features"].values()):
            raise InputError(f"{source.path} has pictures, which only version 3 keeps; have LeRobot convert it first.")
        self._folder, self._original, self._fps = folder, info, info.get("fps", _FPS)
        self._tasks, self._episodes, self._features = dict[str, int](), list[dict[str, Any]](), dict[str, Any]()
        self._moments = dict[str, list[np.ndarray]]()  # Per episode: minimum, maximum, sum and sum of squares.

    def rows(self, one: Numbered) -> tuple[Path, Any]:
        (episode,), frames, task = one.single.episodes, one.single.frames, one.task or "do the task"
        assert isinstance(frames, Observations)
        first, steps = self._episodes[-1]["dataset_to_index"] if self._episodes else 0, np.arange(episode.steps)
        parts = {
            name or "state": part for name, part in observations.named(frames.observation).items() if part.ndim < 4
        }
        columns = {OBSERVATION + name.replace("/", "."): part[:-1] for name, part in parts.items()}
        columns |= {"action": frames.action[:-1], "next.reward": frames.reward[:-1]}
        columns |= {
            "next.success": episode.success & (steps + 1 >= (episode.success_step or episode.steps)),
            "timestamp": np.float32(steps / self._fps),
            "frame_index": steps,
            "episode_index": np.full_like(steps, len(self._episodes)),
            "index": first + steps,
            "task_index": np.full_like(steps, self._tasks.setdefault(task, len(self._tasks))),
        }
        place = {f"{kind}/{index}_index": 0 for kind in ("data", "meta/episodes") for index in ("chunk", "file")}
        span = {"length": episode.steps, "dataset_from_index": first, "dataset_to_index": first + episode.steps}
        self._episodes.append({"episode_index": len(self._episodes), "tasks": [task], **span, **place})
        table = {name: self._column(name, np.reshape(column, (episode.steps, -1))) for name, column in columns.items()}
        return self._folder / f"data/{_FIRST}.parquet", pa.table(table)

    def finish(self) -> dict[str, Any]:
        (path := self._folder / f"meta/episodes/{_FIRST}.parquet").parent.mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(self._episodes), path)
        tasks = pd.DataFrame({"task_index": list(self._tasks.values())}, pd.Index(list(self._tasks), name="task"))
        tasks.to_parquet(self._folder / "meta/tasks.parquet")
        count, statistics = self._episodes[-1]["dataset_to_index"], {}
        for name, moments in self._moments.items():
            least, most, sums, squares = np.swapaxes(moments, 0, 1)
            mean = sums.sum(axis=0) / count
            spread = np.sqrt(np.maximum(squares.sum(axis=0) / count - mean**2, 0))
            own = {"min": least.min(axis=0), "max": most.max(axis=0), "mean": mean, "std": spread}
            statistics[name] = {kind: values.tolist() for kind, values in own.items()} | {"count": [count]}
        (self._folder / "meta/stats.json").write_text(json.dumps(statistics))
        return {
            "codebase_version": "v3.0",
            "robot_type": self._original.get("robot_type"),
            "total_episodes": len(self._episodes),
            "total_frames": count,
            "total_tasks": len(self._tasks),
            "chunks_size": 1000,
            "fps": self._fps,
            "splits": {"train": f"0:{len(self._episodes)}"},
            "data_path": f"data/{_FILE}.parquet",
            "video_path": None,
            "features": self._features,
        }

    def _column(self, name: str, table: np.ndarray) -> Any:
        names, values = self._original["features"].get(name, {}).get("names"), table.astype(float)
        self._features[name] = {"dtype": table.dtype.name, "shape": [table.shape[1]], "names": names}
        moments = [values.min(axis=0), values.max(axis=0), values.sum(axis=0), np.square(values).sum(axis=0)]
        self._moments.setdefault(name, []).append(np.array(moments))
        return table[:, 0] if table.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(table.ravel(), table.shape[1])
