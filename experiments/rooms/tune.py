"""Tries a grid of settings for every learner, on seeds that no reported trial uses. Repeat it to resume it.

python -m experiments.rooms.tune
"""

import itertools
import operator
from pathlib import Path
from typing import Any

from absl import flags

from experiments import launch
from experiments.rooms import jobs, tables
from experiments.rooms.learners import METHODS
from experiments.rooms.tables import Job, Settings, Table
from hrl_lang.envs import rooms
from hrl_lang.errors import check_choice

_ENVS = flags.DEFINE_list("envs", list(rooms.TASKS), "The tasks.")
_METHODS = flags.DEFINE_list("methods", list(METHODS), "The learners.")
_RATES = flags.DEFINE_list("rates", "0.1,0.2,0.4,0.8", "The learning rates to try.")
_DISCOUNTS = flags.DEFINE_list("discounts", "0.9,0.95,0.99", "The discounts to try.")
_GAINS = flags.DEFINE_list("gains", "1,3,10", "The factors on the reward to try.")
_DEMOS = flags.DEFINE_list("demos", "2,10", "The numbers of demonstrations.")
_TRIALS = flags.DEFINE_integer("trials", 1, "Seeds for each setting and number of demonstrations.", lower_bound=1)
_FINALISTS = flags.DEFINE_integer("finalists", 10, "How many of the best settings get more seeds.", lower_bound=1)
_FINAL_TRIALS = flags.DEFINE_integer("final_trials", 7, "How many more seeds each finalist gets.", lower_bound=1)
_CAP = flags.DEFINE_integer("cap", 400, "The most training episodes of a trial in the grid.", lower_bound=1)
_FINAL_CAP = flags.DEFINE_integer("final_cap", 1500, "The most training episodes of a finalist's trial.", lower_bound=1)
_OUT = flags.DEFINE_string("out", str(launch.RESULTS / "rooms_tuning.csv"), "The table to complete.")


def _grid(method: str) -> list[Settings]:
    """A baseline also has settings of its own to try, and so a larger grid than Align-RUDDER's."""
    own: dict[str, tuple[Any, ...]] = METHODS[method].own_grid
    axes = (launch.numbers(flag.name, float) for flag in (_RATES, _DISCOUNTS, _GAINS))
    return [
        Settings(rate, discount, gain, look_ahead, bootstrap)._replace(**dict(zip(own, values, strict=True)))
        for rate, discount, gain in itertools.product(*axes)
        for look_ahead, bootstrap in [(0, 0), (1, 0), (1, 1)]
        for values in itertools.product(*own.values())
    ]


def _try(candidates: dict[tuple[str, str], list[Settings]], seeds: range, cap: int) -> Table:
    tried = [
        Job(*case, count, jobs.FIRST_TUNING_SEED + seed, settings)
        for case, grid in candidates.items()
        for count, seed, settings in itertools.product(launch.numbers(_DEMOS.name, int), seeds, grid)
    ]
    table = jobs.complete(Path(_OUT.value), tables.TUNING_COLUMNS, tried, cap, operator.attrgetter("settings"))
    # A finalist's trials have been run on to a higher cap, which must not count against it when tuning resumes.
    return {job: table[job]._replace(episodes=min(table[job].episodes, cap)) for job in tried}


def main(_: list[str]) -> None:
    for method in _METHODS.value:
        check_choice("method", method, METHODS)
    grids = {(env, method): _grid(method) for env in _ENVS.value for method in _METHODS.value}
    first = _try(grids, range(_TRIALS.value), _CAP.value)
    finalists = {case: order[: _FINALISTS.value] for case, order in tables.ranked(first).items()}
    final = _try(finalists, range(_TRIALS.value + _FINAL_TRIALS.value), _FINAL_CAP.value)
    for case, order in tables.ranked(final).items():
        print(*case, order[0])


if __name__ == "__main__":
    launch.run(main)
