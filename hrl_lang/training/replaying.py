"""Runs the off-policy learner: rounds of one step in each environment, and a few updates."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang import compilation, files, progress
from hrl_lang.agents.network import Params
from hrl_lang.envs import AutoReset, Environment
from hrl_lang.envs.protocol import succeeded
from hrl_lang.envs.wrappers import SuccessBar
from hrl_lang.goals.tracker import PlanTracker
from hrl_lang.learners.learner import Metrics
from hrl_lang.learners.off_policy import OffPolicy
from hrl_lang.learners.replay import Replay, Rows
from hrl_lang.training import stacking
from hrl_lang.training.practice import Arrival, Lanes, Practice
from hrl_lang.training.stage import Advance, Training

_MOST_ROWS, _MOST_BYTES = 2**20, 2**28  # The limits of the replay buffer.
# It runs the rounds of one call, and returns the new state, the updates' metrics, and counts of episodes.
Rounds = Callable[[Training], tuple[Training, Metrics, Metrics]]


@dataclasses.dataclass(frozen=True, eq=False)
class Replaying:
    """The off-policy `Runner`. A checkpoint omits the episodes in progress, so a resumed run starts new ones."""

    learner: OffPolicy
    practice: Practice
    tracker: PlanTracker
    env: Environment
    shown: Rows
    path: Path  # Where the collected steps are stored at the end.
    earlier: Path | None = None  # Where the run that is being fine-tuned stored its steps.

    @property
    def updates_per_call(self) -> int:
        return self.learner.config.updates_per_call

    def start(self, key: PRNGKeyArray, initial: Params | None) -> Training:
        config, (params_key, key) = self.learner.config, jax.random.split(key)
        row_bytes = sum(column[:1].nbytes for column in jax.tree.leaves(self.shown))
        rows = min(config.updates * config.steps_per_update, _MOST_ROWS, _MOST_BYTES // row_bytes)
        replay = Replay.of(self.shown, config.envs, max(rows // config.envs, 2 * config.patience))
        if self.earlier and self.earlier.exists():
            with files.reading(self.earlier), np.load(self.earlier) as stored:
                if stored["lanes"] == config.envs:
                    replay = replay.after(Rows(**{name: stored[name] for name in vars(self.shown)}))
                    progress.note(
                        f"Training continues with {int(replay.time) * config.envs:,} steps of that run's replay."
                    )
        init = functools.partial(self.learner.init, self.env.observation_spec)
        return Training(jax.jit(init, compiler_options=compilation.RUN_ONCE)(params_key, replay, initial), key, None)

    @contextlib.contextmanager
    def running(self, state: Training) -> Iterator[Advance]:
        key = stacking.over_seeds(jax.random.fold_in, state)(state.key, state.update)
        bare: Any = self.env.env if isinstance(self.env, SuccessBar) else self.env
        with self._in_workers(bare, key) if hasattr(bare, "workers") else self._compiled(state, key) as rounds:

            def advance(state: Training, update: int) -> tuple[Training, Metrics]:
                if update > self.learner.config.first_rl_update:
                    state, metrics, counts = rounds(state)
                    return state, jax.device_get(metrics | counts)
                for _ in range(self._rounds_per_call):
                    state, metrics = learn(self.learner, state)
                return state, jax.device_get(metrics)

            yield advance

    def finish(self, state: Training) -> None:
        replay: Replay = state.learner.replay
        with files.atomic_write(self.path) as file:
            np.savez(file, lanes=replay.lanes, **vars(replay.own_rows()))

    @property
    def _rounds_per_call(self) -> int:
        return self.updates_per_call // self.learner.config.updates_per_round

    @contextlib.contextmanager
    def _compiled(self, state: Training, key: PRNGKeyArray) -> Iterator[Rounds]:
        """Yields the `Rounds` for a JAX environment, where all the rounds of a call are one program."""
        count, env = self.learner.config.envs, AutoReset(self.env)

        def many(carry: tuple) -> tuple[tuple, Metrics, Metrics]:
            def one(carry: tuple, _: None) -> tuple[tuple, tuple[Metrics, Metrics]]:
                state, lanes, worlds, actions = carry
                after, now = jax.vmap(env.step)(worlds, actions)
                won = now.last & jax.vmap(functools.partial(succeeded, self.env))(after.inner, now)
                arrival = Arrival(now.observation, worlds.ended, now.terminated, now.truncated, won)
                state, lanes, actions, is_over, counts = _act(self.practice, self.tracker, state, lanes, arrival)
                state, metrics = learn(self.learner, state)
                return (state, lanes, after.replace(ended=is_over), actions), (metrics, counts)

            carry, (metrics, counts) = jax.lax.scan(one, carry, length=self._rounds_per_call)
            return carry, metrics, jax.tree.map(jnp.sum, counts)

        def start(key: PRNGKeyArray) -> tuple:
            keys = jax.random.split(key, count)
            worlds = jax.vmap(env.start)(keys).replace(ended=jnp.ones(count, bool))
            return self.practice.start(self.tracker, count), worlds, jax.vmap(env.sample_action)(keys)

        playing = list(jax.jit(stacking.over_seeds(start, state), compiler_options=compilation.RUN_ONCE)(key))
        play = jax.jit(stacking.over_seeds(many, state), donate_argnums=0)

        def rounds(state: Training) -> tuple[Training, Metrics, Metrics]:
            (state, *playing[:]), metrics, counts = play((state, *playing))
            return state, metrics, counts

        yield rounds

    @contextlib.contextmanager
    def _in_workers(self, hosted: Any, key: PRNGKeyArray) -> Iterator[Rounds]:
        """Yields the `Rounds` for a hosted environment, which takes its steps while the learner updates."""
        count = self.learner.config.envs
        lanes, times = jax.jit(lambda: self.practice.start(self.tracker, count))(), np.zeros(count, int)

        def rounds(state: Training) -> tuple[Training, Metrics, Metrics]:
            nonlocal lanes
            tallies = []
            for _ in range(self._rounds_per_call):
                arrival = _arrival(workers.receive(), times, hosted.time_limit, self.env.success_bar)
                state, lanes, actions, is_over, counts = _act(self.practice, self.tracker, state, lanes, arrival)
                workers.send(np.asarray(actions), np.asarray(is_over))
                state, metrics = learn(self.learner, state)
                tallies.append(counts)
            return state, metrics, jax.tree.map(lambda *own: np.sum(own), *tallies)

        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        with contextlib.closing(hosted.workers(count, rng)) as workers:
            workers.send(np.zeros(count), np.ones(count, bool))
            yield rounds


def _arrival(steps: list[Any], times: np.ndarray, time_limit: int, bar: float) -> Arrival:
    """Stacks the workers' results, and advances the step counts in `times`. Success terminates an episode at once."""
    observations, rewards, terminated, truncated, stated = zip(*steps, strict=True)
    is_first = np.isnan(rewards)
    times[:] = np.where(is_first, 0, times + 1)
    won = np.where(np.equal(stated, None), terminated & (np.array(rewards) > bar), np.array(stated, bool))  # type: ignore[call-overload]
    observation = jax.tree.map(lambda *rows: np.stack(rows), *observations)
    flags: list[Any] = [is_first, terminated | won, (truncated | (times >= time_limit)) & ~won, won]
    return Arrival(observation, *flags)


