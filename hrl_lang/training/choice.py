"""Chooses the learner for an agent with a plan, from the environment's actions and its measured speed."""

import math
import time
from typing import Any, NamedTuple

import jax

from hrl_lang.agents.generic import is_picture
from hrl_lang.envs import BoxSpec, Environment, observations
from hrl_lang.envs.mission import MISSION
from hrl_lang.envs.success import Rule
from hrl_lang.goals.plan import Plan

# Below these steps per second, V-trace's two million steps take too long. Continuous actions need even more steps.
_SLOW_CONTINUOUS, _SLOW_DISCRETE = 30_000, 1_000
# With flags alone, the off-policy learner depends on how well cloning generalises. V-trace does not.
_SLOW_WITH_FLAGS = 3_000
_MOST_ENTRIES = 1024
_TIMED_EPISODES, _TIMED_STEPS = 16, 16


class Choice(NamedTuple):
    learner: str
    reason: str

    def __str__(self) -> str:
        return f"The learner is {'off-policy' if self.learner == 'off_policy' else 'V-trace'}, since {self.reason}."


def obstacle(env: Environment, rule: Rule | None) -> str:
    """Returns why the off-policy learner cannot be used, or an empty string if it can."""
    parts = observations.named(env.observation_spec)
    if MISSION in parts or any(is_picture(part.shape, part.dtype) for part in parts.values()):
        return "the observation has text or pictures"
    if sum(math.prod(part.shape) for part in parts.values()) > _MOST_ENTRIES:
        return f"the observation has over {_MOST_ENTRIES:,} numbers"
    if rule and rule.kind == "undefined":
        return "success is undefined"
    return "training is spread over several hosts" if jax.process_count() > 1 else ""


def choose(env: Environment, rule: Rule | None, plan: Plan | None) -> Choice:
    if why := obstacle(env, rule):
        return Choice("vtrace", why)
    is_continuous = isinstance(env.action_spec, BoxSpec)
    if not (is_continuous or env.is_hosted):
        return Choice("vtrace", "the actions are discrete, and the environment is compiled")
    speed = steps_per_second(env)
    pace = f"the environment makes about {float(f'{speed:.2g}'):,.0f} steps a second"
    if plan and plan.has_only_flags and speed >= _SLOW_WITH_FLAGS:
        return Choice("vtrace", pace)
    if is_continuous and (env.is_hosted or speed < _SLOW_CONTINUOUS):
        return Choice("off_policy", f"the actions are continuous, and {pace}")
    if is_continuous and plan and any(goal.is_threshold for goal in plan.goals):
        return Choice("off_policy", "the actions and the goals are continuous")
    return Choice("off_policy" if speed < _SLOW_DISCRETE else "vtrace", pace)


def steps_per_second(env: Any) -> float:
    if env.is_hosted:
        return 1 / env.trial.seconds if hasattr(env, "trial") else steps_per_second(env.env)

    @jax.jit
    @jax.vmap
    def play(key: jax.Array) -> Any:
        actions = jax.vmap(env.sample_action)(jax.random.split(key, _TIMED_STEPS))
        return jax.lax.scan(env.step, env.start(key), actions)[1]

    keys, seconds = jax.random.split(jax.random.key(0), _TIMED_EPISODES), []
    for _ in range(4):  # The fastest run counts, since the first one compiles and any may be interrupted.
        started = time.perf_counter()
        jax.block_until_ready(play(keys))
        seconds.append(time.perf_counter() - started)
    return _TIMED_EPISODES * _TIMED_STEPS / min(seconds)
