"""Flat RL from a reverse curriculum of demonstration states (Salimans and Chen, 2018; Tao et al., 2024).

Unlike the `subgoals` preset, it needs the simulator's state at each step of the demonstrations.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray

from hrl_lang import progress, seeds, trees
from hrl_lang.agents.agent import Agent
from hrl_lang.demos.batching import Batch
from hrl_lang.envs.protocol import Environment, Outcome, State
from hrl_lang.envs.wrappers import Wrapper
from hrl_lang.learners.learner import Learner
from hrl_lang.training import compiled
from hrl_lang.training.collector import Collector
from hrl_lang.training.stage import Stage, Training

_STRIDE, _LEAD = 2, 4  # A start moves back by this many steps, once wins from it lead losses by that many.
_NEW_LEVEL_SHARE = 0.5
_UPDATES_PER_CALL = 25


class CurriculumState(struct.PyTreeNode):
    inner: State
    demonstration: Int[Array, ""]
    steps_left: Int[Array, ""]


class Curriculum(Wrapper):
    """Starts near the end of a demonstration, and earlier as the learner wins from there.

    Once that has reached a demonstration's beginning, its episodes start anywhere along it, or on a new level.
    """

    states: State  # [demonstrations, steps], padded.
    lengths: Int[Array, " demonstrations"]
    starts: Int[Array, " demonstrations"]
    leads: Int[Array, " demonstrations"]

    @classmethod
    def of(cls, env: Environment, paths: Sequence[Sequence[State]]) -> "Curriculum":
        """From each demonstration's states, one before each action."""
        lengths = np.array([len(path) for path in paths], np.int32)
        padded = [state for path in paths for state in (*path, *[path[-1]] * (lengths.max() - len(path)))]
        states = jax.tree.map(lambda *leaves: np.reshape(leaves, (len(paths), -1, *np.shape(leaves[0]))), *padded)
        return cls(env, *jax.tree.map(jnp.asarray, (states, lengths, lengths - 1, 0 * lengths)))

    def start(self, key: PRNGKeyArray) -> CurriculumState:
        level_key, demonstration_key, step_key, choice_key = jax.random.split(key, 4)
        demonstration = jax.random.randint(demonstration_key, (), 0, len(self.lengths))
        earliest, length = self.starts[demonstration], self.lengths[demonstration]
        end = jnp.where(earliest > 0, jnp.minimum(earliest + 2 * _STRIDE, length), length)
        step = jax.random.randint(step_key, (), earliest, end)
        # An episode that has lost its way is cut off early.
        shown = CurriculumState(trees.index(self.states, (demonstration, step)), demonstration, 3 * (length - step) + 8)
        new = CurriculumState(self.env.start(level_key), demonstration, jnp.int32(2**30))
        return trees.select((earliest == 0) & jax.random.bernoulli(choice_key, _NEW_LEVEL_SHARE), new, shown)

    def advance(self, state: CurriculumState, action: Num[Array, " action"]) -> tuple[CurriculumState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        truncated = outcome.truncated | ((state.steps_left <= 1) & ~outcome.terminated)
        return state.replace(inner=inner, steps_left=state.steps_left - 1), outcome.replace(truncated=truncated)

    def after(
        self, demonstration: Int[Array, " batch"], ended: Bool[Array, " batch"], won: Bool[Array, " batch"]
    ) -> "Curriculum":
        leads = jnp.maximum(self.leads.at[demonstration].add(ended * (2 * won - 1)), 0)
        moves = leads >= _LEAD
        return self.replace(starts=jnp.maximum(self.starts - _STRIDE * moves, 0), leads=leads * ~moves)


class ShownLevels(Wrapper):
    """The demonstrations' own levels, from their beginnings."""

    firsts: tuple[State, ...]

    def start(self, key: PRNGKeyArray) -> CurriculumState:
        demonstration = jax.random.randint(key, (), 0, len(self.firsts))
        stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *self.firsts)
        return CurriculumState(trees.index(stacked, demonstration), demonstration, jnp.int32(0))

    def advance(self, state: CurriculumState, action: Num[Array, " action"]) -> tuple[CurriculumState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        return state.replace(inner=inner), outcome


def train(agent: Agent, stage: Stage, paths: Sequence[Sequence[State]], env: Environment, seed: int) -> Agent:
    """Goes on from a flat agent's weights, by cloning and RL as its `stage` says."""
    assert stage.collector and stage.data
    curriculum, key = Curriculum.of(env, paths), seeds.key(seed, seeds.Stream.TRAINING)
    state = compiled.start(stage.learner, stage.collector, None, curriculum, key, agent.params["flat"])
    with progress.bar("curriculum", stage.updates, "update") as bar:
        for first in range(0, stage.updates, _UPDATES_PER_CALL):
            updates = range(first, min(first + _UPDATES_PER_CALL, stage.updates))
            state, curriculum = _updates(stage.learner, stage.collector, state, curriculum, stage.data(updates))
            bar.set_postfix_str(f"starts at {float(np.mean(curriculum.starts / curriculum.lengths)):.0%}", False)
            bar.update(len(updates))
    return agent.with_params("flat", state.learner.params)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _updates(
    learner: Learner, collector: Collector, state: Training, curriculum: Curriculum, batches: Batch
) -> tuple[Training, Curriculum]:
    def update(carry: tuple[Training, Curriculum], batch: Batch) -> tuple[tuple[Training, Curriculum], None]:
        state, curriculum = carry
        assert state.actors
        key, rollout_key = jax.random.split(state.key)
        actors, trajectory = collector.collect(curriculum, state.learner, state.actors, rollout_key)
        # Only the first episode to end in each environment counts, since only its demonstration is known.
        last = trajectory.timestep.last[:-1]
        won = jnp.take_along_axis(trajectory.timestep.won, last.argmax(axis=0)[None], axis=0)[0]
        learned, _ = learner.update(state.learner, batch.observed(curriculum), trajectory)
        curriculum = curriculum.after(state.actors.state.inner.demonstration, last.any(axis=0), won)
        return (Training(learned, key, actors), curriculum), None

    return jax.lax.scan(update, (state, curriculum), batches)[0]
