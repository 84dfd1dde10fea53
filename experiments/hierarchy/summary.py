"""The tables of `docs/results.md`, as Markdown."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from experiments import tables
from experiments.estimates import Estimate
from experiments.hierarchy import arms, chains, speech
from experiments.hierarchy.results import BY_TASK, EASY, HARD, Results
from hrl_lang import envs


def tables_of(results: Results) -> list[str]:
    finished = tables.read_rows(results.folder / arms.SUCCESS, observation=results.observation)
    names = [name for name in arms.ARMS if any(row["arm"] == name for row in finished)]
    made = _success(results, names), _speech(results, names), _chain(results)
    return [table for table in made if table.count("\n") > 1]


def _success(results: Results, names: Sequence[str]) -> str:
    def row(name: str) -> list[str]:
        hard = results.success(name, HARD)
        mean, low, high = Estimate.of(hard)
        interval = f" ({low:.2f} to {high:.2f})" * (len(hard) > 1)
        by_task = [f"{np.mean(results.success(name, tasks)):.2f}" for tasks in BY_TASK.values()]
        return [f"`{name}`", str(len(hard)), *by_task, f"**{mean:.2f}**{interval}"]

    return tables.markdown(["Method", "Seeds", *BY_TASK, "Hard tasks"], map(row, names))


def _speech(results: Results, names: Sequence[str]) -> str:
    def row(name: str) -> list[str]:
        formed = [1 - said[speech.MALFORMED] / said.total() for said in results.commands(name, envs.TASKS)]
        lengths = [results.instructions(name, tasks) for tasks in (EASY, HARD)]
        bits = [
            [stats.entropy(list(said.values()), base=2) for said in results.commands(name, t)] for t in (EASY, HARD)
        ]
        means = [f"{np.mean(values):.1f}" if values else "" for values in lengths]
        return [f"`{name}`", f"{np.mean(formed):.1%}", *means, *(f"{np.mean(values):.2f}" for values in bits)]

    header = ["Method", "Well formed", "Instructions, Easy", "Hard", "Bits a command, Easy", "Hard"]
    return tables.markdown(header, (row(name) for name in names if results.commands(name, envs.TASKS)))


def _chain(results: Results) -> str:
    def row(name: str, ends: list[dict[str, str]]) -> list[str]:
        each = ["≥ " * int(end["capped"]) + f"{int(end['steps']) / 1e6:.2f}" for end in ends]
        success = (f"{float(end['success']):.2f}" for end in ends)
        return [chains.ARMS[name].label, ", ".join(each), ", ".join(success)]

    ends = {name: tables.read_rows(results.folder / chains.ENDS, arm=name) for name in chains.ARMS}
    header = ["Reward", f"Million steps to {chains.GOAL}", "Success afterwards"]
    return tables.markdown(header, (row(name, rows) for name, rows in ends.items() if rows))
