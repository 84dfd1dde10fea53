"""Reads LeRobot data sets, of versions 2 and 3. Needs the `robots` extra."""

import functools
import io
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from align.plumbing.extras import needs_extra
from hrl_lang.config import validated
from hrl_lang.demos.robots.reader import Reader, Trajectory
from hrl_lang.errors import InputError
from hrl_lang.files import reading

with needs_extra("robots"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

INFO, OBSERVATION = "meta/info.json", "observation."
PICTURES = "image", "video"
_ROWS_AT_ONCE = 4096


class _Feature(BaseModel, extra="allow"):
    dtype: Annotated[str, Field(pattern=r"^(image|video|audio|string|language|bool|(u?int|float)\d+)$")]
    shape: list[int]


class _Info(BaseModel, extra="allow"):
    codebase_version: str
    features: dict[str, _Feature]
    total_frames: int = 0
    chunks_size: int = 1000


class LeRobot(Reader):
    format = "lerobot"

    @functools.cached_property
    def info(self) -> dict[str, Any]:
        with reading(self.path / INFO):
            stored = json.loads((self.path / INFO).read_bytes())
            try:
                info = validated(_Info, stored).model_dump(exclude_unset=True)
            except InputError as error:
                raise ValueError(error) from None
            if info["codebase_version"][:2] not in ("v2", "v3"):
                raise InputError(f"{self.path} is of LeRobot's version {info['codebase_version']}; give v2 or v3.")
            if "action" not in info["features"]:
                raise InputError(f"{self.path / INFO} lists no feature named 'action'; give a set that has one.")
            return info

    @property
    def is_current(self) -> bool:
        return bool(self.info["codebase_version"].startswith("v3"))

    @property
    def data_files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("data/*/*.parquet") if not path.name.startswith("."))

    @property
    def entry_names(self) -> dict[str, list[str]]:
        """The robot's state comes first, as LeRobot's policies have it."""
        vectors = {name: one for name, one in self._observed.items() if one["dtype"] not in PICTURES}
        return {name: _names(vectors[name]) for name in sorted(vectors, key=lambda name: name != "state")}

    @property
    def lossy(self) -> tuple[str, ...]:
        return tuple(name for name, one in self._observed.items() if one["dtype"] == "video")

    def trajectories(self, with_parts: bool = True) -> Iterator[Trajectory]:
        if not self._observed:
            raise InputError(f"{self.path} has no observations of the state; give a set with 'observation.state'.")
        observed = self._observed if with_parts else {}
        wanted = ["episode_index", "frame_index", "task_index", "action", "next.reward", "next.success"]
        wanted += [OBSERVATION + name for name, one in observed.items() if one["dtype"] != "video"]
        frames = 0
        for path in self.data_files:
            for rows in episodes_in(path, [name for name in wanted if name in self.info["features"]]):
                with reading(path):
                    number, frames = rows["episode_index"][0].as_py(), frames + len(rows)
                    if not np.array_equal(rows["frame_index"], np.arange(len(rows))):
                        raise ValueError(f"episode {number} has frames missing or out of order")
                    parts = {name: self._part(rows, name, one) for name, one in observed.items()}
                    rewards, success = [
                        _array(rows[name]).ravel() if name in rows.column_names else None
                        for name in ("next.reward", "next.success")
                    ]
                    task = (
                        self._tasks.get(rows["task_index"][0].as_py(), "") if "task_index" in rows.column_names else ""
                    )
                    trajectory = Trajectory(number, parts, _array(rows["action"]), rewards, success, task)
                yield trajectory
        if frames != (total := self.info.get("total_frames", frames)):
            raise InputError(
                f"{self.path / 'data'} has {frames:,} frames, and {INFO} says {total:,}; restore its files."
            )

    @functools.cached_property
    def _observed(self) -> dict[str, dict[str, Any]]:
        return {
            name.removeprefix(OBSERVATION): feature
            for name, feature in self.info["features"].items()
            if name.startswith(OBSERVATION)
            and (self.with_pictures if feature["dtype"] in PICTURES else feature["dtype"] != "string")
        }

    @functools.cached_property
    def _tasks(self) -> dict[int, str]:
        with reading(path := self.path / "meta" / ("tasks.parquet" if self.is_current else "tasks.jsonl")):
            if not path.exists():
                return {}
            rows = (
                pq.read_table(path).to_pylist()
                if self.is_current
                else map(json.loads, path.read_bytes().strip().splitlines())
            )
            return {int(row["task_index"]): row.get("task") or row.get("__index_level_0__", "") for row in rows}

    def _part(self, rows: Any, name: str, feature: dict[str, Any]) -> np.ndarray:
        if feature["dtype"] == "video":
            return self._video(OBSERVATION + name, rows["episode_index"][0].as_py(), len(rows))
        if feature["dtype"] == "image":
            cells = rows[OBSERVATION + name].to_pylist()
            return np.stack([np.asarray(Image.open(io.BytesIO(cell["bytes"])).convert("RGB")) for cell in cells])
        return _array(rows[OBSERVATION + name]).reshape(len(rows), *feature["shape"])

    def _video(self, key: str, number: int, count: int) -> np.ndarray:
        """Decodes one episode's video frames. Version 3 keeps several episodes in one file."""
        with needs_extra("robots"):
            import av

        place = {"episode_index": number, "episode_chunk": number // self.info["chunks_size"], "from_timestamp": 0}
        if self.is_current:
            (row,) = pq.read_table(self.path / "meta/episodes", filters=[("episode_index", "=", number)]).to_pylist()
            place = {name: row[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index", "from_timestamp")}
        path, start = self.path / self.info["video_path"].format(video_key=key, **place), place["from_timestamp"]
        with reading(path), av.open(io.BufferedReader(path.open("rb", 0)), format="mp4") as video:
            video.seek(int(start * av.time_base))  # type: ignore[union-attr]
            later = (one for one in video.decode(video=0) if one.time > start - 0.5 / self.info["fps"])  # type: ignore[union-attr]
            if len(frames := [one.to_ndarray(format="rgb24") for one in itertools.islice(later, count)]) < count:
                raise ValueError(f"episode {number} has frames missing")
        return np.stack(frames)


def episodes_in(path: Path, columns: list[str] | None = None) -> Iterator[Any]:
    """Yields a table for each episode. Only a few are in memory at a time."""
    with reading(path):
        pieces: list[Any] = []
        for batch in pq.ParquetFile(path).iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False):
            numbers = batch["episode_index"].to_numpy()
            for start, end in itertools.pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)), len(numbers)]):
                if pieces and pieces[0]["episode_index"][0].as_py() != numbers[start]:
                    yield pa.Table.from_batches(pieces)
                    pieces = []
                pieces.append(batch.slice(start, end - start))
        if pieces:
            yield pa.Table.from_batches(pieces)


def _array(column: Any) -> np.ndarray:
    """Converts a column to an array with a row for each cell. A cell may be a list."""
    values = column.combine_chunks()
    values = getattr(values, "storage", values)  # `datasets` has a type of its own for matrices.
    while not values.null_count and pa.types.is_nested(values.type):
        if len(pc.unique(pc.list_value_length(values))) > 1:
            raise ValueError("a column's cells differ in length")
        values = values.flatten()
    if values.null_count:
        raise ValueError("a column has empty cells")
    return np.asarray(values.to_numpy(zero_copy_only=False)).reshape(len(column), -1)


def _names(feature: dict[str, Any]) -> list[str]:
    """Returns the entries' names, or [] unless all have one. They are in a list, or under a key such as "motors"."""
    names = feature.get("names") or []
    if isinstance(names, dict):
        names = [name for key, own in names.items() for name in (own if isinstance(own, list) else [key])]
    return list(map(str, names)) if [len(names)] == list(feature["shape"]) else []
