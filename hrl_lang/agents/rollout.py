"""The batched driver of a policy: whole episodes side by side, for evaluation and for videos."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from hrl_lang import seeds
from hrl_lang.agents.policy import Policy, PolicyState
from hrl_lang.envs.protocol import UNREPORTED, Environment, Outcome, State, stated_success, succeeded
from hrl_lang.envs.success import Played
from hrl_lang.envs.worlds import World
from hrl_lang.errors import check_choice

BATCH = 128  # Fixed, so that one compilation serves every number of episodes.
_STEPS_PER_CALL, _AXIS = 8, "episodes"


class Steps(struct.PyTreeNode):
    """A few motor steps of each episode. Every array is [batch, time, ...]."""

    running: Bool[Array, "batch time"]  # Where false, the episode had ended and the rest means nothing.
    state: State  # After the step.
    outcome: Outcome
    stated: Int[Array, "batch time"]  # As `stated_success` gives it.
    spoke: Bool[Array, "batch time"]  # Whether the step began a turn.
    sentence: Int[Array, "batch time tokens"] | None  # None for a flat agent.
    # None where no goals are tracked:
    happened: Bool[Array, "batch time goals"] | None  # So far.
    reached: Bool[Array, "batch time goals"] | None  # By this step.


class _Episode(struct.PyTreeNode):
    world: State
    policy: PolicyState
    running: Bool[Array, ""]


def level_keys(world: World, task: str, seed: int, first: int = 0, count: int = BATCH) -> PRNGKeyArray:
    """The keys of a task's evaluation levels, from number `first` on."""
    check_choice("task", task, world.playable)
    return _fold(seeds.key(seed, seeds.Stream.EVALUATION), world.playable.index(task), np.arange(first, first + count))


def played(steps: Steps) -> Played:
    """Returns the rewards and the ending of one whole episode, on the host."""
    last = int(steps.running.sum()) - 1
    stated = None if steps.stated[last] == UNREPORTED else bool(steps.stated[last])
    return Played(np.asarray(steps.outcome.reward[: last + 1], float), bool(steps.outcome.terminated[last]), stated)


def play(env: Environment, policy: Policy, level_keys: PRNGKeyArray) -> Iterator[Steps]:
    """Plays one episode for each key. Each has its own randomness, so it plays the same alone as in any batch."""
    episodes = _start(env, policy, level_keys)
    while episodes.running.any():
        episodes, steps = _advance(env, policy, episodes)
        yield steps


@jax.jit
def _fold(key: PRNGKeyArray, task: int, numbers: Int[Array, " levels"]) -> PRNGKeyArray:
    return jax.vmap(lambda number: jax.random.fold_in(jax.random.fold_in(key, task), number))(numbers)


@jax.jit
def _start(env: Environment, policy: Policy, level_keys: PRNGKeyArray) -> _Episode:
    return jax.vmap(lambda key: _Episode(env.start(key), policy.start(key), jnp.bool(True)))(level_keys)


@jax.jit
def _advance(env: Environment, policy: Policy, episodes: _Episode) -> tuple[_Episode, Steps]:
    def step(episode: _Episode, _: None) -> tuple[_Episode, Steps]:
        state, action = policy.step(episode.policy, env.observe(episode.world), batch_axis=_AXIS)
        world, outcome = env.advance(episode.world, action)
        success = episode.running & outcome.last & succeeded(env, world, outcome)
        spoke, sentence = (state.turn.taken == 1, state.turn.sentence) if state.turn else (jnp.bool(False), None)
        progress = state.turn and policy.watch(state, env.observe(world), success)[0].turn.progress  # type: ignore[union-attr]
        goals = (progress.happened, progress.reached) if progress else (None, None)
        record = Steps(episode.running, world, outcome, stated_success(env, world), spoke, sentence, *goals)
        return _Episode(world, state, episode.running & ~outcome.last), record

    return jax.vmap(lambda episode: jax.lax.scan(step, episode, length=_STEPS_PER_CALL), axis_name=_AXIS)(episodes)
