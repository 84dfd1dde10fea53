"""The paper's arms on the four tasks, and the tables that they fill."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from experiments import provenance, tables
from experiments.hierarchy import speech
from experiments.hierarchy.study import Start, Study
from hrl_lang import envs
from hrl_lang.training import metrics
from hrl_lang.training.folder import read_evaluation

SUCCESS, CURVES = "hierarchy.csv", "hierarchy_curves.csv"
COMMANDS, INSTRUCTIONS = "hierarchy_commands.csv", "hierarchy_instructions.csv"
_COLUMNS = {
    CURVES: ("update", "steps", "success"),
    COMMANDS: ("command", "count"),
    INSTRUCTIONS: ("instructions", "episodes"),
    SUCCESS: ("success",),  # Last, since its rows mark a run as finished.
}


class Arm(NamedTuple):
    label: str
    start: Start = Start()
    w_bc: float = 1.0
    w_rl: float = 2.0


ARMS = {
    "bc_rl": Arm("hierarchical, BC+RL"),
    "bc": Arm("BC alone", w_rl=0),
    "bc_successful": Arm("BC on the successes", Start(successes_only=True), w_rl=0),
    "rl": Arm("RL alone", w_bc=0),
    "flat": Arm("flat", Start("flat")),
    "flat_successful": Arm("flat, on the successes", Start("flat", w_language=5, successes_only=True)),
    "bc_1000_rl_1": Arm("BC:RL = 1000:1", w_rl=0.001),
    "bc_1_rl_1000": Arm("BC:RL = 1:1000", w_bc=0.001, w_rl=1),
    **{f"flat_language_{w}": Arm(f"flat, language weight {w}", Start("flat", w_language=w)) for w in (0, 5)},
    **{f"bc_rl_share_{share}": Arm("BC+RL", Start(on_task_share=share / 100)) for share in (25, 100)},
    **{f"bc_share_{share}": Arm("BC alone", Start(on_task_share=share / 100), w_rl=0) for share in (25, 100)},
}


def complete(study: Study, names: Sequence[str], seeds: Iterable[int]) -> None:
    def is_done(name: str, seed: int) -> bool:
        return bool(tables.read_rows(study.results / SUCCESS, arm=name, observation=study.observation, seed=seed))

    for name in names:
        _, start, w_bc, w_rl = ARMS[name]
        settings = study.size._asdict() | start._asdict() | {"w_bc": w_bc, "w_rl": w_rl}
        rows = tables.read_rows(study.results / SUCCESS, arm=name, observation=study.observation)
        provenance.claim(study.results / SUCCESS, f"{name} from {study.observation}", settings, bool(rows))
    study.complete([(name, seed) for seed in seeds for name in names], is_done, functools.partial(_run, study))


def _run(study: Study, name: str, seed: int) -> None:
    _, start, w_bc, w_rl = ARMS[name]
    agent = study.train(name, seed, start, {f"{start.role}.w_bc": w_bc, f"{start.role}.w_rl": w_rl})
    folder = study.folder(name, seed)

    points = [row for row in metrics.read(folder) if f"success/{envs.TASKS[0]}" in row]
    if w_bc:
        before = read_evaluation(study.warm_up(start, seed)).success
        points.insert(0, {"update": 0, "env_steps": 0} | {f"success/{task}": before[task] for task in before})
    rows: dict[str, list[dict]] = {table: [] for table in _COLUMNS}
    for task, success in read_evaluation(folder).success.items():
        rows[SUCCESS].append({"task": task, "success": round(success, 4)})
        rows[CURVES] += [
            {"task": task, "update": at["update"], "steps": at["env_steps"], "success": round(at[f"success/{task}"], 4)}
            for at in points
        ]
        if start == Start():
            commands, lengths = speech.listen_in(agent, task, seed)
            rows[COMMANDS] += [{"task": task, "command": key, "count": commands[key]} for key in sorted(commands)]
            rows[INSTRUCTIONS] += [{"task": task, "instructions": n, "episodes": lengths[n]} for n in sorted(lengths)]
    owner = {"arm": name, "observation": study.observation, "seed": seed}
    for table, columns in _COLUMNS.items():
        tables.replace_rows(study.results / table, owner, rows[table], ("arm", "observation", "task", "seed", *columns))
