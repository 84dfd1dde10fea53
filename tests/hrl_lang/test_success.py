"""Success and time limits, from recording to evaluation."""

import gymnasium
import jax
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError
from hrl_lang.demos import store, verdicts
from hrl_lang.demos.recorder import Recorder
from hrl_lang.envs import success
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.envs.success import Played
from hrl_lang.envs.worlds import open_world
from hrl_lang.training import request


def ended(*rewards):
    return Played(np.array(rewards, float), True)


def cut(*rewards):
    return Played(np.array(rewards, float), False)


@pytest.mark.parametrize(
    ("episodes", "kind", "verdicts"),
    [
        ([ended(0, 0, 1), ended(0, 0), cut(0, 0, 1)], "paid", [True, False, False]),
        ([ended(-1, -1, 20), cut(-1, -1, -1)], "paid", [True, False]),
        ([ended(0, 0, 1, 0, 1)], "paid", [True]),
        ([ended(1, 1, 1, 10), ended(1, 1, 1)], "paid", [True, False]),
        ([ended(1, 1, 1), cut(1, 1, 1, 1)], "undefined", [False, False]),
        ([ended(1, 1.5, 1.55)], "undefined", [False]),
        ([ended(-1, -1), ended(-1, -1, -1)], "ended", [True, True]),
        ([ended(-1, -1), ended(-1, -1), ended(-1, -100), cut(-1, -1, -1)], "ended", [True, True, False, False]),
        ([ended(0, -1), cut(0, 0, 0)], "paid", [False, False]),
        ([cut(-3, -2)._replace(stated=True), cut(-3, -2)], "undefined", [True, False]),
    ],
)
def test_the_rewards_of_a_set_call_for_a_rule(episodes, kind, verdicts):
    rule = success.rule_for(episodes, are_demonstrations=True)
    assert (rule.kind, list(map(rule.judge, episodes))) == (kind, verdicts)


class Rail(gymnasium.Env):
    """Push past 3, where a flag goes up at 2."""

    observation_space = gymnasium.spaces.Dict(
        x=gymnasium.spaces.Box(-1e4, 1e4, (1,)), flag=gymnasium.spaces.Discrete(2)
    )
    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def __init__(self, key="success", cost=0.0):
        self.key, self.cost = key, cost

    def reset(self, *, seed=None, options=None):
        self.x = 0
        return {"x": np.zeros(1, np.float32), "flag": 0}, {}

    def step(self, action):
        self.x += action
        info = {self.key: float(self.x == 4)} if self.key else {}
        return (
            {"x": np.float32([self.x]), "flag": int(self.x >= 3)},
            -self.cost,
            not self.key and self.x == 4,
            False,
            info,
        )


def recorded(folder, env, pushes, **options):
    recorder = hrl_lang.record(gymnasium.wrappers.TimeLimit(env, 6), folder, played_by="scripted", **options)
    for push in pushes:
        recorder.reset()
        while not any(recorder.step(push)[2:4]):
            pass
    return store.load(folder)


@pytest.mark.parametrize("options", [{}, {"key": "is_success"}, {"key": None, "cost": 1.0}])
def test_recording_and_training_agree(options, tmp_path):
    demos = recorded(tmp_path / "demos", Rail(**options), [1, 0, 1])
    assert [episode.success for episode in demos.episodes] == [True, False, True]
    assert [episode.steps for episode in verdicts.until_success(demos).episodes] == [4, 6, 4]
    env = from_gymnasium(lambda: Rail(**options), time_limit=6)
    asked = request.settle(tmp_path / "run", None, None, tmp_path / "demos", env=env)
    assert asked.fields["success_rule"].kind == ("ended" if options.get("cost") else "stated")
    assert asked.plan.sentences[-1] == "finish the task"


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"key": None, "cost": 1.0}])
def test_an_agent_learns_where_success_is_reported_or_only_ends_the_costs(options, tmp_path, capsys, no_report):
    recorded(tmp_path / "demos", Rail(**options), [1, 1])
    env = from_gymnasium(lambda: Rail(**options), time_limit=6)
    config = {"low.updates": 150, "low.envs": 8, "high.updates": 0, "evaluation.episodes": 8}
    config |= {"evaluation.curve_episodes": 8, "evaluation.curve_points": 1}
    hrl_lang.train(tmp_path / "run", env=env, demos=tmp_path / "demos", config=config)
    assert ("no reward is positive" if options else "what the environment reports") in capsys.readouterr().err
    result = hrl_lang.evaluate(hrl_lang.load(tmp_path / "run", env), 8)
    assert result.success["Rail"] >= 0.75 and result.reached[-1] == result.success["Rail"]


