import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import envs
from hrl_lang.worlds.keygate.lanes import batch_last

RNG = np.random.default_rng(0)


def of_every_kind(points, shared):
    apart = points["xy"][:, None] - shared[None]
    nearest = jnp.argmin(jnp.sum(apart**2, axis=-1), axis=1)
    joined = jnp.concatenate([shared[nearest], jnp.ones((1, 2)), points["xy"].at[0].add(points["size"])])
    return jnp.stack([joined.T, jnp.where(points["size"] > 0, joined.T, 2)], axis=1), jnp.clip(shared, 0, 1), 3.0


@pytest.mark.parametrize("outer", [None, 0])
def test_batch_last_matches_vmap_alone_and_nested(outer):
    points = {"xy": RNG.normal(size=(2, 5, 3, 2)), "size": RNG.normal(size=(2, 5))}
    shared = RNG.normal(size=(4, 2) if outer is None else (2, 4, 2))
    nested = (jax.vmap(jax.vmap(f, (0, None)), (0, outer)) for f in (batch_last(of_every_kind), of_every_kind))
    chex.assert_trees_all_close(*(jax.jit(function)(points, shared) for function in nested), atol=1e-6)


def test_the_batch_is_the_last_axis_of_the_arithmetic():
    program = jax.jit(jax.vmap(batch_last(lambda x: x[:, None] * x[None]))).lower(np.ones((7, 3), np.float32)).as_text()
    (product,) = (line for line in program.splitlines() if "multiply" in line)
    assert "3x3x7xf32" in product


class Countdown(envs.Environment):
    action_spec = envs.ActionSpec((1,))

    def start(self, key):
        return jax.random.randint(key, (), 1, 4)

    def advance(self, state, action):
        return state - 1, envs.Outcome(jnp.float32(0), state == 1, jnp.bool(False))

    def observe(self, state):
        return state


def test_auto_reset_starts_the_same_levels_in_a_large_batch_as_one_by_one():
    env = envs.AutoReset(Countdown())

    def play(key):
        return jax.lax.scan(env.step, env.start(key), jnp.zeros((12, 1), jnp.int32))[1]

    keys = jax.random.split(jax.random.key(0), 50)
    together = jax.jit(jax.vmap(play))(keys)
    assert together.last.sum(axis=0).max() > 16  # Several groups in one step.
    chex.assert_trees_all_equal(together, jax.lax.map(play, keys))
