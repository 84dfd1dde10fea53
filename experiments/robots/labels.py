"""Compares `hrl-lang label` with what Meta-World itself says, and times it on large sets."""

import csv
import itertools
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil
from absl import flags

import hrl_lang
from experiments import launch, tables
from experiments.robots import meta_world

COLUMNS = (
    "case",
    "seed",
    "flagged",
    "grasps_within_5",
    "successes_within_5",
    "drop_is_marked",
    "others_marked",
    "seconds",
    "megabytes",
)
# In these the simulator's flag is a grasp that has lifted the object. In the others it is a term of the shaped reward.
_TASKS, _GRASP = ["pick-place", "stick-pull", "bin-picking"], ("close the gripper", "lift the object")
_DEMOS, _AFTERWARDS, _LONG = 10, 10, 500

FLAGS = flags.FLAGS
flags.DEFINE_list("tasks", _TASKS, "Of Meta-World.")
flags.DEFINE_list("sizes", ["1000", "10000"], f"Numbers of episodes of {_LONG} steps, to time.")
flags.DEFINE_integer("seed", 0, "Of the goals and the noise.")
flags.DEFINE_string("csv", str(launch.RESULTS / "labels.csv"), "The table.")


def played(task: str, seed: int, drops: bool = False) -> Iterator[dict[str, np.ndarray]]:
    """The script's successes, which go on for a few steps. One that `drops` opens its gripper once the object is up."""
    from metaworld.policies import ENV_POLICY_MAP

    env, script, rng = meta_world.make(task, seed), ENV_POLICY_MAP[f"{task}-v3"](), np.random.default_rng(seed)
    while True:
        seen, rows, opened = env.reset()[0], list[tuple[Any, ...]](), 0
        while len(rows) < _LONG and sum(row[3] for row in rows) < 1 + _AFTERWARDS:
            with warnings.catch_warnings(action="ignore"):
                action = np.clip(script.get_action(seen.copy()) + rng.normal(0, meta_world.NOISE, 4), -1, 1)
            is_up = bool(rows) and seen[6] > min(row[0][6] for row in rows) + 0.06
            if drops and opened < 15 and (opened or is_up):
                action, opened = np.array([0, 0, 0, -1.0]), opened + 1
            after, *_, info = env.env.step(action)  # type: ignore[attr-defined]
            rows.append((seen, action, info["grasp_success"], bool(info["success"] or (rows and rows[-1][3]))))
            seen = after
        if rows[-1][3] and bool(opened) == drops:
            yield dict(
                zip(["obs/flat", "actions", "grasps", "dones"], map(np.array, zip(*rows, strict=True)), strict=True)
            )


def write(path: Path, episodes: Iterable[dict[str, np.ndarray]]) -> None:
    """In robomimic's layout, without the grasps."""
    with h5py.File(path, "w") as file:
        for number, episode in enumerate(episodes):
            for name in "obs/flat", "actions", "dones":
                file[f"data/demo_{number}/{name}"] = episode[name].astype(np.float32)


def agreement(task: str, seed: int, folder: Path) -> dict[str, object]:
    episodes = list(itertools.islice(played(task, seed), _DEMOS))
    write(folder / "demos.hdf5", [*episodes, next(played(task, seed + 1, drops=True))])
    marks = hrl_lang.label(folder / "demos.hdf5", folder / "labels.csv", names=meta_world.NAMES).marks
    with (folder / "labels.csv").open() as file:
        labels = [list(rows) for _, rows in itertools.groupby(csv.DictReader(file), lambda row: row["episode"])]
    grasps, successes = np.zeros(2, int)
    for episode, rows in zip(episodes, labels, strict=False):
        names = [row["subtask"] for row in rows]
        ends = [at for at, (name, after) in enumerate(itertools.pairwise(names)) if name != after and name in _GRASP]
        grasps += episode["grasps"].any() and any(abs(end - episode["grasps"].argmax()) <= 5 for end in ends)
        successes += abs([row["progress"] for row in rows].index("1.0") - episode["dones"].argmax()) <= 5
    flagged = sum(episode["grasps"].any() for episode in episodes)  # A task can be done without it.
    shares = {"flagged": int(flagged), "grasps_within_5": int(grasps), "successes_within_5": int(successes)}
    return shares | {"drop_is_marked": int(_DEMOS in marks), "others_marked": len(marks.keys() - {_DEMOS})}


def cost(count: int, seed: int, folder: Path) -> dict[str, object]:
    """Of the whole command. The episodes are 50 of pick-place, slowed down and repeated."""

    def slowed(episode: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        rows = np.linspace(0, episode["dones"].argmax(), _LONG).astype(int)
        return {name: column[rows] for name, column in episode.items()}

    some = map(slowed, itertools.islice(played("pick-place", seed), 50))
    write(folder / "many.hdf5", itertools.islice(itertools.cycle(some), count))
    names = "--names=hand=0:3,gripper=3,object=4:7,target=36:39"
    command = [str(Path(sys.executable).with_name("hrl-lang")), "label", "--demos=many.hdf5", names, "--out=many.csv"]
    started, process, peak = time.monotonic(), psutil.Popen(command, cwd=folder), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return {"seconds": round(time.monotonic() - started), "megabytes": peak // 10**6}


def main(_: list[str]) -> None:
    for case in *FLAGS.tasks, *launch.numbers("sizes", int):
        measure: Any = cost if isinstance(case, int) else agreement
        with tempfile.TemporaryDirectory() as folder:
            row = measure(case, FLAGS.seed, Path(folder))
        tables.replace_rows(Path(FLAGS.csv), {"case": case, "seed": FLAGS.seed}, [row], COLUMNS)
        print(case, row, flush=True)


if __name__ == "__main__":
    launch.run(main)
