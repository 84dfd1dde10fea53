"""What paying for sub-goals costs the learner."""

import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
from hrl_lang.subgoals import alignment

import hrl_lang
from experiments.benchmarks.timing import Results, race
from hrl_lang import envs
from hrl_lang.demos import batching
from hrl_lang.envs import registry, worlds
from hrl_lang.training import settings as configs
from hrl_lang.training import stage
from hrl_lang.worlds.keygate.players import scripted


def updates_per_second(tiny: bool) -> Results:
    """The shipped high level's updates in KeyChain, with and without sub-goals from ten demonstrations."""
    config = configs.build("cpu", {"env.tasks": registry.CHAIN, "redistribution.demos": 10})
    shipped = hrl_lang.load()
    config = dataclasses.replace(config, low=shipped.config.low, high=shipped.config.high)
    agent = dataclasses.replace(shipped, config=config, world=worlds.open_world(config.env))
    demos, learner, world = scripted.solved_chains(10, 0, 3), stage.learner_for(agent, "high"), agent.world.make()
    (corpus,) = batching.corpora(demos, [range(10)], agent.tokenizer, world, config.turn)
    batches = jax.device_put(learner.read(corpus, range(4)))
    with tempfile.TemporaryDirectory() as folder:
        alignment.find(Path(folder), agent, demos, seed=0)
        subgoals = alignment.read(Path(folder), agent)
    assert subgoals

    def updates(env: envs.Environment) -> Callable[[], object]:
        # Always from one state, since the sentences that a policy drifts to have a cost of their own.
        state = learner.start(env, jax.random.key(0), agent.params["high"])
        return lambda: jax.block_until_ready(
            learner.train(jax.tree.map(jax.numpy.copy, state), env, batches, 4, True, world)
        )

    rates = race(
        {"late": updates(agent.hierarchy(world)), "moved": updates(agent.hierarchy(subgoals.wrap(world)))}, tiny
    )
    yield from ((f"{name}_updates_per_second", 4 * rate) for name, rate in rates.items())
