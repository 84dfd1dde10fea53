"""How well `understand` takes people's phrases for a robot's goals, and how seldom it takes what is no order.

python -m experiments.wording.orders --calvin=phrases.tsv

A language model that had not seen the code wrote `refusals.tsv`, and nothing was tuned on it.
"""

import collections
import csv
from pathlib import Path

from absl import flags

import hrl_lang
from experiments import launch, tables
from hrl_lang.language import Matcher
from hrl_lang.language.listener import Listener

REFUSALS = Path(__file__).with_name("refusals.tsv")
CRAFTING = "get wood", "get plank", "get stick", "get stone", "get pickaxe", "get iron", "open the door"
COLUMNS = "agent", "kind", "phrases", "right", "wrong", "refused"


def verdict(listener: Listener, text: str, wanted: list[str]) -> str:
    """Stopping counts as a refusal, since nothing is carried out."""
    try:
        understood = listener.understand(text)
    except hrl_lang.NotUnderstood:
        understood = []
    return "refused" if not understood else "right" if understood == wanted else "wrong"


def measure(calvin: Path | None) -> dict[tuple[str, str], collections.Counter[str]]:
    listeners = {"shipped": hrl_lang.load().listener, "crafting": Matcher(CRAFTING)}
    counts = collections.defaultdict[tuple[str, str], collections.Counter[str]](collections.Counter)
    for row in _rows(REFUSALS):
        counts[row["agent"], row["kind"]][verdict(listeners[row["agent"]], row["text"], [])] += 1
    rows = _rows(calvin) if calvin else []
    matcher = Matcher(sorted({row["goal"] for row in rows}))
    for row in rows:
        counts["calvin", "order"][verdict(matcher, row["text"], [row["goal"]])] += 1
    return counts


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def main(_: list[str]) -> None:
    for (agent, kind), counts in measure(flags.FLAGS.calvin and Path(flags.FLAGS.calvin)).items():
        row = {"phrases": counts.total()} | {name: counts[name] for name in COLUMNS[3:]}
        tables.replace_rows(Path(flags.FLAGS.csv), {"agent": agent, "kind": kind}, [row], COLUMNS)
        print(agent, kind, row)


if __name__ == "__main__":
    flags.DEFINE_string("calvin", None, "A table of CALVIN's `goal` and `text`.")
    flags.DEFINE_string("csv", str(launch.RESULTS / "orders.csv"), "The table.")
    launch.run(main)
