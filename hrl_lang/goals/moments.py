"""Finds states of the world just before and after each step of a plan, so that they can be drawn."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray

from hrl_lang import seeds, trees
from hrl_lang.agents.rollout import Steps
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs.protocol import Environment, State, succeeded
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.tracker import PlanTracker, Progress

Moments = dict[int, tuple[State, State]]  # By step.
_WALKERS, _STRETCH, _TRIES = 64, 24, 6  # A try is one stretch of actions for each walker.


class _Walker(struct.PyTreeNode):
    before: State
    state: State
    progress: Progress
    is_alive: Bool[Array, ""]


def in_play(rollout: Iterable[Steps], count: int) -> Moments:
    """Returns the states around the first time that each of `count` steps is reached.

    A step that is reached by an episode's first action does not count.
    """
    moments: Moments = {}
    earlier = None
    for steps in rollout:
        steps = steps.replace(reached=np.asarray(steps.reached), running=np.asarray(steps.running))
        for time, episode, step in np.argwhere(np.swapaxes(steps.reached & steps.running[..., None], 0, 1)).tolist():  # type: ignore[operator]
            if step not in moments and (previous := steps.state if time else earlier) is not None:
                moments[step] = _at(previous, (episode, time - 1)), _at(steps.state, (episode, time))
        if len(moments) == count:
            break
        earlier = steps.state
    return moments


def by_exploring(plan: Plan, demos: Demonstrations, env: Environment) -> Moments:
    """Finds the states by replaying segments of the demonstrated actions on new levels.

    Demonstrations store no states. The search continues from each step that it reaches, and gives up after a few tries
    that reach nothing new.
    """
    tracker, rng, moments, failures = PlanTracker.of(plan, env), np.random.default_rng(0), Moments(), 0
    actions = np.delete(np.asarray(demos.frames.target_action()), demos.starts[1:] - 1, axis=0)
    walkers = _start(tracker, jax.random.split(seeds.key(0, seeds.Stream.RANDOM_PLAY), _WALKERS))
    while failures < _TRIES and len(moments) < len(plan.goals):
        stretches = (rng.integers(len(actions), size=(_WALKERS, 1)) + np.arange(_STRETCH)) % len(actions)
        ends, firsts = _walk(tracker, walkers, actions[stretches])
        is_new = np.asarray(firsts.progress.happened & ~walkers.progress.happened)
        for walker, step in np.argwhere(is_new).tolist():
            moments.setdefault(step, (_at(firsts.before, (walker,)), _at(firsts.state, (walker,))))
        ahead = np.flatnonzero(is_new.any(axis=1) & firsts.is_alive)
        going_on, failures = (ahead, 0) if len(ahead) else (np.flatnonzero(ends.is_alive), failures + 1)
        if not len(going_on):
            break
        walkers = _at(firsts if len(ahead) else ends, (np.resize(going_on, _WALKERS),))
    return moments


@jax.jit
def _start(tracker: PlanTracker, keys: PRNGKeyArray) -> _Walker:
    def start(key: PRNGKeyArray) -> _Walker:
        state = tracker.goals.env.start(key)
        return _Walker(state, state, tracker.advance(tracker.start(), tracker.goals.env.observe(state)), jnp.bool(True))

    return jax.vmap(start)(keys)


@jax.jit
def _walk(
    tracker: PlanTracker, walkers: _Walker, actions: Num[Array, "walkers time action"]
) -> tuple[_Walker, _Walker]:
    """Each walker at the end, and as it was when it first reached a new step."""
    env = tracker.goals.env

    def walk(start: _Walker, actions: Array) -> tuple[_Walker, _Walker]:
        def step(carry: tuple[_Walker, _Walker], action: Array) -> tuple[tuple[_Walker, _Walker], None]:
            walker, first = carry
            state, outcome = env.advance(walker.state, action)
            progress = tracker.advance(
                walker.progress, env.observe(state), outcome.last & succeeded(env, state, outcome)
            )
            after = _Walker(walker.state, state, progress, walker.is_alive & ~outcome.last)
            is_first = walker.is_alive & jnp.all(first.progress.happened == start.progress.happened)
            return (after, trees.select(is_first, after, first)), None

        return jax.lax.scan(step, (start, start), actions)[0]

    return jax.vmap(walk)(walkers, actions)


@jax.jit
def _at(states: State, where: tuple[Int[Array, "..."], ...]) -> State:
    return trees.index(states, where)
