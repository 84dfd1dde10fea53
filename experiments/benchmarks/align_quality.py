"""Measures `align`'s quality on the test data, and writes one CSV row per family or recipe.

python -m experiments.benchmarks.align_quality --data=DIR > experiments/results/align_quality.csv

The proteins are balifam (CC0), by R. C. Edgar and the BAliBASE authors. The recipes are the annotations of
CaptainCook4D (MIT; Peddi et al., arXiv 2312.14556). Neither is shipped. Scaling the minority columns, and dropping
edges between steps that are never neighbours, were chosen after looking at the recipes.
"""

import csv
import itertools
import json
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from sklearn.metrics import roc_auc_score

import align
from align.io.matrices import read_matrix
from align.scoring import DEFAULT_SCHEME, SCHEMES
from experiments import launch
from experiments.benchmarks import generated_plans

Rows = Sequence[Sequence[Hashable | None]]
Results = Iterator[tuple[str, float]]


def sum_of_pairs(rows: Rows, matrix: align.Matrix) -> float:
    """The score of every pair of events that share a column."""
    index = {event: number for number, event in enumerate(matrix.events)}
    columns = ([index[event] for event in column if event is not None] for column in zip(*rows, strict=True))
    return sum(matrix.scores[pair] for column in columns for pair in itertools.combinations(column, 2))


def q_score(rows: Rows, reference: Sequence[str]) -> float:
    """The share of the reference's pairs of upper-case residues that `rows` also puts in one column."""
    found = np.full((len(rows), len(reference[0])), -1)
    for ours, row, theirs in zip(found, rows, reference, strict=True):
        residues = [column for column, letter in enumerate(theirs) if letter.isalpha()]
        ours[residues] = [column for column, event in enumerate(row) if event is not None]
        ours[[not letter.isupper() for letter in theirs]] = -1
    pairs = [a == b for column in found.T for a, b in itertools.combinations(column[column >= 0], 2)]
    return float(np.mean(pairs))


def planted(data: Path) -> Results:
    """Our sum of pairs over ClustalW's."""
    with (data / "planted/clustalw.csv").open() as peers:
        for peer in csv.DictReader(peers):
            stem = data / "planted" / peer["family"]
            matrix = read_matrix(stem.with_suffix(".matrix.csv"))
            rows = align.align_sequences([one.events for one in align.read(stem.with_suffix(".fa"))], scoring=matrix)
            yield peer["family"], sum_of_pairs(rows, matrix) / float(peer["clustalw_sp"])


def proteins(data: Path, **options: Any) -> Results:
    """Q against the reference alignment."""
    for path in sorted(data.glob("proteins/*.ref.fa")):
        records = (record.split() for record in path.read_text().split(">")[1:])
        reference = {name: "".join(lines) for name, *lines in records}
        family = align.read(path.with_name(path.name.replace(".ref", "")))
        rows = align.align_sequences([one.events for one in family], scoring="blosum62", **options)
        yield path.name.split(".")[0], q_score(rows, [reference[str(one.name)] for one in family])


def cooking(data: Path, draws: int = 10, seed: int = 0, fit: Callable[..., Any] = align.fit, **options: Any) -> Results:
    """AUC of held-out normal against faulty recordings, from 3 normal ones, averaged over random draws."""
    rng = np.random.default_rng(seed)
    for path in sorted(data.glob("cooking/*.jsonl")):
        recordings = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        normal = np.array([recording["label"] == "normal" for recording in recordings])
        aucs = []
        for _ in range(draws):
            shown = rng.choice(np.flatnonzero(normal), 3, replace=False)
            model = fit([recordings[index]["events"] for index in shown], **options)
            held_out = np.setdiff1d(np.arange(len(recordings)), shown)
            # Rounded, so that float32 noise does not break ties.
            scores = [round(model.score(recordings[index]["events"]), 3) for index in held_out]
            aucs.append(roc_auc_score(normal[held_out], scores))
        yield path.stem, float(np.mean(aucs))


def cooking_edges(data: Path) -> Results:
    """F1 of a plan's direct edges against the recipe's, from all its normal recordings."""
    for path in sorted(data.glob("cooking/*.jsonl")):
        recordings = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        plan = align.fit_plan([recording["events"] for recording in recordings if recording["label"] == "normal"])
        graph = json.loads(path.with_suffix(".graph.json").read_text(encoding="utf-8"))
        named = {(graph["steps"][str(i)], graph["steps"][str(j)]) for i, j in graph["edges"]}
        true = {edge for edge in named if not {"START", "END"} & set(edge)}
        yield path.stem, generated_plans.f1({(plan.steps[i], plan.steps[j]) for i, j in plan.edges}, true)


def main(_: list[str]) -> None:
    data = Path(flags.FLAGS.data)
    measures = {"planted_sp_ratio": planted(data), "proteins_q": proteins(data), "cooking_auc": cooking(data)}
    measures |= {
        f"cooking_auc_{scheme}": cooking(data, scoring=scheme) for scheme in SCHEMES if scheme != DEFAULT_SCHEME
    }
    measures |= {f"cooking_auc_minority_share_{share}": cooking(data, minority_share=share) for share in (0, np.inf)}
    measures |= {"cooking_plan_auc": cooking(data, fit=align.fit_plan), "cooking_plan_f1": cooking_edges(data)}
    recall, precision = zip(*generated_plans.recovery(), strict=True)
    for name, shares in ("generated_order_recall", recall), ("generated_order_precision", precision):
        measures[name] = ((f"plan{number:02}", share) for number, share in enumerate(shares))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["measure", "case", "value"])
    for measure, results in measures.items():
        values = dict(results)
        values["mean"] = float(np.mean(list(values.values())))
        writer.writerows([measure, case, f"{value:.4f}"] for case, value in values.items())


if __name__ == "__main__":
    flags.DEFINE_string("data", None, "The folder that holds planted/, proteins/ and cooking/.", required=True)
    launch.run(main)
