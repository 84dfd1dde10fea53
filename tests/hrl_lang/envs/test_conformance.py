import random

import jax
import jax.numpy as jnp
import pytest

from hrl_lang import InputError, envs
from hrl_lang.envs import importing

NO, YES = jnp.bool(False), jnp.bool(True)


class Walk(envs.Environment):
    @property
    def action_spec(self):
        return envs.ActionSpec((3,))

    def start(self, key):
        return jax.random.normal(key)

    def advance(self, state, action):
        return state + action[0] - 1, envs.Outcome(jnp.float32(0), state > 2, NO)

    def observe(self, state):
        return state[None]


def changed(**members):
    return type("Changed", (Walk,), members)()


class Named(Walk):
    name: str = "walk"


@pytest.mark.parametrize(
    "env", [Walk(), changed(observe=lambda self, s: (s, {"x": s})), envs.TimeLimit(Walk(), 3), envs.make("FourRooms")]
)
def test_a_sound_environment_passes(env):
    envs.check(env)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (object(), "not an hrl_lang.envs.Environment"),
        (envs.AutoReset(Walk()), "wrapped in AutoReset"),
        (Named(), "pytree_node=False"),
        (changed(action_spec=3), "must be a property that gives"),
        (changed(action_spec=envs.ActionSpec([3])), "invalid"),
        (changed(action_spec=envs.BoxSpec((0.0,), (float("inf"),))), "invalid"),
        (changed(start=lambda self, key: 1 / 0), "failed in start: ZeroDivisionError"),
        (changed(advance=lambda self, s, a: (s if s > 0 else -s, None)), "failed in advance: TracerBool"),
        (changed(advance=lambda self, s, a: (a, envs.Outcome(s, NO, NO))), r"float32\[\] into int32\[1\]"),
        (changed(advance=lambda self, s, a: (s, envs.Outcome(a[0], NO, NO))), r"not Outcome\(reward=int32"),
        (changed(advance=lambda self, s, a: (s, envs.Outcome(s, YES, YES))), "both terminated and truncated"),
        (changed(observe=lambda self, s: (s, "text")), "failed in observe"),
        (changed(is_success=lambda self, s: s[None] > 0), "is_success must give one bool"),
        (changed(subgoal_sentences=("go",)), "a bool for each of subgoal_sentences"),
        (changed(observe=lambda self, s: {"x": s, "mission": s}), "encode_mission"),
        (changed(observe=lambda self, s: jnp.log(s)), "observation became NaN"),
        (changed(observe=lambda self, s: s + random.random()), "two results"),
    ],
)
def test_each_fault_is_named(env, message):
    with pytest.raises(InputError, match=message):
        envs.check(env)


def test_the_time_limit_truncates_only_what_has_not_terminated():
    env, stay = envs.TimeLimit(Walk(), 2), jnp.array([1])
    for position, ending in [(0.0, (False, True)), (3.0, (True, False))]:
        state, first = env.step(env.start(jax.random.key(0)).replace(inner=jnp.float32(position)), stay)
        second = env.step(state, stay)[1]
        assert not first.truncated and (second.terminated, second.truncated) == ending


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("walk", "not an import path"),
        ("missing_module:make", "No module named 'missing_module'"),
        ("missing.py:make", "No such file"),
        ("json:nothing", "has no attribute 'nothing'"),
        ("collections:OrderedDict", "not an hrl_lang.envs.Environment"),
    ],
)
def test_a_bad_import_path_is_named(path, message):
    with pytest.raises(InputError, match=message):
        importing.resolve(path)
