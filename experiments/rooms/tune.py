"""Tries one grid of settings for every learner, on seeds that no reported trial uses. Repeat it to resume it.

python -m experiments.rooms.tune
"""

import itertools
import operator
from pathlib import Path

from absl import flags

from experiments import launch
from experiments.rooms import jobs, tables
from experiments.rooms.learners import METHODS
from experiments.rooms.tables import Job, Settings, Table
from hrl_lang.envs import rooms

_ENVS = flags.DEFINE_list("envs", list(rooms.TASKS), "The tasks.")
_METHODS = flags.DEFINE_list("methods", list(METHODS), "The learners.")
_RATES = flags.DEFINE_list("rates", "0.03,0.1,0.2,0.4,0.8", "The learning rates to try.")
_DISCOUNTS = flags.DEFINE_list("discounts", "0.9,0.95,0.99", "The discounts to try.")
_GAINS = flags.DEFINE_list("gains", "1,3,10", "The factors on the reward to try.")
_DEMOS = flags.DEFINE_list("demos", "2,10", "The numbers of demonstrations.")
_TRIALS = flags.DEFINE_integer("trials", 2, "Seeds for each setting and number of demonstrations.", lower_bound=1)
_FINALISTS = flags.DEFINE_integer("finalists", 5, "How many of the best settings get more seeds.", lower_bound=1)
_FINAL_TRIALS = flags.DEFINE_integer("final_trials", 8, "How many more.", lower_bound=1)
_CAP = flags.DEFINE_integer("cap", 1500, "The most training episodes of a trial.", lower_bound=1)
_OUT = flags.DEFINE_string("out", str(launch.RESULTS / "rooms_tuning.csv"), "The table to complete.")


def _try(candidates: dict[tuple[str, str], list[Settings]], seeds: range) -> Table:
    tried = [
        Job(*case, count, jobs.FIRST_TUNING_SEED + seed, settings)
        for case, grid in candidates.items()
        for count, seed, settings in itertools.product(launch.numbers(_DEMOS.name, int), seeds, grid)
    ]
    table = jobs.complete(Path(_OUT.value), tables.TUNING_COLUMNS, tried, _CAP.value, operator.attrgetter("settings"))
    return {job: table[job] for job in tried}


def main(_: list[str]) -> None:
    axes = (launch.numbers(flag.name, float) for flag in (_RATES, _DISCOUNTS, _GAINS))
    grid = list(itertools.starmap(Settings, itertools.product(*axes)))
    first = _try(dict.fromkeys(itertools.product(_ENVS.value, _METHODS.value), grid), range(_TRIALS.value))
    finalists = {case: order[: _FINALISTS.value] for case, order in tables.ranked(first).items()}
    final = _try(finalists, range(_TRIALS.value, _TRIALS.value + _FINAL_TRIALS.value))
    for case, order in tables.ranked(first | final).items():
        print(*case, order[0])


if __name__ == "__main__":
    launch.run(main)
