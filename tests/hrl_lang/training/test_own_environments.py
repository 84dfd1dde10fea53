import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError, envs
from hrl_lang.agents.network import Network
from hrl_lang.cli.main import main
from hrl_lang.config import Architecture
from hrl_lang.envs.adapters import craftax
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.training import reuse
from hrl_lang.training import settings as config

AIM = """
import jax, jax.numpy as jnp
from hrl_lang import envs

class Aim(envs.Environment):
    best: float = 1.0
    action_spec = envs.BoxSpec((0.0,), (10.0,))
    def start(self, key): return jax.random.uniform(key, (1,), minval=1, maxval=9)
    def observe(self, state): return state
    def advance(self, state, action):
        return state, envs.Outcome(self.best - jnp.abs(action - state)[0], True, False)
"""


def test_rl_alone_learns_continuous_actions_from_an_import_path(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "aim.py").write_text(AIM)
    small = ["--config.flat.updates=200", "--config.flat.network.width=32", "--config.evaluation.curve_points=2"]
    assert main(["train", "--out=run", "--env=aim.py:Aim", *small]) == 0
    assert "Mean return" in (tmp_path / "run" / "report.html").read_text()
    capsys.readouterr()
    assert main(["eval", "--run=run", "--env=aim:Aim", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["returns"]["Aim"] > 0.5  # Aiming at the middle earns -1.

    for line, message in {
        "eval --run=run": "was trained on 'Aim'",
        "watch --run=run --out=a.gif": "name that environment with --env",
        "eval --env=aim:Aim": "drop --env",
        "train --out=new --env=aim:Aim --config.agent=hierarchical": "without --demos keeps agent at 'flat'",
    }.items():
        assert main(line.split()) == 2 and message in capsys.readouterr().err
    aim, settings = sys.modules["aim"].Aim, dict(flag.removeprefix("--config.").split("=") for flag in small)
    hrl_lang.train("run", env=aim(), config=settings)
    with pytest.raises(InputError, match="checksum of --env"):
        hrl_lang.train("run", env=aim(best=2.0), config=settings)
    tuning = config.Draft("finetune", {"flat.batch": 3})
    reuse.adopt_networks(tuning, "run", aim())
    assert (tuning["env.time_limit"], tuning["flat.unroll"], tuning["flat.batch"]) == (1000, 16, 3)
    with pytest.raises(InputError, match="do not fit this environment"):
        hrl_lang.load("run", envs.make("FourRooms"))


@pytest.mark.slow
def test_a_hosted_environment_that_pays_all_along_reports_its_return_and_no_success(tmp_path):
    agent = hrl_lang.train(tmp_path, "debug", env=from_gymnasium("CartPole-v1"))
    result = hrl_lang.evaluate(agent, 8)
    assert result.success == {} and 8 <= result.returns["CartPole-v1"] <= 16  # The preset's time limit.
    assert "<h2>Return" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_craftaxs_structs_go_through_training_and_the_policy(no_report, tmp_path):
    env = envs.TimeLimit(craftax.make(), 4)
    blank = jax.tree.map(lambda spec: np.zeros(spec.shape, spec.dtype), env.observation_spec)
    episodes = [hrl_lang.Demonstration([blank.replace(light=light)] * 2, [5], [0]) for light in (0.0, 1.0)]
    hrl_lang.save_demos(tmp_path / "demos", episodes, played_by="scripted")
    settings = {"flat.w_rl": 0, "flat.updates": 200, "flat.learning_rate": 0.05}
    agent = hrl_lang.train(tmp_path / "run", "debug", env=env, demos=tmp_path / "demos", config=settings)
    assert agent.policy()(blank).tolist() == [5]


@pytest.mark.parametrize(("role", "reads_mission"), [("low", False), ("high", True), ("flat", True)])
def test_every_kind_of_array_is_seen_and_the_mission_stays_above_the_low_level(role, reads_mission):
    observation = {
        "image": np.zeros((16, 16, 3), np.uint8),
        "grid": np.full((5, 5, 2), 100, np.uint8),
        "scalar": np.float32(0),
        "mission": envs.encode_mission("go left"),
    }
    network = Network(role, Architecture("generic", 8, 1, 1, 16, 8, 8, False), 4, envs.ActionSpec((2,)))
    shapes, rng = (
        jax.eval_shape(lambda: network.initial_params(jax.random.key(0), observation)),
        np.random.default_rng(0),
    )
    params = jax.tree.map(lambda leaf: jnp.asarray(rng.normal(0, 0.3, leaf.shape)), shapes)

    @jax.jit
    def features(observation):
        bound = network.bind(params)
        sentence = bound.encode_sentence(jnp.ones((1, 24), int)) if role == "low" else None
        return bound(network.blank_memory(), jax.tree.map(lambda x: x[None], observation), jnp.ones(1, bool), sentence)[
            1
        ]

    for name, part in observation.items():
        differs = not np.array_equal(features(observation), features(observation | {name: part + part.dtype.type(70)}))
        assert differs == (name != "mission" or reads_mission), name
