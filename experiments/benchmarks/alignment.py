"""The speed of `align`, beside parasail's and ClustalW's."""

import functools
import importlib.util
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import align
from align.scoring import blosum62
from experiments.benchmarks.timing import Results, race, seconds
from hrl_lang import progress

LETTERS = "ACDEFGHIKLMNPQRSTVWY"
_EVENTS, _COLUMNS = 200, 100


def prefix(tiny: bool) -> Results:
    """All prefix scores of a batch, and parasail's final scores for the same alignments."""
    rng, batch = np.random.default_rng(0), 8 if tiny else 8_192 if jax.default_backend() == "cpu" else 524_288
    profile, episodes = rng.integers(len(LETTERS), size=_COLUMNS), rng.integers(len(LETTERS), size=(batch, _EVENTS))
    pssm, events = jax.device_put((blosum62().select(LETTERS)[:, profile], episodes.astype(np.int32)))
    score, jitted = align.prefix_scores, jax.jit(align.prefix_scores)
    contenders: dict[str, Callable[[], object]] = {
        "align": lambda: score(pssm, events).block_until_ready(),
        "align_under_jit": lambda: jitted(pssm, events).block_until_ready(),
    }
    yield "first_call_seconds", seconds(contenders["align"])

    if jax.default_backend() == "cpu" and importlib.util.find_spec("parasail"):
        import parasail

        query, *texts = map(_spelled, (profile, *episodes))

        def peer() -> list[int]:
            return [parasail.nw_scan_32(query, text, 0, 0, parasail.blosum62).score for text in texts]

        np.testing.assert_array_equal(score(pssm, events)[:, -1], peer())
        contenders["parasail"] = peer
    for name, rate in race(contenders, tiny).items():
        yield f"{name}_gcells_per_second", rate * batch * _EVENTS * _COLUMNS / 1e9


def msa(count: int, length: int, tiny: bool) -> Results:
    """Noisy copies of one sequence, aligned by each tool at its defaults."""
    rng, (count, length) = np.random.default_rng(0), (3, 20) if tiny else (count, length)
    ancestor = rng.integers(len(LETTERS), size=length + length // 10)

    def descendant() -> str:
        kept = ancestor[np.sort(rng.permutation(len(ancestor))[:length])]
        return _spelled(np.where(rng.random(length) < 0.3, rng.integers(len(LETTERS), size=length), kept))

    texts = [descendant() for _ in range(count)]
    yield "first_call_seconds", seconds(lambda: align.align_sequences(texts, progress=False))
    yield "align_seconds", seconds(lambda: align.align_sequences(texts, progress=False))
    yield "unrefined_seconds", seconds(lambda: align.align_sequences(texts, refinements=0, progress=False))
    if not shutil.which("clustalw"):
        progress.note("ClustalW is left out; install Debian's clustalw.")
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.fa").write_text("".join(f">s{number}\n{text}\n" for number, text in enumerate(texts)))
        command = ["clustalw", "-infile=in.fa", "-type=protein", "-align"]
        yield "clustalw_seconds", seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def fit(demos: int, length: int, distinct: int, tiny: bool) -> Results:
    """Fits uniformly random demonstrations, the hard case: they share little, so their profile is long."""
    episodes = np.random.default_rng(0).integers(distinct, size=(3, 20) if tiny else (demos, length))
    yield "seconds_with_compilation", seconds(lambda: align.fit(episodes))
    yield "peak_gb", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def fit_growth(tiny: bool) -> Results:
    """Ten times as many short demonstrations: twelve steps, each left out or followed by a detour one time in ten."""
    rng = np.random.default_rng(0)

    def demonstration() -> list[int]:
        steps = [[step, int(rng.integers(12, 20))][: 1 + (rng.random() < 0.1)] for step in range(12)]
        return [event for step in steps if rng.random() > 0.1 for event in step]

    sets = {count: [demonstration() for _ in range(count)] for count in ((3, 30) if tiny else (500, 5_000))}
    for count, demos in sets.items():  # The first also compiles, as it does for a user.
        yield f"{count}_seconds", seconds(functools.partial(align.fit, demos, progress=False))
    yield "first_again_seconds", seconds(lambda: align.fit(sets[min(sets)], progress=False))


def _spelled(events: np.ndarray) -> str:
    return "".join(LETTERS[event] for event in events)
