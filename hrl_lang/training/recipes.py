"""The kinds of agent. Each has a config of its own and a list of stages, each a task, a learner and data."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hrl_lang import progress, sharding
from hrl_lang.agents import vector
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.inputs import Grid
from hrl_lang.agents.network import Network
from hrl_lang.config import OffPolicyConfig, Role
from hrl_lang.demos.batching import Batch, Corpus
from hrl_lang.envs import BoxSpec, Environment, names
from hrl_lang.goals.chooser import ChoiceTask
from hrl_lang.goals.labels import Labels
from hrl_lang.goals.task import GoalTask, PlanTask
from hrl_lang.language.tokenizer import END
from hrl_lang.learners import nudges
from hrl_lang.learners.off_policy import OffPolicy
from hrl_lang.learners.vtrace import VTrace
from hrl_lang.training import additions, data, folder, hosts, practice, redistribution, reuse
from hrl_lang.training.additions import Stages
from hrl_lang.training.collector import Collector
from hrl_lang.training.data import Corpora
from hrl_lang.training.replaying import Replaying
from hrl_lang.training.request import Request
from hrl_lang.training.stage import Phase, Stage

_HELD_OUT_BATCHES = 9


def prepare(run: Path, request: Request) -> tuple[Agent, Stages]:
    """Returns the run's agent, without weights yet, and its stages. The result is deterministic."""
    agent, corpora, stages = _RECIPES[request.config.agent](run, request)
    return agent, additions.of(agent.world).stages(stages, corpora)


def _with_plan(run: Path, request: Request) -> tuple[Agent, Corpora, Stages]:
    """The main recipe. The low level learns the plan's goals, and then, if needed, a high level learns to choose."""
    assert request.plan and request.demos
    hosts.on_leader(functools.partial(folder.keep_plan, run, request.plan))
    agent: Any = folder.blank_agent(run, request.world)
    env, config = agent.world.make(), agent.config
    if isinstance(config, OffPolicyConfig):
        return agent, Corpora(), {"low": functools.partial(_off_policy_stage, run, request)}
    corpora = Corpora(Labels.of(agent.steps, request.demos, env).corpus(request.demos))

    def low(agent: Any) -> Stage:
        cost = config.low.revisit_cost
        views = tuple(one for one in agent.inputs if isinstance(one, Grid) and one.usual_change and cost)
        task = PlanTask(env, agent.tracker(env), config.low.patience, cost, views)
        return vtrace_stage(agent, "low", task, corpora)

    def high(agent: Any) -> Stage:
        task = ChoiceTask(env, agent.tracker(env), agent.level("low"), config.turn.steps)
        return vtrace_stage(agent, "high", task, corpora)

    return agent, corpora, {"low": low, "high": high}


def _off_policy_stage(run: Path, request: Request, agent: Any) -> Stage:
    demos, init = request.demos, request.fields["init"]
    assert demos
    env, config, network = agent.world.make(), agent.config.low, agent.network("low")
    if failures := sum(not episode.success for episode in demos.episodes):
        progress.note(f"{failures} of the demonstrations failed. Each is imitated up to the last step that it reaches.")
    shown = practice.demonstrated(demos, agent.tracker(env), network)
    named = vector.entries_of(env.observation_spec, names.spans(env)) if isinstance(env.action_spec, BoxSpec) else {}
    learner = OffPolicy(network, config, nudges.fit(shown, named, network.inputs))
    gathering = practice.Practice(network, config.noise, config.patience)
    earlier = reuse.path_of(init) / folder.REPLAY if init else None
    runner = Replaying(learner, gathering, agent.tracker(env), env, shown, run / folder.REPLAY, earlier)
    phases, pace = [Phase(0, env, env), Phase(config.first_rl_update, env, env, acts=True)], config.steps_per_update
    return Stage("low", learner, config.updates, phases, None, steps_per_update=pace, is_evaluated=True, runner=runner)


