"""Redraws every plot whose tables are there, without training anything, and prints the final successes.

python -m experiments.hierarchy.plot
"""

from experiments.hierarchy import (
    figure_2,
    figure_3,
    figure_5,
    figure_6,
    figure_7,
    key_chain,
    launch,
    on_task_share,
    rivals,
    summary,
)
from experiments.hierarchy.results import Results
from hrl_lang import progress
from hrl_lang.errors import InputError

FIGURES = (figure_2, figure_3, figure_5, figure_6, figure_7, key_chain, on_task_share, rivals)


def main(_: list[str]) -> None:
    for figure in FIGURES:
        try:
            figure.PLOT.redraw()
        except InputError as error:
            progress.note(f"Skipped {figure.PLOT.name}: {error}")
    for study in dict.fromkeys(map(launch.the_study, launch.PUBLISHED)):
        print(*summary.tables_of(Results(study.results, study.observation)), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    launch.run(main)