def _act(practice: Practice, tracker: PlanTracker, state: Training, lanes: Lanes, arrival: Arrival) -> tuple:
    """Runs `Practice.step` without passing the optimizer's state, since each array argument slows a jitted call."""
    key, replay, *results = _step(
        practice, tracker, state.key, state.learner.params, state.learner.replay, lanes, arrival
    )
    return Training(state.learner.replace(replay=replay), key, None), *results


@functools.partial(jax.jit, static_argnames="practice", donate_argnames=("replay", "lanes"))
def _step(
    practice: Practice,
    tracker: PlanTracker,
    key: PRNGKeyArray,
    params: Params,
    replay: Replay,
    lanes: Lanes,
    arrival: Arrival,
) -> tuple:
    key, own = jax.random.split(key)
    return key, *practice.step(tracker, params, replay, lanes, arrival, own)


@functools.partial(jax.jit, static_argnames="learner", donate_argnames="state")
def learn(learner: OffPolicy, state: Training) -> tuple[Training, Metrics]:
    """Runs the updates of one round."""

    def of_one_seed(state: Training) -> tuple[Training, Metrics]:
        keys = jax.random.split(state.key, 1 + learner.config.updates_per_round)
        learned, metrics = jax.lax.scan(learner.update, state.learner, keys[1:])
        return Training(learned, keys[0], None), metrics

    return stacking.over_seeds(of_one_seed, state)(state)
