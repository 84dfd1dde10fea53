"""Trains one network of an agent, in calls of a few updates with checkpoints between them."""

import contextlib
import functools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang import progress
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.guided import Directing, PlanPractice
from hrl_lang.agents.network import Params
from hrl_lang.agents.policy import Level
from hrl_lang.agents.practice import Practice
from hrl_lang.config import Role
from hrl_lang.demos.batching import Batch, Corpus
from hrl_lang.demos.scripts import scripts_of
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import END
from hrl_lang.subgoals import alignment
from hrl_lang.training import folder, hosts, sharding, signals
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.data import Corpora
from hrl_lang.training.learner import Learner
from hrl_lang.training.monitor import Monitor

_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL = 25, 2**28
_MAX_SECONDS_UNSAVED = 300


def learner_for(agent: Agent, role: Role, corpus: Corpus | None = None) -> Learner:
    stage, network = agent.config.stage(role), agent.network(role)
    if corpus is not None and role != "low" and not agent.guide:
        lengths = 1 + np.sum(corpus.sentences != END, axis=1)[corpus.turns.sentence]
        if network.standing_orders:
            lengths = np.where(np.diff(corpus.turns.sentence, prepend=0) == 0, 1, lengths)
            network = network.clone(usual_lengths=(int(lengths.max()), math.ceil(lengths.mean() + 1)))
        elif lengths.mean() > network.usual_lengths[1]:
            network = network.clone(usual_lengths=(int(lengths.max()),) * 2)
    sizes = {f"{role}.batch": stage.batch} | ({f"{role}.envs": stage.envs} if stage.w_rl else {})
    return Learner(network, stage, sharding.mesh_for(sizes))


def train(
    run: Path,
    agent: Agent,
    role: Role,
    corpora: Corpora,
    key: PRNGKeyArray,
    seed: int,
    initial: Params | None,
) -> Params:
    """Goes on from the newest checkpoint, if any. `agent` has the networks below `role`, and they stay as they are."""
    corpus = corpora.drilled if role == "low" and corpora.drilled else corpora.trained
    learner = learner_for(agent, role, corpus)
    stage, mesh, points = learner.stage, learner.mesh, agent.config.evaluation.curve_points
    corpus = corpus if stage.w_bc else None
    per_call = _updates_per_call(learner, corpus, points)
    # Frames cost many times more than objects, so a level learns from what is really in view until near its end.
    perceives_from = stage.updates * (1 - agent.config.perception.perceived_share) if agent.perceiver else 0
    early, late = (
        (environment(run, one, role), one.world.make(), one.perceiver) for one in (agent.without_perceiver(), agent)
    )

    def batches_from(first: int) -> Batch | None:
        batches = None if corpus is None else learner.read(corpus, range(first, first + per_call))
        return sharding.put(batches, mesh, sharding.split_at(2))

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder.checkpoints_path(run, role), mesh)))
        state = checkpoints.restore(learner.start(early[0], key, initial))
        resumed_at, saved_at = int(state.update), time.monotonic()
        monitor = stack.enter_context(Monitor(agent, learner, corpora.held_out, seed))
        held, batches = stack.enter_context(signals.Held()), batches_from(resumed_at)
        hosts.on_leader(lambda: monitor.open(run, resumed_at))
        compiling = None
        if resumed_at < stage.first_rl_update < stage.updates and mesh is None:
            # RL's update is slow to compile, and cloning leaves a core free for that.
            env, *sight = late if stage.first_rl_update + per_call > perceives_from else early
            lowered = Learner.train.lower(learner, state, env, batches, per_call, True, *sight)
            compiling = stack.enter_context(ThreadPoolExecutor(1)).submit(lowered.compile)

        for before in range(resumed_at, stage.updates, per_call):
            started, update = time.monotonic(), before + per_call
            env, *sight = late if update > perceives_from else early
            if compiling and before == stage.first_rl_update:
                compiling.result()
            state, metrics = learner.train(state, env, batches, per_call, before >= stage.first_rl_update, *sight)
            batches = batches_from(update)  # While the devices work.
            row = _row(learner, 1 if agent.guide else agent.config.turn.steps, update, sharding.to_host(metrics, mesh))
            row["updates_per_second"] = per_call / (time.monotonic() - started)

            at_point = before * points // stage.updates != update * points // stage.updates
            params = sharding.to_host(state.params, mesh) if at_point else None
            if hosts.on_leader(functools.partial(monitor.record, update, row, params)):
                break  # With no checkpoint, or a resumed run would go on from here.
            signal, overdue = hosts.largest(held.pending, time.monotonic() - saved_at > _MAX_SECONDS_UNSAVED)
            if at_point or signal or overdue:
                checkpoints.save(state)
                saved_at = time.monotonic()
            if signal:
                progress.note(f"Saved update {update} of {stage.updates}.")
                held.release(signal)
    return sharding.to_host(state.params, mesh)


def environment(run: Path, agent: Agent, role: Role) -> Environment:
    """What the network acts in during RL. Only training meets a moved reward; evaluation has the task's own."""
    env, config = agent.world.make(), agent.config
    if agent.guide and role == "low":
        return PlanPractice(env, agent.guide, config.low.patience, config.low.revisit_cost, agent.inputs)
    if agent.guide:
        return Directing(env, agent.guide, Level(agent.network("low"), agent.params["low"]), config.turn.steps)
    if role == "low":
        return Practice(env, agent.encode(env.subgoal_sentences), config.turn.steps) if config.low.w_rl else env
    if subgoals := alignment.read(run, agent):
        env = subgoals.wrap(env)
    elif config.redistribution.by_hand and (scripts := scripts_of(agent.world)):
        env = scripts.hand_shaped(env)
    slow_share = config.high.slow_share if config.has_standing_orders else 0.0
    return agent.hierarchy(env).replace(slow_share=slow_share) if role == "high" else agent.perceived(env)


def _updates_per_call(learner: Learner, corpus: Corpus | None, points: int) -> int:
    """Calls of one length need one compilation for each phase."""
    stage = learner.stage
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(corpus and learner.read(corpus, range(1))))
    longest = max(1, min(_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL // max(1, size), stage.updates // points))
    whole = math.gcd(stage.updates, stage.first_rl_update)
    return max(length for length in range(1, longest + 1) if whole % length == 0)


def _row(learner: Learner, turn_steps: int, update: int, metrics: dict[str, jax.Array]) -> dict[str, float]:
    stage, role = learner.stage, learner.network.role
    row = {name: float(np.mean(values)) for name, values in metrics.items()}
    if not all(map(math.isfinite, row.values())):
        raise InputError(
            f"The loss became NaN by update {update}, and the checkpoints before it are kept. "
            f"Start a new run with a lower {role}.learning_rate, or look for NaN in what the environment gives."
        )
    steps_per_update = stage.envs * stage.unroll * (turn_steps if role == "high" else 1)
    return row | {"env_steps": max(0, update - stage.first_rl_update) * steps_per_update}
