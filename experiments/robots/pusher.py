"""Brax's pusher, an arm with seven motors, must touch three places in order. Only the last touch pays."""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from hrl_lang import Demonstration, envs
from hrl_lang.envs.adapters.brax import from_brax

PLACES = "red ball", "green ball", "blue ball"
NOISE = 0.3
_TIME_LIMIT, _REACH, _JOINTS = 300, 0.06, 7
# Each place lies within a box around one of these, in metres. The hand starts at (0.82, -0.6, 0).
_CENTRES, _HALF_SIDE = np.array([[0.55, -0.25, 0.1], [0.5, -0.95, -0.05], [0.35, -0.15, -0.1]], np.float32), 0.08


class TourState(struct.PyTreeNode):
    body: Any
    places: Float[Array, "places 3"]
    touched: Array  # How many, in their order.


class Tour(envs.Environment):
    arm: envs.Environment

    @property
    def action_spec(self) -> Any:
        return self.arm.action_spec

    @property
    def own_time_limit(self) -> int:
        return _TIME_LIMIT

    def start(self, key: PRNGKeyArray) -> TourState:
        body_key, key = jax.random.split(key)
        places = jax.random.uniform(key, _CENTRES.shape, minval=-_HALF_SIDE, maxval=_HALF_SIDE) + _CENTRES
        return TourState(self.arm.start(body_key), places, jnp.int32(0))

    def advance(self, state: TourState, action: Array) -> tuple[TourState, envs.Outcome]:
        body, outcome = self.arm.advance(state.body, action)
        touched = state.touched + (
            jnp.linalg.norm(self.arm.observe(body)[14:17] - state.places[state.touched]) < _REACH
        )
        won = touched == len(PLACES)
        return TourState(body, state.places, touched), envs.Outcome(jnp.float32(won), won, outcome.truncated & ~won)

    def observe(self, state: TourState) -> dict[str, Array]:
        seen = self.arm.observe(state.body)
        parts = {"angles": seen[:_JOINTS], "speeds": seen[_JOINTS:14], "hand": seen[14:17]}
        flags = {f"{name} touched": state.touched > at for at, name in enumerate(PLACES)}
        return parts | dict(zip(PLACES, state.places, strict=True)) | flags


def environment() -> Tour:
    return Tour(from_brax("pusher", _TIME_LIMIT))


def demonstrations(env: Tour, seed: int) -> Iterator[Demonstration]:
    """The successes of a noisy script, which pulls the hand to the next place with a damped spring."""
    from brax import kinematics

    system: Any = env.arm.env.env.sys  # type: ignore[attr-defined]
    wrist = system.link_names.index("r_wrist_flex_link")

    @jax.jit
    def step(state: TourState, noise: Array) -> tuple[Array, TourState, envs.TimeStep]:
        seen, physics = env.observe(state), state.body.inner.pipeline_state
        jacobian = jax.jacfwd(lambda q: kinematics.forward(system, q, physics.qd)[0].pos[wrist])(physics.q)[:, :_JOINTS]
        pull = jacobian.T @ (12 * (state.places[state.touched] - seen["hand"]) - 3 * jacobian @ seen["speeds"])
        action = jnp.clip(pull - 0.1 * seen["speeds"] + noise, -1, 1)
        return action, *env.step(state, action)

    reset, rng = jax.jit(env.reset), np.random.default_rng(seed)
    for level in itertools.count():
        state, now = reset(jax.random.fold_in(jax.random.key(seed), level))
        observations, actions, rewards = [jax.device_get(now.observation)], [], []
        while not now.last:
            action, state, now = step(state, rng.normal(0, NOISE, _JOINTS).astype(np.float32))
            observations.append(jax.device_get(now.observation))
            actions.append(np.asarray(action))
            rewards.append(float(now.reward))
        if now.terminated:
            yield Demonstration(observations, actions, rewards)
