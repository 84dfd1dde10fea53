"""Trains one network of an agent, with progress, metrics, evaluation and checkpoints."""

import contextlib
import math
import time
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang import progress
from hrl_lang.agents import Role
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.demos.batching import Corpus
from hrl_lang.envs import Environment
from hrl_lang.envs.keygate.shaping import HandShaped
from hrl_lang.errors import InputError
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.training import evaluation, reuse, subgoals
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.learner import Learner, Recipe
from hrl_lang.training.metrics import MetricsLog

_MAX_UPDATES_PER_CALL = 25


def learner_for(agent: Agent, role: Role) -> Learner:
    recipe = {key: value for key, value in agent.config[role].items() if key not in ("network", "source", "rewordings")}
    return Learner(agent.network(role), Recipe(**recipe))


def _environment(run: Path, agent: Agent) -> Environment:
    """Only training meets a moved reward. Evaluation builds its own environments."""
    world = agent.world(agent.tasks)
    if plan := subgoals.read(run, agent):
        world = plan.paying(world)
    return agent.around(HandShaped(world) if agent.config["redistribution"]["by_hand"] else world)


def train(
    run: Path,
    agent: Agent,
    role: Role,
    corpora: tuple[Corpus, Corpus] | None,
    key: PRNGKeyArray,
    seed: int,
    initial: Params | None,
) -> Params:
    """Goes on from the newest checkpoint, if any. `agent` has the networks below `role`, and they stay as they are."""
    learner, env, (corpus, held_out) = learner_for(agent, role), _environment(run, agent), corpora or (None, None)
    recipe, schedule = learner.recipe, agent.config["evaluation"]
    # Calls of one length need one compilation for each phase.
    whole = math.gcd(recipe.updates, recipe.first_rl_update)
    longest = max(1, min(_MAX_UPDATES_PER_CALL, recipe.updates // schedule["curve_points"]))
    per_call = max(length for length in range(1, longest + 1) if whole % length == 0)
    steps_per_update = recipe.envs * recipe.unroll * (STEPS_PER_SENTENCE if role == "high" else 1)

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(run / "checkpoints" / role)))
        state = learner.start(env, corpus, key)
        if initial is not None:
            state = state.replace(params=reuse.grown(initial, state.params))
        state = checkpoints.restore(state)
        resumed_at = int(state.update)
        log = stack.enter_context(contextlib.closing(MetricsLog(run, role, resumed_at)))
        bar = stack.enter_context(
            progress.bar(f"{role} level" if role != "flat" else role, recipe.updates, "update", resumed_at)
        )

        for before in range(resumed_at, recipe.updates, per_call):
            started, update = time.perf_counter(), before + per_call
            state, metrics = learner.train(state, env, corpus, per_call, with_rl=before >= recipe.first_rl_update)
            row = {name: float(np.mean(values)) for name, values in jax.device_get(metrics).items()}
            if not all(map(math.isfinite, row.values())):
                raise InputError(
                    f"The loss became NaN by update {update}; start a new run with a lower {role}.learning_rate."
                )
            row["env_steps"] = max(0, update - recipe.first_rl_update) * steps_per_update
            row["updates_per_second"] = per_call / (time.perf_counter() - started)

            at_point = len({count * schedule["curve_points"] // recipe.updates for count in (before, update)}) > 1
            if at_point and held_out is not None:
                row["held_out_loss"] = float(learner.held_out_loss(state.params, held_out))
                status = f"held-out loss {row['held_out_loss']:.2f}"
            if at_point and role != "low":
                # The curves have levels of their own, after those of the final evaluation.
                trained = agent.with_params(role, state.params)
                result = evaluation.evaluate(trained, schedule["curve_episodes"], seed, schedule["episodes"])
                row |= {f"success/{task}": rate for task, rate in result.success.items()}
                row |= {f"return/{task}": mean for task, mean in (result.returns or {}).items()}
                status = result.summary()
            log.write(update, row)
            success = [rate for name, rate in row.items() if name.startswith("success/")]
            if 0 < schedule["stop_at"] <= min(success, default=0):
                break  # With no checkpoint, or a resumed run would go on from here.
            if at_point:
                checkpoints.save(state)
                bar.set_postfix_str(status, refresh=False)
            bar.update(per_call)
    return state.params
