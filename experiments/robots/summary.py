"""The manual's table of the robots' results."""

import itertools
from pathlib import Path

from absl import flags

from experiments import launch, tables
from experiments.robots import tasks

_HEADER = "Task", "Method", "Demonstrations", "Success", "Worst step on command", "Thousand steps", "Minutes"


def table(path: Path) -> str:
    """A row for each task, method and number of demonstrations. A cell lists the seeds in order."""

    def case(row: dict[str, str]) -> tuple[int, bool, str, int]:
        return tasks.NAMES.index(row["env"]), row["method"] != "subgoals", row["method"], -int(row["demos"])

    rows = sorted(tables.read_rows(path), key=lambda row: (case(row), int(row["seed"])))
    return tables.markdown(_HEADER, (_cells(list(seeds)) for _, seeds in itertools.groupby(rows, case)))


def _cells(seeds: list[dict[str, str]]) -> list[str]:
    def listed(column: str, unit: int, decimals: int) -> str:
        return ", ".join(f"{float(row[column]) / unit:.{decimals}f}" for row in seeds if row[column])

    figures = listed("success", 1, 2), listed("obeyed", 1, 2), listed("steps", 1000, 0), listed("seconds", 60, 1)
    return [seeds[0]["env"], f"`{seeds[0]['method']}`", seeds[0]["demos"], *figures]


if __name__ == "__main__":
    csv = flags.DEFINE_string("csv", str(launch.RESULTS / "robots.csv"), "The results.")
    launch.run(lambda _: print(table(Path(csv.value))))
