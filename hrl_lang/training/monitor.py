"""Watches one stage from the leading host: progress, metrics, and evaluation at the points of the curves."""

import contextlib
from pathlib import Path

import jax

from hrl_lang import progress
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.config import Role
from hrl_lang.demos.batching import Corpus
from hrl_lang.training import evaluation
from hrl_lang.training.learner import Learner
from hrl_lang.training.metrics import MetricsLog

_HELD_OUT_BATCHES = 9


class Monitor(contextlib.ExitStack):
    def __init__(self, agent: Agent, learner: Learner, held_out: Corpus | None, seed: int) -> None:
        super().__init__()
        self._agent, self._learner, self._seed = agent, learner, seed
        self._role: Role = learner.network.role
        self._held_out = held_out and learner.read(held_out, range(_HELD_OUT_BATCHES))

    def open(self, run: Path, resumed_at: int) -> None:
        label = "flat" if self._role == "flat" else f"{self._role} level"
        self._log = self.enter_context(contextlib.closing(MetricsLog(run, self._role, resumed_at)))
        self._bar = self.enter_context(progress.bar(label, self._learner.stage.updates, "update", resumed_at))

    def record(self, update: int, row: dict[str, float], params: Params | None) -> bool:
        """Logs `row`, with an evaluation of `params` if they are given. True once `evaluation.stop_at` is reached."""
        row = row if params is None else row | self._evaluate(jax.device_put(params))
        self._log.write(update, row)
        self._bar.update(update - self._bar.n)
        success = [rate for name, rate in row.items() if name.startswith("success/")]
        return 0 < self._agent.config.evaluation.stop_at <= min(success, default=0)

    def _evaluate(self, params: Params) -> dict[str, float]:
        row, schedule = {}, self._agent.config.evaluation
        if self._held_out is not None:
            sight = self._agent.world.make(), self._agent.perceiver
            row["held_out_loss"] = float(self._learner.held_out_loss(params, self._held_out, *sight))
            self._bar.set_postfix_str(f"held-out loss {row['held_out_loss']:.2f}", refresh=False)
        if self._role != "low" or self._agent.guide:
            # The curves have levels of their own, after those of the final evaluation.
            trained = self._agent.with_params(self._role, params)
            result = evaluation.evaluate(trained, schedule.curve_episodes, self._seed, schedule.episodes)
            row |= {f"success/{task}": rate for task, rate in result.success.items()}
            row |= {f"return/{task}": mean for task, mean in result.returns.items()}
            self._bar.set_postfix_str(result.summary(), refresh=False)
        return row
