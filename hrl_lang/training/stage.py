"""Trains one network of an agent, in calls of a few updates with checkpoints between them."""

import contextlib
import functools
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
from hrl_lang.demos.batching import Batch, Corpus
from hrl_lang.envs import Environment
from hrl_lang.envs.keygate.shaping import HandShaped
from hrl_lang.errors import InputError
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.training import hosts, sharding, signals, subgoals
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.learner import Learner, Recipe
from hrl_lang.training.monitor import Monitor

_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL = 25, 2**28
_MAX_SECONDS_UNSAVED = 300


def learner_for(agent: Agent, role: Role) -> Learner:
    settings = agent.config[role]
    recipe = Recipe(**{key: value for key, value in settings.items() if key not in ("network", "source", "rewordings")})
    sizes = {f"{role}.batch": recipe.batch} | ({f"{role}.envs": recipe.envs} if recipe.w_rl else {})
    return Learner(agent.network(role), recipe, sharding.mesh_for(sizes))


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
    recipe, mesh, points = learner.recipe, learner.mesh, agent.config["evaluation"]["curve_points"]
    corpus = corpus if recipe.w_bc else None
    per_call = _updates_per_call(learner, corpus, points)

    def batches_from(first: int) -> Batch | None:
        batches = None if corpus is None else learner.read(corpus, range(first, first + per_call))
        return sharding.put(batches, mesh, sharding.split_at(2))

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(run / "checkpoints" / role, mesh)))
        state = checkpoints.restore(learner.start(env, key, initial))
        resumed_at, saved_at = int(state.update), time.monotonic()
        monitor = stack.enter_context(Monitor(agent, learner, held_out, seed))
        held, batches = stack.enter_context(signals.Held()), batches_from(resumed_at)
        hosts.on_leader(lambda: monitor.open(run, resumed_at))

        for before in range(resumed_at, recipe.updates, per_call):
            started, update = time.monotonic(), before + per_call
            state, metrics = learner.train(state, env, batches, per_call, with_rl=before >= recipe.first_rl_update)
            batches = batches_from(update)  # While the devices work.
            row = _row(learner, update, sharding.to_host(metrics, mesh))
            row["updates_per_second"] = per_call / (time.monotonic() - started)

            at_point = before * points // recipe.updates != update * points // recipe.updates
            params = sharding.to_host(state.params, mesh) if at_point else None
            if hosts.on_leader(functools.partial(monitor.record, update, row, params)):
                break  # With no checkpoint, or a resumed run would go on from here.
            signal, overdue = hosts.largest(held.pending, time.monotonic() - saved_at > _MAX_SECONDS_UNSAVED)
            if at_point or signal or overdue:
                checkpoints.save(state)
                saved_at = time.monotonic()
            if signal:
                progress.note(f"Saved update {update} of {recipe.updates}.")
                held.release(signal)
    return sharding.to_host(state.params, mesh)


def _environment(run: Path, agent: Agent) -> Environment:
    """Only training meets a moved reward. Evaluation builds its own environments."""
    world = agent.world(agent.tasks)
    if plan := subgoals.read(run, agent):
        world = plan.paying(world)
    return agent.around(HandShaped(world) if agent.config["redistribution"]["by_hand"] else world)


def _updates_per_call(learner: Learner, corpus: Corpus | None, points: int) -> int:
    """Calls of one length need one compilation for each phase."""
    recipe = learner.recipe
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(corpus and learner.read(corpus, range(1))))
    longest = max(1, min(_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL // max(1, size), recipe.updates // points))
    whole = math.gcd(recipe.updates, recipe.first_rl_update)
    return max(length for length in range(1, longest + 1) if whole % length == 0)


def _row(learner: Learner, update: int, metrics: dict[str, jax.Array]) -> dict[str, float]:
    recipe, role = learner.recipe, learner.network.role
    row = {name: float(np.mean(values)) for name, values in metrics.items()}
    if not all(map(math.isfinite, row.values())):
        raise InputError(
            f"The loss became NaN by update {update}, and the checkpoints before it are kept. "
            f"Start a new run with a lower {role}.learning_rate, or look for NaN in what the environment gives."
        )
    steps_per_update = recipe.envs * recipe.unroll * (STEPS_PER_SENTENCE if role == "high" else 1)
    return row | {"env_steps": max(0, update - recipe.first_rl_update) * steps_per_update}
