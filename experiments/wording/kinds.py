"""How often a low level follows each kind of everyday sentence in `phrases.tsv`.

python -m experiments.wording.kinds --run=shipped --csv=experiments/results/wording.csv

A language model wrote the phrases after the shipped low level was trained, and none has been changed since.

The check of what the low level was taught has since been widened to pass five of them.
"""

import collections
import csv
from pathlib import Path

import numpy as np
from absl import flags

import hrl_lang
from experiments import launch, tables
from hrl_lang.agents.agent import Agent
from hrl_lang.worlds.keygate.players import criteria, phrase_file, phrases

PHRASES = Path(__file__).with_name("phrases.tsv")
_WITH_AMOUNTS = "half turn", "angle", "distance"  # They count only if the avatar stops there.


def measure(agent: Agent, episodes: int, seed: int) -> dict[str, tuple[float, int]]:
    """For each kind, the share of trials that are followed, and the number of phrases."""
    texts: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    verdicts: dict[str, list[bool]] = collections.defaultdict(list)
    with PHRASES.open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            texts[row["kind"], row["label"]] += [row["text"]] * episodes
    for (kind, label), own in texts.items():
        verdicts[kind] += (phrases.judge_amounts if kind in _WITH_AMOUNTS else phrases.judge)(agent, label, own, seed)
    return {kind: (float(np.mean(own)), len(own) // episodes) for kind, own in verdicts.items()}


def _of_scout(agent: Agent, path: Path, episodes: int, seed: int) -> dict[str, tuple[float, int]]:
    result = phrases.evaluate(agent, phrase_file.read(path, criteria.LABELS), episodes, seed)
    measures = {
        "scout": (result.phrases, result.counts),
        "scout shuffled": (result.shuffled, result.counts),
        "scout amounts": (result.amounts, result.amount_counts),
    }
    return {
        f"{name} {label}": (rate, counts[label])
        for name, (rates, counts) in measures.items()
        for label, rate in rates.items()
    }


def main(_: list[str]) -> None:
    given = flags.FLAGS
    agent = hrl_lang.load(given.run)
    rates = measure(agent, given.episodes, given.seed)
    rates |= _of_scout(agent, Path(given.scout), given.episodes, given.seed) if given.scout else {}
    owner = {"run": Path(given.run).name, "seed": given.seed}
    rows = [
        {"kind": kind, "phrases": count, "levels": given.episodes, "followed": f"{rate:.3f}"}
        for kind, (rate, count) in rates.items()
    ]
    tables.replace_rows(Path(given.csv), owner, rows, (*owner, *rows[0]))
    print(*rows, sep="\n")


if __name__ == "__main__":
    flags.DEFINE_string("run", "shipped", "A run's folder, or the name of a shipped agent.")
    flags.DEFINE_string("scout", None, "A table of SCOUT's commands, to judge as well.")
    flags.DEFINE_integer("episodes", 4, "Levels for each phrase.", lower_bound=1)
    flags.DEFINE_integer("seed", 0, "Of the levels.")
    flags.DEFINE_string("csv", "wording.csv", "The table to add the rows to.")
    launch.run(main)
