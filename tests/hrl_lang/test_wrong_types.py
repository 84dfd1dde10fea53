"""Every public function, with each argument in turn of a type that makes no sense."""

import inspect

import gymnasium
import jax
import pytest

import hrl_lang
import hrl_lang.api
from hrl_lang import InputError, envs, llm
from hrl_lang.envs.adapters.gymnasium import GymnasiumEnv, GymnasiumVectorEnv
from hrl_lang.envs.adapters.gymnax import from_gymnax
from hrl_lang.envs.adapters.hosted import from_gymnasium

AGENT, STEP = object(), hrl_lang.Demonstration([0.0, 1.0], [0], [1])
# Sound arguments, where the defaults are not enough. Each call must fail before it does any work.
CALLS = {
    hrl_lang.load: {},
    hrl_lang.train: {"out": "run"},
    hrl_lang.evaluate: {"agent": AGENT},
    hrl_lang.play: {"agent": AGENT},
    (
        lambda agent, sentence, steps=1, task=None, seed=0: hrl_lang.command(
            agent, sentence, steps=steps, task=task, seed=seed
        )
    ): {"agent": AGENT, "sentence": "go"},
    hrl_lang.save_demos: {"folder": "set", "episodes": [STEP], "played_by": "agent"},
    hrl_lang.record: {"env": gymnasium.make("CartPole-v1"), "folder": "set", "played_by": "agent"},
    (lambda task, observation="objects", height=8, time_limit=8: envs.make(task, observation, height, 8, time_limit)): {
        "task": "KeyChoice"
    },
    (lambda stages: envs.make("KeyChain", stages=stages)): {},
    (lambda repaired=False, slip=0: envs.make("FourRooms", repaired=repaired, slip=slip)): {},
    envs.check: {"env": envs.make("FourRooms")},
    envs.encode_mission: {},
    from_gymnasium: {"make": "CartPole-v1"},
    (lambda env: from_gymnax(env)): {},
    (lambda env, render_mode=None: GymnasiumEnv(env, render_mode)): {"env": "FourRooms"},
    (lambda num_envs=1, max_episode_steps=1: GymnasiumVectorEnv("FourRooms", num_envs, None, max_episode_steps)): {},
    llm.play: {"speaker": str, "episodes": 1},
    llm.Endpoint: {"url": "http://127.0.0.1:9", "model": "mock"},
    llm.HuggingFace: {"model": "folder"},
    (lambda agent, seed=0: hrl_lang.api._agent(agent).policy(seed)): {"agent": AGENT},
    (lambda sentence, key, steps=1, task=None: hrl_lang.load().follow(sentence, key, steps, task)): {
        "sentence": "go",
        "key": jax.random.key(0),
    },
}


@pytest.mark.parametrize(("function", "name"), [(f, name) for f in CALLS for name in inspect.signature(f).parameters])
@pytest.mark.parametrize("wrong", [object(), 1.5j], ids=["object", "complex"])
def test_a_wrong_type_raises_input_error(function, name, wrong, shipped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        hrl_lang.api.run_folder, "load", lambda folder, env: shipped if env is None else envs.check(env)
    )
    sound = {key: shipped if value is AGENT else value for key, value in CALLS[function].items()}
    with pytest.raises(InputError):
        function(**sound | {name: wrong})
