"""Watches one stage from the leading host: progress, metrics, evaluations, and the best weights so far."""

import collections
import contextlib
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jax
import numpy as np

from hrl_lang import progress
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.training import evaluation, folder, metrics
from hrl_lang.training.stage import Stage

_NEARLY = 0.03  # Once success in training is this close to `evaluation.stop_at`, every call is evaluated.
_NOISELESS_EPISODES = 25  # Off-policy, that success must hold over this many episodes since the last evaluation.
# Off-policy, environment steps are expensive, and removing the last failures takes more of them than all the rest.
# So after this many steps the success that is needed to stop is lowered by the allowance.
_LONG_RUN, _ALLOWANCE = 75_000, 0.04
_CLONING_EPISODES = 20  # Cloning alone gets this few in a hosted environment, where failures run to the time limit.


class Monitor:
    def __init__(self, run: Path, stage: Stage, agent: Agent, seed: int, names_seed: bool = False) -> None:
        """`agent` has the networks of the earlier stages. With `names_seed`, the output is prefixed with the seed."""
        self._prefix = f"seed {seed}: " if names_seed else ""
        self._run, self._stage, self._agent, self._seed = run, stage, agent, seed
        self._best_path = folder.checkpoints_path(run, stage.name) / "best.npz"
        self._is_optional, self.schedule = stage.name in agent.config.optional_roles, agent.config.evaluation
        self._rows: list[Mapping[str, float]] = []  # The metrics of each call of the off-policy learner.
        self._evaluated_at = 0  # The number of rows that came before the last evaluation.
        self._compiling: threading.Thread | None = None

    def is_needless(self, is_late: bool) -> bool:
        """Returns whether to skip an optional stage: the agent has passed, time has run out, or it has no updates."""
        has_passed = any(row.get("passed") and row["stage"] != self._stage.name for row in metrics.read(self._run))
        return self._is_optional and (has_passed or is_late or not self._stage.updates)

    def compile_evaluation(self, params: Params) -> None:
        """Compiles the evaluation in a background thread, since tracing and training leave a core idle.

        It does nothing for a hosted simulator, which must not be disturbed.
        """
        agent = self._agent.with_params(self._stage.name, jax.device_put(params))

        def warm_up_evaluation() -> None:
            with contextlib.suppress(Exception):  # The first evaluation will meet the same error, and report it.
                evaluation.warm_up(agent)

        if self._stage.is_evaluated and not agent.world.make().is_hosted:
            self._compiling = threading.Thread(target=warm_up_evaluation)
            self._compiling.start()

    @contextlib.contextmanager
    def watching(self, resumed_at: int) -> Iterator[None]:
        name = self._stage.name
        label = f"{name} level" if name in ("low", "high") else name
        label, unit = ("training", "step") if self._stage.runner else (label, "update")
        total = self._position(self._stage.updates)
        with (
            contextlib.closing(metrics.MetricsLog(self._run, name, resumed_at)) as self._log,
            progress.bar(self._prefix + label, total, unit, self._position(resumed_at)) as self._bar,
        ):
            self._best_score = max(map(_score, metrics.read(self._run)), default=-math.inf)
            yield

    def wants_evaluation(self, update: int, row: Mapping[str, float]) -> bool:
        """Returns whether training success is near `stop_at`, or the off-policy learner has just finished cloning."""
        stage, goal = self._stage, self._stop_at(update)
        if not stage.runner:
            success = row.get("wins", 0) / row["episodes"] if row.get("episodes") else 0
            return stage.is_evaluated and goal > 0 and success >= goal - _NEARLY
        if "episodes" not in row:
            return update >= stage.first_rl_update
        self._rows.append(row)
        sums = _recent(self._rows, "episodes", self.schedule.curve_episodes)
        reached = (sums[f"reached/{at + 1}"] / max(1, sums["episodes"]) for at in range(len(self._agent.subgoals)))
        self._bar.set_postfix_str("reached " + " ".join(f"{share:.0%}" for share in reached), refresh=False)
        sums = _recent(self._rows[self._evaluated_at :], "noiseless_episodes", _NOISELESS_EPISODES)
        return goal > 0 and sums["noiseless_wins"] >= (goal - _NEARLY) * max(
            sums["noiseless_episodes"], _NOISELESS_EPISODES
        )

    def record(self, update: int, row: dict[str, float], params: Params | None) -> bool:
        """Logs `row`, with an evaluation of `params` if they are given. True if the agent has passed."""
        if params is not None and self._stage.held_out_loss:
            row["held_out_loss"] = self._stage.held_out_loss(jax.device_put(params))
            self._bar.set_postfix_str(f"held-out loss {row['held_out_loss']:.2f}", refresh=False)
        if params is not None and self._stage.is_evaluated:
            row |= self._evaluate(self._agent.with_params(self._stage.name, jax.device_put(params)), update)
            if row.get("passed") or self._is_best(row):
                folder.write_weights(self._best_path, params)
            self._best_score = max(self._best_score, _score(row))
        self._log.write(update, row)
        self._bar.update(self._position(update) - self._bar.n)
        return bool(row.get("passed"))

    def keep_best(self, last: Params) -> None:
        """Stores the weights that did best in evaluation, as the stage's own. An optional stage may have none."""
        if self._best_path.exists() or not self._is_optional:
            best = folder.read_weights(self._best_path) if self._best_path.exists() else last
            folder.write_weights(folder.params_path(self._run, self._stage.name), best)

    def _stop_at(self, update: int) -> float:
        is_long = self._stage.runner and self._position(update) >= _LONG_RUN
        return round(self.schedule.stop_at - (_ALLOWANCE if is_long else 0), 9)

    def _tick(self, _: int) -> None:
        self._bar.update(0)  # A slow evaluation must not look like a hang.

    def _position(self, update: int) -> int:
        """Returns the position on the progress bar: environment steps for the off-policy learner, or else updates."""
        stage = self._stage
        return max(0, update - stage.first_rl_update) * stage.steps_per_update if stage.runner else update

    def _is_best(self, row: Mapping[str, float]) -> bool:
        """Returns whether the weights evaluated in `row` should replace the best so far.

        Later weights are usually better, so earlier ones stay only if they lead by a standard error. An optional stage
        must improve on the best score.
        """
        if self._is_optional:
            return _score(row) > self._best_score
        best, is_success = self._best_score, any(name.startswith("success/") for name in row)
        return _score(row) >= best - (math.sqrt(max(0, best * (1 - best)) / self.schedule.curve_episodes) * is_success)

    def _evaluate(self, agent: Agent, update: int) -> dict[str, float]:
        """Evaluates on levels numbered after those of the final evaluation. A pass is confirmed on new levels."""
        if self._compiling:
            self._compiling.join()
        count, first, goal = self.schedule.curve_episodes, self.schedule.episodes, self._stop_at(update)
        has_only_cloned = self._stage.runner and update <= self._stage.first_rl_update
        some = min(count, _CLONING_EPISODES) if has_only_cloned and agent.world.make().is_hosted else count
        result = evaluation.evaluate(agent, some, self._seed, first, self._tick)
        self._bar.set_postfix_str(result.summary(), refresh=False)
        if self._stage.runner:
            steps = self._position(update)
            when = f"After {steps:,} steps" if steps else f"Cloning alone, after {update:,} updates"
            progress.note(f"{self._prefix}{when}: {result.summary()}.")
        self._evaluated_at = len(self._rows)
        row = {f"success/{task}": rate for task, rate in result.success.items()}
        row |= {f"return/{task}": mean for task, mean in result.returns.items()} | {"evaluation_steps": result.steps}
        if 0 < goal <= min(result.success.values(), default=0):
            fresh = evaluation.evaluate(agent, count, self._seed, first + update * count, self._tick)
            row["evaluation_steps"] += fresh.steps
            row["passed"] = int(min(fresh.success.values(), default=0) >= goal)
        return row


def _recent(rows: Sequence[Mapping[str, float]], counter: str, least: int) -> collections.Counter[str]:
    """Sums the latest rows, going back until `counter` reaches `least` or no rows are left."""
    sums = collections.Counter[str]()
    for row in reversed(rows):
        if sums[counter] >= least:
            break
        sums.update(row)
    return sums


def _score(row: Mapping[str, float]) -> float:
    """The mean success or, where that is undefined, the mean return."""
    for measure in ("success/", "return/"):
        if values := [value for name, value in row.items() if name.startswith(measure)]:
            return float(np.mean(values))
    return -math.inf
