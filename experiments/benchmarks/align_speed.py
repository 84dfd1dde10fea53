"""Times `align`, and writes one CSV row per measurement.

python -m experiments.benchmarks.align_speed --cases=prefix,fit
"""

import csv
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from absl import app, flags

import align
from align.scoring import blosum62

LETTERS = "ACDEFGHIKLMNPQRSTVWY"
EVENTS, COLUMNS = 200, 100
# Demonstrations, events in each, distinct events.
FITS = {"fit": (100, 200, 20), "long": (10, 18_000, 20), "many": (1_000, 200, 20), "wide": (10, 2_000, 5_000)}

Results = Iterator[tuple[str, float]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def prefix(batch: int, repeats: int, seed: int) -> Results:
    """All prefix scores of a batch, and parasail's final scores for the same alignments, timed in turn."""
    rng = np.random.default_rng(seed)
    matrix = blosum62().select(LETTERS)
    profile, episodes = rng.integers(len(LETTERS), size=COLUMNS), rng.integers(len(LETTERS), size=(batch, EVENTS))
    pssm, events = jax.device_put((matrix[:, profile], episodes.astype(np.int32)))
    score = jax.jit(align.prefix_scores)
    contenders: dict[str, Callable[[], object]] = {"align": lambda: score(pssm, events).block_until_ready()}
    yield "first_call_s", seconds(contenders["align"])

    if jax.default_backend() == "cpu":
        import parasail

        query, *texts = ("".join(LETTERS[event] for event in row) for row in (profile, *episodes))

        def peer() -> list[int]:
            return [parasail.nw_scan_32(query, text, 0, 0, parasail.blosum62).score for text in texts]

        np.testing.assert_array_equal(score(pssm, events)[:, -1], peer())
        contenders["parasail"] = peer
    times = [{name: seconds(work) for name, work in contenders.items()} for _ in range(repeats)]
    for name in contenders:
        yield f"{name}_gcells_per_s", batch * EVENTS * COLUMNS / statistics.median(one[name] for one in times) / 1e9


def fit(demos: int, length: int, distinct: int, seed: int) -> Results:
    """Fits uniformly random demonstrations, the hard case: they share little, so their profile is long."""
    episodes = np.random.default_rng(seed).integers(distinct, size=(demos, length))
    yield "seconds_with_compilation", seconds(lambda: align.fit(episodes))
    yield "process_peak_gb", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main(_: list[str]) -> None:
    options = flags.FLAGS
    batch = options.batch or (8_192 if jax.default_backend() == "cpu" else 524_288)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["case", "device", "measure", "value"])
    for case in options.cases:
        results = prefix(batch, options.repeats, options.seed) if case == "prefix" else fit(*FITS[case], options.seed)
        writer.writerows([case, jax.devices()[0].device_kind, name, f"{value:.3g}"] for name, value in results)


if __name__ == "__main__":
    flags.DEFINE_list("cases", ["prefix", "fit"], f"Any of prefix, {', '.join(FITS)}.")
    flags.DEFINE_integer("batch", None, "Episodes scored at once; by default 8,192 on CPU and 524,288 elsewhere.")
    flags.DEFINE_integer("repeats", 15, "Timings of which the median is reported.")
    flags.DEFINE_integer("seed", 0, "Seed of the random episodes.")
    app.run(main)
