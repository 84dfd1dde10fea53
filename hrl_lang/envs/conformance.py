"""Checks that an environment follows the protocol, with a message for each kind of violation."""

import contextlib
import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from hrl_lang.envs import host_calls, observations
from hrl_lang.envs.mission import MISSION, MISSION_WORDS
from hrl_lang.envs.protocol import ActionSpec, BoxSpec, Environment, Outcome, TimeStep, no_outcome
from hrl_lang.envs.wrappers import AutoReset
from hrl_lang.errors import InputError, check_count

_EPISODES = 4


def check(env: Environment, steps: int = 32) -> None:
    """Raises `InputError` unless `env` has sound specs and types, and plays purely under `jit`, `vmap` and `scan`.

    It takes `steps` random actions in a few episodes, so it can miss what happens only later.
    """
    check_types(env)
    steps = check_count("steps", steps)
    keys = jax.random.split(jax.random.key(0), _EPISODES)
    with _as_input_error("stepping under jit, vmap and scan"), host_calls.own_errors():
        # Traced anew each time, since Python's and NumPy's random numbers are drawn while tracing.
        first, second = (
            jax.device_get(jax.jit(jax.vmap(lambda env, key: _play(env, key, steps), (None, 0)))(env, keys))
            for _ in range(2)
        )
    for name, values in {"observation": first.observation, "reward": first.reward}.items():
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(values)):
            raise InputError(f"The environment's {name} became NaN or infinite under random actions; keep it finite.")
    if env.can_replay and not jax.tree.all(jax.tree.map(np.array_equal, first, second)):
        raise InputError("The same key and actions gave two results; draw all randomness from a key in the state.")
    if np.any(first.terminated & first.truncated):
        raise InputError("A step was both terminated and truncated; set truncated only for a time limit.")


def check_types(env: Environment) -> None:
    """Runs the checks of `check` that need no compilation and no steps."""
    if not isinstance(env, Environment):
        raise InputError(
            f"A {type(env).__name__} is not an hrl_lang.envs.Environment; subclass that, or use an adapter."
        )
    if isinstance(env, AutoReset):
        raise InputError("The environment is wrapped in AutoReset, which the learner does itself; unwrap it.")
    _check_action_spec(env.action_spec)
    key = jax.random.key(0)
    with _as_input_error("passing the environment to jit (mark fields that are not arrays `pytree_node=False`)"):
        jax.eval_shape(lambda env: None, env)
    with _as_input_error("start"):
        state = jax.eval_shape(lambda env: env.start(key), env)
    with _as_input_error("advance"):
        after, outcome = jax.eval_shape(lambda env, state: env.advance(state, env.sample_action(key)), env, state)
    with _as_input_error("observe"):
        observation = jax.eval_shape(lambda env, state: env.observe(state), env, state)
    if _types(state) != _types(after):
        raise InputError(f"advance turned a state of {_types(state)} into {_types(after)}; keep shapes and types.")
    if not isinstance(outcome, Outcome) or _types(outcome) != _types(no_outcome()):
        raise InputError(f"advance must give the state and {_types(no_outcome())}, not {_types(outcome)}.")
    _check_observation(observation)
    with _as_input_error("is_success"):
        verdict = jax.eval_shape(lambda env, state: env.is_success(state), env, state)
    if verdict is not None and getattr(verdict, "shape", None) != ():
        raise InputError(f"is_success must give one bool, not {_types(verdict)}.")
    with _as_input_error("subgoals_reached"):
        reached = jax.eval_shape(lambda env, seen: env.subgoals_reached(seen, seen), env, observation)
    if _types(reached) != f"bool[{len(env.subgoal_sentences)}]":
        raise InputError(f"subgoals_reached must give a bool for each of subgoal_sentences, not {_types(reached)}.")


def _check_action_spec(spec: object) -> None:
    if isinstance(spec, ActionSpec):
        sound = isinstance(spec.sizes, tuple) and all(isinstance(size, int) and size > 0 for size in spec.sizes)
    elif isinstance(spec, BoxSpec):
        sound = isinstance(spec.low, tuple) and isinstance(spec.high, tuple) and len(spec.low) == len(spec.high)
        sound = sound and all(-math.inf < low <= high < math.inf for low, high in zip(spec.low, spec.high, strict=True))
    else:
        raise InputError(f"action_spec must be a property that gives an ActionSpec or a BoxSpec, not {spec!r}.")
    if not sound or spec.shape == (0,):
        raise InputError(
            f"{spec} is invalid; give tuples of positive sizes, or of finite bounds with low at most high."
        )


def _check_observation(observation: PyTree) -> None:
    parts = observations.named(observation)
    if not parts.keys() - {MISSION}:
        raise InputError("The observation has nothing for the low level to see; add an array.")
    if MISSION in parts and (parts[MISSION].shape, parts[MISSION].dtype) != ((MISSION_WORDS,), jnp.int32):
        raise InputError(f"The observation's {MISSION!r} must come from `envs.encode_mission`; use that, or rename it.")


def _play(env: Environment, key: PRNGKeyArray, steps: int) -> TimeStep:
    start_key, key = jax.random.split(key)
    endless = AutoReset(env.with_time_limit(steps))  # As in training.
    actions = jax.vmap(env.sample_action)(jax.random.split(key, steps))
    return jax.lax.scan(endless.step, endless.start(start_key), actions)[1]


def _types(tree: PyTree) -> str:
    def describe(leaf: Array) -> str:
        return f"{leaf.dtype}{list(leaf.shape)}"

    return " ".join(repr(jax.tree.map(describe, tree)).replace("'", "").split())


@contextlib.contextmanager
def _as_input_error(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The user's code may raise anything.
        if str(error).startswith("The environment failed"):
            raise
        cause = (str(error).strip().splitlines() or [""])[0].rstrip(".")
        raise InputError(f"The environment failed in {what}: {type(error).__name__}: {cause}.") from error
