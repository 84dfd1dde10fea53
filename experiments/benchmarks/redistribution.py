"""What paying for sub-goals costs the learner."""

import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp

import hrl_lang
from experiments.benchmarks.timing import Results, race
from hrl_lang import envs
from hrl_lang.demos import batching
from hrl_lang.envs import worlds
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.training import compiled, recipes, redistribution
from hrl_lang.training.data import Corpora
from hrl_lang.worlds.keygate.options import CHAIN
from hrl_lang.worlds.keygate.players import scripted

_DEMOS, _UPDATES = 10, 4


def updates_per_second(tiny: bool) -> Results:
    """The shipped high level's updates in KeyChain, with and without sub-goals from ten demonstrations."""
    shipped = hrl_lang.load()
    config = shipped.config.of(shipped.config.values | {"redistribution.demos": _DEMOS})
    agent = dataclasses.replace(shipped, config=config, world=worlds.open_world({"env.tasks": CHAIN}))
    demos, world = scripted.solved_chains(_DEMOS, 0, 3), agent.world.make()
    assert isinstance(agent.tokenizer, Tokenizer)
    corpora = Corpora(*batching.corpora(demos, [range(_DEMOS)], agent.tokenizer, config.turn))
    with tempfile.TemporaryDirectory() as folder:
        redistribution.find(Path(folder), agent, demos, seed=0)
        subgoals = redistribution.read(Path(folder), agent)
    assert subgoals

    def updates(task: envs.Environment) -> Callable[[], object]:
        stage = recipes.vtrace_stage(agent, "high", task, corpora)
        assert stage.data
        parts, batches = (stage.learner, stage.collector, stage.mesh), jax.device_put(stage.data(range(_UPDATES)))
        # Always from one state, since the sentences that a policy drifts to have a cost of their own.
        state = compiled.start(*parts, task, jax.random.key(0), agent.params["high"])
        return lambda: jax.block_until_ready(
            compiled.advance(*parts, _UPDATES, jax.tree.map(jnp.copy, state), task, world, batches)
        )

    rates = race(
        {"late": updates(agent.hierarchy(world)), "moved": updates(agent.hierarchy(subgoals.wrap(world)))}, tiny
    )
    yield from ((f"{name}_updates_per_second", _UPDATES * rate) for name, rate in rates.items())
