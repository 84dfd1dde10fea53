"""Measures episodes to 80% of the demonstrations' return, a CSV row per trial. Repeat the command to resume it.

python -m experiments.rooms.sweep --envs=FourRooms --methods=align_rudder --demos=2 --out=runs/rooms.csv
"""

import functools
import itertools
from pathlib import Path

from absl import flags

from experiments import launch
from experiments.rooms import jobs, tables
from experiments.rooms.learners import METHODS
from experiments.rooms.tables import Job, Settings
from hrl_lang.envs import rooms
from hrl_lang.errors import InputError

_ENVS = flags.DEFINE_list("envs", list(rooms.TASKS), "Tasks, each with any of -repaired, -slip0.1 and -authors.")
_METHODS = flags.DEFINE_list("methods", list(METHODS), "The learners.")
_DEMOS = flags.DEFINE_list("demos", "2,5,10", "The numbers of demonstrations.")
_TRIALS = flags.DEFINE_integer("trials", 50, "Seeds, from 0.", lower_bound=1, upper_bound=jobs.FIRST_TUNING_SEED)
_CAP = flags.DEFINE_integer("cap", 5_000, "The most training episodes of a trial.", lower_bound=1)
_TUNING = flags.DEFINE_string("tuning", str(launch.RESULTS / "rooms_tuning.csv"), "The table that gives the settings.")
_SETTINGS = flags.DEFINE_list("settings", None, f"In place of the tuned ones: {', '.join(Settings._fields)}.")
_DATA = flags.DEFINE_string("data", None, "For -authors, the folder with four_rooms.csv and eight_rooms.csv.")
_OUT = flags.DEFINE_string("out", str(launch.RESULTS / "rooms.csv"), "The table to complete.")


@functools.cache
def _ranked() -> dict[tuple[str, str], list[Settings]]:
    return tables.ranked(tables.read(Path(_TUNING.value), tables.TUNING_COLUMNS))


def _settings_of(job: Job) -> Settings:
    if _SETTINGS.value:
        if not 3 <= len(launch.numbers(_SETTINGS.name, float)) <= len(Settings._fields):
            raise InputError("--settings begins with a rate, a discount and a gain, such as 0.1,0.99,1.")
        return Settings.parse(_SETTINGS.value)
    task = job.env.partition("-")[0]  # A variant takes what was tuned on its released task.
    if (task, job.method) not in _ranked():
        raise InputError(f"{job.method} is not tuned for {task}; run experiments.rooms.tune, or give --settings.")
    return _ranked()[task, job.method][0]


def main(_: list[str]) -> None:
    cases = itertools.product(_ENVS.value, _METHODS.value, launch.numbers(_DEMOS.name, int), range(_TRIALS.value))
    data = Path(_DATA.value) if _DATA.value else None
    jobs.complete(Path(_OUT.value), tables.COLUMNS, [Job(*case) for case in cases], _CAP.value, _settings_of, data)


if __name__ == "__main__":
    launch.run(main)
