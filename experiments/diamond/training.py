"""The two stages of every method, both run by the project's learner: cloning, then cloning plus V-trace."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from experiments.diamond.examples import Examples
from experiments.diamond.subgoals import Guided
from experiments.diamond.task import make_worlds
from hrl_lang import progress
from hrl_lang.agents.network import Network, Params
from hrl_lang.config import Stage
from hrl_lang.errors import InputError
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.learner import Learner
from hrl_lang.training.metrics import MetricsLog

_UPDATES_PER_ROUND = 50
_ROUNDS_PER_CHECKPOINT = 5


def _setting(default: float, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": help})


@dataclasses.dataclass(frozen=True)
class Settings:
    """What the methods share. Each field is a flag of the launcher."""

    demos: int = _setting(10, "Successful episodes of the scripted player.")
    steps: int = _setting(8_000_000, "Environment steps for each method, the scripted player's included.")
    episodes: int = _setting(5000, "Unseen worlds to evaluate on.")
    width: int = _setting(64, "Of an agent's hidden layers.")
    smoothing: float = _setting(0.1, "The share of demonstrated moves that is replaced by random ones.")
    cloning_updates: int = _setting(400, "Updates of the first stage.")
    cloning_rate: float = _setting(2e-3, "The first stage's learning rate.")
    envs: int = _setting(128, "Episodes played side by side.")
    unroll: int = _setting(16, "Steps of each episode in an update.")
    worlds: int = _setting(128, f"New worlds for every {_UPDATES_PER_ROUND} updates.")
    rate: float = _setting(5e-4, "The second stage's learning rate.")
    w_bc: float = _setting(0.1, "The weight of cloning beside V-trace.")
    w_value: float = _setting(0.1, "The weight of the value loss.")
    discount: float = _setting(0.98, "Per step.")
    trace_decay: float = _setting(0.8, "V-trace's lambda.")

    def cloning(self) -> Stage:
        return Stage(self.cloning_updates, 32, self.unroll, self.cloning_rate, weight_decay=0, w_rl=0, envs=0)

    def reinforcing(self, steps_spent: int) -> Stage:
        """As many updates as fit in the budget; in whole rounds if there are several, to compile only once."""
        updates = (self.steps - steps_spent) // (self.envs * self.unroll)
        if updates < 1:
            raise InputError(f"The demonstrations took {steps_spent} steps and left none for training; raise --steps.")
        updates -= updates % _UPDATES_PER_ROUND if updates > _UPDATES_PER_ROUND else 0
        shared = {name: getattr(self, name) for name in ("envs", "w_bc", "w_value", "discount", "trace_decay")}
        return Stage(updates, 8, self.unroll, self.rate, weight_decay=0, w_rl=1, warm_up_share=0, **shared)


def train(
    folder: Path,
    env: Guided,
    examples: Examples,
    network: Network,
    stage: Stage,
    key: PRNGKeyArray,
    initial: Params | None = None,
) -> Params:
    """Goes on from the newest checkpoint in `folder`, if any. Each round has as many new worlds as `env` has."""
    learner, (start_key, worlds_key) = Learner(network, stage), jax.random.split(key)
    state = learner.start(env, start_key, initial)

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder / "checkpoints")))
        state = checkpoints.restore(state)
        resumed_at = int(state.update)
        log = stack.enter_context(contextlib.closing(MetricsLog(folder, folder.name, resumed_at)))
        bar = stack.enter_context(progress.bar(folder.name, stage.updates, "update", resumed_at))
        for before in range(resumed_at, stage.updates, _UPDATES_PER_ROUND):
            updates = min(_UPDATES_PER_ROUND, stage.updates - before)
            if stage.w_rl:
                env = with_worlds(env, jax.random.fold_in(worlds_key, before), len(env.task.worlds.key))
            update = before + updates
            batches = examples.read(np.arange(before, update), stage.batch, stage.unroll) if stage.w_bc else None
            state, metrics = learner.train(state, env, batches, updates, with_rl=bool(stage.w_rl))
            row = {name: float(np.mean(values)) for name, values in jax.device_get(metrics).items()}
            log.write(update, row | {"env_steps": update * stage.envs * stage.unroll})
            if update == stage.updates or update % (_ROUNDS_PER_CHECKPOINT * _UPDATES_PER_ROUND) == 0:
                checkpoints.save(state)
            bar.update(updates)
    return state.params


def with_worlds(env: Guided, key: PRNGKeyArray, count: int) -> Guided:
    return env.replace(task=env.task.replace(worlds=make_worlds(env.task.craftax, key, count)))