def _hierarchical(run: Path, request: Request) -> tuple[Agent, Corpora, Stages]:
    """The language paper's recipe: a low level learns to follow the Setter's sentences, a high level to say them."""
    agent, corpora = _with_sentences(run, request)
    config: Any = agent.config

    def low(agent: Agent) -> Stage:
        env = agent.perceived(agent.world.make())
        task = GoalTask(env, agent.tracker(env), config.turn.steps) if config.low.w_rl and agent.tracker else env  # type: ignore[arg-type]
        stage = vtrace_stage(agent, "low", task, corpora._replace(trained=corpora.of_low_level or corpora.trained))
        return dataclasses.replace(stage, is_evaluated=False)

    def high(agent: Agent) -> Stage:
        slow_share = config.high.slow_share if config.has_standing_orders else 0.0
        return vtrace_stage(agent, "high", agent.hierarchy(_paid(run, agent)).replace(slow_share=slow_share), corpora)

    return agent, corpora, {"low": low, "high": high}


def _flat(run: Path, request: Request) -> tuple[Agent, Corpora, Stages]:
    agent, corpora = _with_sentences(run, request)
    return (
        agent,
        corpora,
        {"flat": lambda agent: vtrace_stage(agent, "flat", agent.perceived(_paid(run, agent)), corpora)},
    )


_RECIPES: dict[str, Callable[[Path, Request], tuple[Agent, Corpora, Stages]]] = {
    "subgoals": _with_plan,
    "hierarchical": _hierarchical,
    "flat": _flat,
}


def vtrace_stage(agent: Agent, role: Role, task: Environment, corpora: Corpora) -> Stage:
    """One network clones `corpora`, and after its warm-up also learns in `task`, as its settings say."""
    config, observer = agent.config.stage(role), agent.perceived(agent.world.make())
    network = _sized_for(agent.network(role), corpora.trained)
    mesh = sharding.mesh_for({f"{role}.batch": config.batch} | ({f"{role}.envs": config.envs} if config.w_rl else {}))
    learner = VTrace(network, config, mesh)

    def read(corpus: Corpus, updates: range) -> Batch:
        return corpus.read(updates, config.batch, config.unroll, role != "high", network.standing_orders)

    held_out = corpora.held_out and read(corpora.held_out, range(_HELD_OUT_BATCHES))
    return Stage(
        role,
        learner,
        config.updates,
        [Phase(0, task, observer), Phase(config.first_rl_update, task, observer, acts=True)],
        functools.partial(read, corpora.trained) if corpora.trained and config.w_bc else None,
        Collector(learner, config.envs, config.unroll, config.discount, config.spare_levels) if config.w_rl else None,
        agent.config.steps_per_update(role),
        mesh,
        (lambda params: float(learner.held_out_loss(params, held_out, observer))) if held_out else None,
        is_evaluated=True,
    )


def _with_sentences(run: Path, request: Request) -> tuple[Agent, Corpora]:
    seed = request.fields["seed"]
    header = folder.read_header(run)
    config: Any = header.config
    as_begun = dataclasses.replace(request.world, options=header.options)  # The defaults may have changed since.
    episodes = additions.of(as_begun).training_set(config, request.demos, seed)
    agent, corpora = data.prepare(run, config, request.world, episodes, request.demos, request.source)
    if config.redistribution.demos:
        aligned = request.demos or episodes.demos
        hosts.write_once(run / redistribution.NAMES, lambda: redistribution.find(run, agent, aligned, seed))
    return agent, corpora


def _paid(run: Path, agent: Agent) -> Environment:
    """Returns the top level's training environment, with redistributed or shaped reward. Evaluation has neither."""
    env, subgoals = agent.world.make(), redistribution.read(run, agent)
    return subgoals.wrap(env) if subgoals else additions.of(agent.world).shaped(env)


def _sized_for(network: Network, corpus: Corpus | None) -> Network:
    """Returns `network` with the corpus's usual sentence lengths, which make its decoder faster."""
    if corpus is None or network.role == "low" or network.meanings:
        return network
    lengths = 1 + np.sum(corpus.sentences != END, axis=1)[corpus.turns.sentence]
    if network.standing_orders:
        lengths = np.where(np.diff(corpus.turns.sentence, prepend=0) == 0, 1, lengths)
        return network.clone(usual_lengths=(int(lengths.max()), math.ceil(lengths.mean() + 1)))
    is_long = lengths.mean() > network.usual_lengths[1]
    return network.clone(usual_lengths=(int(lengths.max()),) * 2) if is_long else network
