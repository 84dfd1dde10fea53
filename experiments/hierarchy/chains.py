"""The rewards that are compared on three-stage KeyChain, and the tables that they fill."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from experiments import provenance, tables
from experiments.hierarchy.study import Settings, Start, Study
from hrl_lang.demos import curation
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.training import metrics
from hrl_lang.training.folder import read_evaluation
from hrl_lang.worlds.keygate.options import CHAIN
from hrl_lang.worlds.keygate.players import scripted

ENDS, CURVES = "key_chain.csv", "key_chain_curves.csv"
GOAL, STAGES, CHAINS = 0.8, 3, 10


class Arm(NamedTuple):
    label: str
    settings: Settings
    chains: int = CHAINS  # The successes that it clones, and aligns.


_ALIGNED, _AUTOMATIC = {"redistribution.demos": CHAINS}, {"redistribution.named_features": False}
COMPARED = {
    "late": Arm("late", {}),
    "shaped": Arm("shaped by hand", {"redistribution.by_hand": True}),
    "plan": Arm("plan, chosen events", _ALIGNED),
    "plan_automatic": Arm("plan, automatic events", _ALIGNED | _AUTOMATIC),
    "profile": Arm("profile, chosen events", _ALIGNED | {"redistribution.in_order": False}),
    "late_repeated": Arm("late, with repeated cloning", {"demos.chain_share": 0.1}),
}
ARMS = COMPARED | {
    "plan_corrected": Arm("plan, with the correction", _ALIGNED | {"redistribution.correction": True}),
    "plan_repeated": Arm("plan, with repeated cloning", _ALIGNED | {"demos.chain_share": 0.1}),
    "plan_2": Arm("plan, chosen events, 2 demonstrations", {"redistribution.demos": 2}, chains=2),
}


def complete(study: Study, names: Sequence[str], seeds: Iterable[int]) -> None:
    def is_done(job: str, seed: int) -> bool:
        return bool(tables.read_rows(study.results / ENDS, arm=job.removeprefix("chain_"), seed=seed))

    for name in names:
        settings = {**study.size._asdict(), **ARMS[name].settings, "chains": ARMS[name].chains, "stages": STAGES}
        rows = tables.read_rows(study.results / ENDS, arm=name)
        provenance.claim(study.results / ENDS, name, settings | {"goal": GOAL}, bool(rows))
    jobs = [(f"chain_{name}", seed) for seed in seeds for name in names]
    study.complete(jobs, is_done, functools.partial(_run, study))


def _run(study: Study, job: str, seed: int) -> None:
    name, size, folder = job.removeprefix("chain_"), study.size, study.folder(job, seed)
    arm = ARMS[name]
    solved = study.stored("demos_chains", seed, lambda: [scripted.solved_chains(CHAINS, seed, STAGES)])
    demos = Demonstrations.join([study.corpus(Start(), seed), curation.select(solved, range(arm.chains))])
    settings = {"env.tasks": CHAIN, "env.stages": STAGES, "demos.chain_share": 0.0, "high.updates": size.chain_cap}
    settings |= {"evaluation.curve_points": size.chain_cap // size.chain_interval, "evaluation.stop_at": GOAL}
    study.train(job, seed, Start(), settings | {"evaluation.episodes": min(256, size.levels), **arm.settings}, demos)

    measure, owner = f"success/{CHAIN}", {"arm": name, "seed": seed}
    rows = (row for row in metrics.read(folder) if measure in row)
    curve = [{"steps": row["env_steps"], "success": round(row[measure], 4)} for row in rows]
    tables.replace_rows(study.results / CURVES, owner, curve, (*owner, *curve[0]))
    # The final evaluation has other levels than the curve, whose last point stopped the run.
    end = {"steps": curve[-1]["steps"], "capped": int(curve[-1]["success"] < GOAL)}
    end["success"] = round(read_evaluation(folder).success[CHAIN], 4)
    tables.replace_rows(study.results / ENDS, owner, [end], (*owner, *end))
