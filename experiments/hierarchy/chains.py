"""The rewards that are compared on three-stage KeyChain, and the tables that they fill."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from experiments import tables
from experiments.hierarchy.study import Settings, Start, Study
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs.registry import CHAIN
from hrl_lang.players import scripted
from hrl_lang.training import metrics

STEPS, DESIGNS, CURVES = "key_chain.csv", "key_chain_designs.csv", "key_chain_curves.csv"
GOAL, STAGES, CHAINS = 0.8, 3, 10


class Arm(NamedTuple):
    label: str
    settings: Settings
    row: Settings  # What names it in its table.

    @property
    def table(self) -> str:
        return STEPS if "reward" in self.row else DESIGNS


def _design(name: str, label: str, settings: Settings) -> dict[str, Arm]:
    return {name: Arm(label, settings, {"design": name})}


_TEN, _REPEATED = {"redistribution.demos": 10}, {"demos.chain_share": 0.1}
COMPARED = {
    **{
        f"redistributed_{n}": Arm(
            f"redistributed, {n} demonstrations", {"redistribution.demos": n}, {"reward": "redistributed", "demos": n}
        )
        for n in (10, 5, 2)
    },
    "shaped": Arm("shaped by hand", {"redistribution.by_hand": True}, {"reward": "shaped", "demos": 0}),
    "late": Arm("late", {}, {"reward": "late", "demos": 0}),
}
OTHER_DESIGNS = {
    **_design("profile", "redistributed, 10, by the profile", _TEN | {"redistribution.in_order": False}),
    **_design("corrected", "redistributed, 10, with the correction", _TEN | {"redistribution.correction": True}),
    **_design("cloned_redistributed", "redistributed, 10, with repeated cloning", _TEN | _REPEATED),
    **_design("cloned_late", "late, with repeated cloning", _REPEATED),
}
ARMS = COMPARED | OTHER_DESIGNS


def complete(study: Study, names: Sequence[str], seeds: Iterable[int]) -> None:
    def is_done(name: str, seed: int) -> bool:
        arm = ARMS[name.removeprefix("chain_")]
        return bool(tables.read_rows(study.results / arm.table, **arm.row, seed=seed))

    jobs = [(f"chain_{name}", seed) for seed in seeds for name in names]
    study.complete(jobs, is_done, functools.partial(_run, study))


def _run(study: Study, job: str, seed: int) -> None:
    name, size = job.removeprefix("chain_"), study.size
    arm = ARMS[name]
    demos = Demonstrations.join([study.corpus(Start().on_task_share), _solved(seed)])
    settings = {"env.tasks": CHAIN, "env.stages": STAGES, "high.updates": size.chain_cap}
    settings |= {"evaluation.curve_points": size.chain_cap // size.chain_interval, "evaluation.stop_at": GOAL}
    study.train(job, seed, Start(), settings | {"evaluation.episodes": min(256, size.levels), **arm.settings}, demos)

    measure = f"success/{CHAIN}"
    rows = (row for row in metrics.read(study.folder(job, seed)) if measure in row)
    curve = [{"steps": row["env_steps"], "success": round(row[measure], 4)} for row in rows]
    tables.replace_rows(study.results / CURVES, {"arm": name, "seed": seed}, curve, ("arm", "seed", "steps", "success"))
    result = {"steps": curve[-1]["steps"], "capped": int(curve[-1]["success"] < GOAL)}
    tables.replace_rows(study.results / arm.table, {**arm.row, "seed": seed}, [result], (*arm.row, "seed", *result))


@functools.cache
def _solved(seed: int) -> Demonstrations:
    return scripted.solved_chains(CHAINS, seed, STAGES)
