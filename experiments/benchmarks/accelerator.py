"""Checks an accelerator in under nine minutes, and writes CSV after each part. On a CPU it runs small.

python -m experiments.benchmarks.accelerator [--csv=FILE] [--minutes=8.5]
"""

import sys
import time

from absl import flags

from experiments import launch
from experiments.benchmarks import cases

_CSV = flags.DEFINE_string("csv", "accelerator.csv", "A table in which to replace this device's rows.")
_MINUTES = flags.DEFINE_float("minutes", 8.5, "For the whole. Training gets what the other parts leave.", 0)


def main(_: list[str]) -> None:
    deadline = time.monotonic() + 60 * _MINUTES.value
    cases.print_header()
    agreement = cases.run("agreement", ("on_device:agreement",), False, _CSV.value)
    tiny = not agreement["is_accelerator"]
    cases.run("world", ("world:steps",), tiny, _CSV.value)
    cases.run("prefix", ("alignment:prefix",), tiny, _CSV.value)
    cases.run("pixel_training", ("on_device:training", deadline - time.monotonic()), tiny, _CSV.value)
    if not agreement["agrees"]:
        sys.exit("The device and the CPU do not agree; see the rows of `agreement`.")


if __name__ == "__main__":
    launch.run(main)
