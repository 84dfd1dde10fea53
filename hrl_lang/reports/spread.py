"""The report of several seeds: how far their results spread, beside those of cloning alone."""

import dataclasses
import statistics
from collections.abc import Sequence
from pathlib import Path

from hrl_lang import files, progress
from hrl_lang.agents.agent import Agent
from hrl_lang.reports import curves, page
from hrl_lang.training import folder, metrics, several


@dataclasses.dataclass(frozen=True, repr=False)
class Spread:
    """What `hrl_lang.train_seeds` gives. Print it, or read `seeds`, `agents`, `trained` and `cloning_alone`.

    For each task, the last two have each seed's success, or its mean return where success is undefined.
    `cloning_alone` is empty if the agent has no RL or no demonstrations, or started from another run.
    """

    seeds: list[int]
    agents: list[Agent]
    measure: str
    trained: dict[str, list[float]]
    cloning_alone: dict[str, list[float]]

    @classmethod
    def read(cls, out: Path, seeds: Sequence[int], agents: list[Agent]) -> "Spread":
        def by_task(prefix: str) -> dict[str, list[float]]:
            runs = [out / f"{prefix}{seed}" for seed in seeds]
            results = [folder.read_evaluation(run) for run in runs if run.exists()]
            values = [result.success if has_success else result.returns for result in results]
            return {task: [one[task] for one in values] for task in (values[0] if values else ())}

        has_success = all(folder.read_evaluation(out / f"{several.TRAINED}{seed}").success for seed in seeds)
        measure = "success" if has_success else "return"
        return cls(list(seeds), agents, measure, by_task(several.TRAINED), by_task(several.CLONED))

    @property
    def methods(self) -> dict[str, dict[str, list[float]]]:
        return ({"cloning alone": self.cloning_alone} if self.cloning_alone else {}) | {"trained": self.trained}

    @property
    def rows(self) -> list[list[str]]:
        """A table, with its header first."""
        rows = [["task", self.measure, "mean", "lowest", "highest", *(f"seed {seed}" for seed in self.seeds)]]
        for task in self.trained:
            for name, results in self.methods.items():
                values = statistics.fmean(results[task]), min(results[task]), max(results[task]), *results[task]
                rows.append([task, name, *(f"{value:.3f}" for value in values)])
        return rows

    def __repr__(self) -> str:
        return "\n".join(progress.aligned(self.rows))


def write(out: Path, spread: Spread) -> None:
    runs = [out / f"{several.TRAINED}{seed}" for seed in spread.seeds]
    logs, charts = list(map(metrics.read, runs)), []
    for task in spread.trained:
        results = {name: own[task] for name, own in spread.methods.items()}
        charts += [curves.spread(task, spread.measure, results), curves.of_seeds(task, spread.measure, logs)]
    html = page.template("spread").render(
        name=out.resolve().name,
        header=folder.read_header(runs[0]).fields,
        episodes=folder.read_evaluation(runs[0]).episodes,
        spread=spread,
        charts=charts,
        reports={seed: f"{run.name}/{folder.REPORT}" for seed, run in zip(spread.seeds, runs, strict=True)},
    )
    files.write_bytes(out / folder.REPORT, html.encode())
