"""The manual's table of the robots' results."""

from pathlib import Path

from absl import flags

from experiments import launch, tables
from experiments.robots import tasks

_HEADER = "Task", "Method", "Seed", "Success", "Worst step on command", "Thousand steps", "Minutes"


def table(path: Path) -> str:
    rows = sorted(tables.read_rows(path), key=lambda row: (tasks.NAMES.index(row["env"]), row["method"] != "subgoals"))
    return tables.markdown(_HEADER, map(_cells, rows))


def _cells(row: dict[str, str]) -> list[str]:
    shares = [f"{float(row[name]):.2f}" if row[name] else "" for name in ("success", "obeyed")]
    costs = f"{int(row['steps']) / 1000:.0f}", f"{int(row['seconds']) / 60:.1f}"
    return [row["env"], f"`{row['method']}`", row["seed"], *shares, *costs]


if __name__ == "__main__":
    csv = flags.DEFINE_string("csv", str(launch.RESULTS / "robots.csv"), "The results.")
    launch.run(lambda _: print(table(Path(csv.value))))
