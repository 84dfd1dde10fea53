"""The comparison of `docs/results.md`, as Markdown.

python -m experiments.subgoals.summary
"""

from pathlib import Path

from absl import flags

from experiments import launch, tables
from experiments.estimates import Estimate

WORLDS = "bakery", "smithy", "garden"
METHODS = "subgoals", "plan_reward", "profile_reward", "curriculum", "cloning_rl", "cloning"


def successes(table: Path, env: str, method: str) -> list[float]:
    """From ten demonstrations, on the seeds that chose no setting."""
    rows = tables.read_rows(table, env=env, method=method, demos=10)
    return [float(row["success"]) for row in rows if row["seed"] != "0"]


def comparison(table: Path) -> str:
    def cell(env: str, method: str) -> str:
        return Estimate.of(values).shown() if (values := successes(table, env, method)) else ""

    rows = ([f"`{method}`", *(cell(env, method) for env in WORLDS)] for method in METHODS)
    return tables.markdown(["Method", *map(str.title, WORLDS)], (row for row in rows if any(row[1:])))


if __name__ == "__main__":
    flags.DEFINE_string("csv", str(launch.RESULTS / "subgoals.csv"), "The table that `run` wrote.")
    launch.run(lambda _: print(comparison(Path(flags.FLAGS.csv))))
