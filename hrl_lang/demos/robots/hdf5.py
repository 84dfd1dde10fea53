"""robomimic's and ManiSkill's HDF5 files. Needs the `robots` extra."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from align.plumbing.extras import needs_extra
from hrl_lang import files
from hrl_lang.demos.robots.reader import Reader, Trajectory, is_sparse
from hrl_lang.errors import InputError, check_choice

with needs_extra("robots"):
    import h5py


def open_file(path: Path, with_pictures: bool, mask: str | None) -> Reader:
    with _opened(path) as file:
        if isinstance(file.get("data"), h5py.Group) and _numbered(file["data"], "demo"):
            return Robomimic(path, with_pictures, mask)
        if _numbered(file, "traj") and mask is None:
            return ManiSkill(path, with_pictures)
    if mask is not None:
        raise InputError(f"{path} is not robomimic's, so it has no masks; drop --mask.")
    raise InputError(f"{path} has neither robomimic's data/demo_N nor ManiSkill's traj_N; give a file of one of them.")


@dataclasses.dataclass
class Robomimic(Reader):
    mask: str | None = None

    format = "robomimic"

    def trajectories(self, with_parts: bool = True) -> Iterator[Trajectory]:
        with _opened(self.path) as file:
            for number, group in self._chosen(file):
                parts = _parts(group.get("obs"), self.with_pictures) if with_parts else {}
                if with_parts and not parts:
                    raise _no_observations(self, group, "robomimic's scripts/dataset_states_to_obs.py")
                ends = _parts(group.get("next_obs"), self.with_pictures, np.s_[-1:]) if with_parts else {}
                parts = {name: np.concatenate([own, ends.get(name, own[-1:])]) for name, own in parts.items()}
                rewards = _column(group, "rewards")
                # `dones` may also mark a failure, so a sparse reward takes precedence.
                success = None if is_sparse(rewards) else _column(group, "dones")
                yield Trajectory(number, parts, group["actions"][()], rewards, success)

    def _chosen(self, file: Any) -> list[tuple[int, Any]]:
        episodes = _numbered(file["data"], "demo")
        if self.mask is None:
            return episodes
        check_choice("mask", self.mask, list(file.get("mask", ())))
        names = set(file["mask"][self.mask].asstr()[()])
        return [(number, group) for number, group in episodes if f"demo_{number}" in names]


class ManiSkill(Reader):
    format = "maniskill"

    def trajectories(self, with_parts: bool = True) -> Iterator[Trajectory]:
        listed, notes = dict[int, Any](), self.path.with_suffix(".json")
        if notes.exists():
            with files.reading(notes):
                listed = {one["episode_id"]: one.get("success") for one in json.loads(notes.read_bytes())["episodes"]}
        with _opened(self.path) as file:
            episodes = _numbered(file, "traj")
            if missing := sorted(listed.keys() - dict(episodes).keys()):
                raise InputError(f"{self.path} lacks episode {missing[0]}, which {notes.name} lists; restore it.")
            for number, group in episodes:
                parts = _parts(group.get("obs"), self.with_pictures) if with_parts else {}
                if with_parts and not parts:
                    tool = "python -m mani_skill.trajectory.replay_trajectory --obs-mode state_dict --save-traj"
                    raise _no_observations(self, group, f"`{tool}`")
                actions = np.column_stack([*_parts(group["actions"], False).values()])
                success = _column(group, "success") if "success" in group else listed.get(number)
                yield Trajectory(number, parts, actions, _column(group, "rewards"), success)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with files.reading(path), h5py.File(path, "r", locking=False) as file:
        yield file


def _numbered(group: Any, prefix: str) -> list[tuple[int, Any]]:
    """Returns the episodes in numerical order. HDF5 lists demo_10 before demo_2."""
    matches = filter(None, (re.fullmatch(rf"{prefix}_([0-9]+)", name) for name in group))
    return [(int(match[1]), group[match[0]]) for match in sorted(matches, key=lambda match: int(match[1]))]


def _column(group: Any, name: str) -> np.ndarray | None:
    return np.ravel(group[name][()]) if name in group else None


def _parts(node: Any, with_pictures: bool, rows: slice = np.s_[:], name: str = "") -> dict[str, np.ndarray]:
    """Returns the arrays under `node`, by their paths."""
    if isinstance(node, h5py.Group):
        children = (_parts(node[key], with_pictures, rows, f"{name}/{key}".lstrip("/")) for key in node)
        return {path: part for child in children for path, part in child.items()}
    is_wanted = node is not None and node.size and node.dtype.kind in "biuf" and (node.ndim < 4 or with_pictures)
    return {name: node[rows]} if is_wanted else {}


def _no_observations(reader: Reader, group: Any, tool: str) -> InputError:
    what = "only pictures" if len(group.get("obs", ())) else "the simulator's states"
    return InputError(f"{reader.path} has {what}, and no observations of the state; add them with {tool}.")
