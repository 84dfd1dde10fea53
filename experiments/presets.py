"""Adds the final evaluations of finished runs to a table.

python -m experiments.presets --runs=runs/quick,shipped --csv=experiments/results/presets.csv
"""

from pathlib import Path

from absl import flags

from experiments import launch, tables
from hrl_lang.training import folder, reuse


def main(_: list[str]) -> None:
    for name in flags.FLAGS.runs:
        run = reuse.path_of(name)
        fields, result = folder.read_header(run).fields, folder.read_evaluation(run)
        owner = {"agent": name if name in folder.SHIPPED_RUNS else fields["preset"], "seed": fields["seed"]}
        rows = [
            {"task": task, "levels": result.episodes, "success": f"{rate:.3f}"} for task, rate in result.success.items()
        ]
        tables.replace_rows(Path(flags.FLAGS.csv), owner, rows, (*owner, *rows[0]))


if __name__ == "__main__":
    flags.DEFINE_list("runs", None, "Folders of runs with a preset's own settings, or shipped agents.", required=True)
    flags.DEFINE_string("csv", "presets.csv", "The table to add the rows to.")
    launch.run(main)
