"""Measures the speed of each part beside its peer, and prints CSV.

xvfb-run -a python -m experiments.benchmarks.speed [--cases=world,prefix] [--baseline=COMMIT] [--csv=FILE]

Each case has a process of its own. A rate is the median of seven turns after compilation. An alignment or a training
run is timed once, with seed 0 and an empty compilation cache. `--baseline=COMMIT` measures another commit's packages in
the same way. It needs the `benchmarks` and `gymnax` extras, and Debian's clustalw and xvfb.
"""

from absl import flags

from experiments import launch
from experiments.benchmarks import cases
from hrl_lang.errors import check_choice

_GYMNAX_TASKS = "Breakout-MinAtar", "SpaceInvaders-MinAtar", "CartPole-v1"
_CASES: dict[str, cases.Case] = {
    "world": ("world:steps",),
    "miniworld": ("world:beside_miniworld",),
    "prefix": ("alignment:prefix",),
    "msa_100x200": ("alignment:msa", 100, 200),
    "msa_5x5000": ("alignment:msa", 5, 5_000),
    "fit_growth": ("alignment:fit_growth",),
    **{f"learner_{task}": ("learner:race", task) for task in _GYMNAX_TASKS},
    "off_policy": ("off_policy:beside_sbx",),
    "main_job": ("commands:main_job",),
    "redistribution": ("redistribution:updates_per_second",),
    "wrapper": ("wrapper:step_time",),
    "answers": ("commands:answers",),
    **{preset: ("commands:train", preset, {}) for preset in ("debug", "quick", "cpu")},
}
_ON_REQUEST: dict[str, cases.Case] = {
    "fit": ("alignment:fit", 100, 200, 20),
    "many": ("alignment:fit", 1_000, 200, 20),
    "wide": ("alignment:fit", 10, 2_000, 5_000),
    "long": ("alignment:fit", 10, 18_000, 20),
    "slow_simulator": ("slow_simulator:main_job", 0.005),  # It needs Meta-World.
    "plan": ("commands:plan",),
    "browser": ("play:frame_rates",),
    **{f"tuning_{task}": ("learner:tune", task) for task in _GYMNAX_TASKS},
    **{preset: ("commands:train", preset, {}) for preset in ("cpu-pixels", "gpu")},
}
_IN_EVERY_RELEASE = "world", "fit_growth", "main_job", "debug", "quick", "cpu"

_CHOSEN = flags.DEFINE_list("cases", list(_CASES), f"Any of these, and {', '.join(_ON_REQUEST)}.")
_BASELINE = flags.DEFINE_string("baseline", None, f"A commit to measure too, in {', '.join(_IN_EVERY_RELEASE)}.")
_CSV = flags.DEFINE_string("csv", None, "A table in which to replace the rows of those cases on this device.")
_TINY = flags.DEFINE_boolean("tiny", False, "Only show that the cases run.")


def main(_: list[str]) -> None:
    known = _CASES | _ON_REQUEST
    for name in _CHOSEN.value:
        check_choice("case", name, known)
    cases.print_header()
    for name in _CHOSEN.value:
        if _BASELINE.value and name in _IN_EVERY_RELEASE:
            cases.run(name, known[name], _TINY.value, _CSV.value, _BASELINE.value)
        cases.run(name, known[name], _TINY.value, _CSV.value)


if __name__ == "__main__":
    launch.run(main)