def test_the_users_own_test_comes_first(tmp_path):
    def is_left(observation, reward, terminated, truncated, info):
        return observation["x"][0] == -2

    assert [one.success for one in recorded(tmp_path, Rail(), [1, -1], success=is_left).episodes] == [False, True]
    episode = Recorder(open_world({}, from_gymnasium(Rail, 3, success=is_left)), "Rail", jax.random.key(0))
    for _ in range(3):
        episode.step(np.zeros(1))
    assert episode.success and episode.outcome.truncated
    with pytest.raises(InputError, match="success must be a function of"):
        from_gymnasium(Rail, success=lambda observation: True)


def test_dropping_the_pole_is_no_success(tmp_path):
    episode = Recorder(open_world({}, "gymnasium:CartPole-v1"), "CartPole-v1", jax.random.key(0))
    while not episode.outcome.last:
        episode.step(np.ones(1))
    assert episode.outcome.terminated and not episode.success
    hrl_lang.save_demos(tmp_path, [hrl_lang.Demonstration(np.zeros((4, 1)), [0] * 3, [1] * 3)], played_by="scripted")
    assert not store.load(tmp_path).episodes[0].success


def slow_walk(folder, steps, sentences=(), **options):
    seen = {"x": np.zeros((steps + 1, 1)), "flag": np.arange(steps + 1) >= steps - 2}
    said = [*sentences, {}, {}, {}][:3]
    episodes = [hrl_lang.Demonstration(seen, [0] * steps, [0] * steps, own, False, **options) for own in said]
    hrl_lang.save_demos(folder, episodes, played_by="scripted")
    return folder


def test_the_users_time_limit_holds_and_one_that_is_too_short_is_refused(tmp_path):
    demos = slow_walk(tmp_path / "demos", 1200, success=True)

    def limit(own, preset="custom", **config):
        return (
            request.settle(tmp_path / "run", preset, config, demos, env=from_gymnasium(Rail, own))
            .world.make()
            .time_limit
        )

    assert (limit(3000), limit(None), limit(3000, "debug")) == (3000, 2400, 3000)
    with pytest.raises(InputError, match="after 500 steps, and a demonstration needs 1,200; raise the environment's"):
        limit(500)
    with pytest.raises(InputError, match=r"raise env\.time_limit"):
        limit(3000, **{"env.time_limit": 800})


def test_a_set_with_no_trace_of_success_counts_as_successes_and_one_sentence_names_a_step(tmp_path):
    demos = slow_walk(tmp_path / "demos", 4, [{0: "Raise the flag"}])
    asked = request.settle(tmp_path / "run", None, None, demos, env=from_gymnasium(Rail, 6))
    assert asked.plan.sentences == ("Raise the flag", "finish the task")


def test_an_edit_of_the_environments_code_changes_its_checksum_and_a_comment_does_not(tmp_path):
    code = """
import jax.numpy as jnp
from hrl_lang import envs
GOAL, calls = 3, 0
def is_won(x): return x > GOAL
class Walk(envs.Environment):
    action_spec = envs.ActionSpec((2,))
    def start(self, key): return jnp.zeros(1)
    def observe(self, state): return state
    def advance(self, state, action):
        global calls
        calls += 1
        return state + action, envs.Outcome(jnp.float32(is_won(state[0])), is_won(state[0]), jnp.bool(False))
    def describe(self, state): return "far"
"""
    edits = [("", ""), ("+= 1", "+= 1  # Counted."), ("far", "near"), ("3, 0", "3, 7"), ("= 3", "= 4"), ("x >", "x <")]
    sums = []
    for number, edit in enumerate(edits):
        (path := tmp_path / f"walk{number}.py").write_text(code.replace(*edit))
        sums.append(request.settle(tmp_path / "run", None, env=f"{path}:Walk").fields["env_code"])
    assert sums[:4] == sums[:1] * 4 and len(set(sums)) == 3
