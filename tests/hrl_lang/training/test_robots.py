"""The main job with the off-policy learner."""

import dataclasses
import signal
import types

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError, envs
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.envs.success import Rule
from hrl_lang.examples import tea
from hrl_lang.learners.replay import Replay, Rows
from hrl_lang.reports import page
from hrl_lang.training import choice, evaluation, metrics, monitor, request
from tests.hrl_lang.arm import NAMES, Arm, demonstrate

BRIEF = {"evaluation.episodes": 20, "evaluation.curve_episodes": 20, "evaluation.curve_points": 1}


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    folder, stopped = tmp_path_factory.mktemp("arm") / "demos", demonstrate(10, steps=20)
    hrl_lang.save_demos(folder, [*map(demonstrate, range(10)), stopped], played_by="scripted")
    return folder


def at_speed(env, steps_per_second):
    env.pool.trial = dataclasses.replace(env.trial, seconds=1 / steps_per_second)
    return env


def test_the_learner_follows_from_the_actions_and_the_speed():
    def chosen(env, rule=Rule()):  # noqa: B008
        return str(choice.choose(env, rule, None))

    assert "off-policy, since the actions are continuous, and the environment makes about 1,200 steps" in chosen(
        at_speed(from_gymnasium(Arm), 1234)
    )
    assert "off-policy" in chosen(at_speed(from_gymnasium("MountainCar-v0"), 300))
    assert "V-trace" in chosen(at_speed(from_gymnasium("MountainCar-v0"), 30_000))
    assert "text or pictures" in chosen(at_speed(from_gymnasium("MiniGrid-Empty-5x5-v0"), 300))
    assert "success is undefined" in chosen(from_gymnasium("Pendulum-v1"), Rule("undefined", None))
    assert "V-trace" in chosen(envs.make("FourRooms"))


def test_a_plan_of_flags_gets_v_trace_unless_the_simulator_is_slow():
    plan = types.SimpleNamespace(has_only_flags=True)
    chosen = [choice.choose(at_speed(from_gymnasium(Arm), speed), Rule(), plan).learner for speed in (1000, 20_000)]
    assert chosen == ["off_policy", "vtrace"]


def test_the_budget_counts_steps_and_a_setting_of_the_other_learner_is_refused(demos, tmp_path):
    env = from_gymnasium(Arm, names=NAMES)
    asked = request.settle(tmp_path, None, None, demos, env=env, steps=5000)
    taken = (asked.config.low.updates - asked.config.low.cloning_updates) * asked.config.low.steps_per_update
    assert 4800 < taken + asked.fields["random_steps"] <= 5000
    with pytest.raises(InputError, match=r"low\.unroll has no effect, since the learner is off_policy"):
        request.settle(tmp_path, None, {"learner": "off_policy", "low.unroll": 4}, demos, env=env)


def test_a_run_says_if_it_is_no_better_than_cloning():
    rows = [{"env_steps": 0, "success/Arm": 0.5}, {"env_steps": 200, "reached/1": 1}]
    better, same = (evaluation.Evaluation(10, 0, {"Arm": count}) for count in (9, 5))
    assert page.against_cloning(rows, better) == "Cloning alone succeeded in 50% of its episodes."
    assert "Training did no better" in page.against_cloning(rows, same)


@pytest.mark.slow
@pytest.mark.optimised
def test_an_arm_learns_resumes_with_its_replay_and_obeys(demos, tmp_path, monkeypatch, capsys):
    env, run = from_gymnasium(Arm, names=NAMES), tmp_path / "run"
    config = BRIEF | {"low.cloning_updates": 1000, "low.updates": 3000, "evaluation.stop_at": 0}
    record = monitor.Monitor.record

    def interrupt(self, update, *arguments):
        if update == 2000:
            signal.raise_signal(signal.SIGINT)
        return record(self, update, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(monitor.Monitor, "record", interrupt)
        patch.setattr("hrl_lang.api._report_stopped", lambda *_: None)
        hrl_lang.train(run, env=env, demos=demos, config=config)
    said = capsys.readouterr().err
    for note in ("The learner is off-policy", "1 of the demonstrations failed", "Cloning alone, after"):
        assert note in said

    stored = []
    monkeypatch.setattr("hrl_lang.training.checkpoints.Checkpoints.save", lambda _, state: stored.append(state))
    hrl_lang.train(run, env=env, demos=demos, config=config)
    assert stored[-1].learner.replay.time * 4 == 4000 == metrics.steps_taken(metrics.read(run))[0]
    agent = hrl_lang.load(run, env)
    result = hrl_lang.evaluate(agent, 20, seed=1)
    assert result.success["Arm"] >= 0.9 and min(result.obeyed) >= 0.9 and (run / "episode.gif").exists()

    arm, policy, sentences = Arm(), agent.policy(), []
    observation, info = arm.reset(seed=99)
    while not info.get("success") and len(sentences) < 80:
        observation, *_, info = arm.step(policy(observation))
        sentences.append(policy.sentence)
    said = list(dict.fromkeys(sentences))  # Lifting and carrying go together, so either may be said.
    assert info["success"] and said[:2] == ["bring the hand to the block", "close the gripper"]
    assert said[2] in ("lift the block", "bring the block to the target") and said[-1] == "finish the task"
    policy, (observation, info) = agent.policy(), arm.reset(seed=98)
    policy.tell("pick up the block")
    for _ in range(79):
        observation, *_, info = arm.step(action := policy(observation))
    assert policy.status.done[-1] == "lift the block" and not (
        policy.status.doing or action[:3].any() or info["success"]
    )
    assert hrl_lang.command(agent, sentences[0], steps=3).transcript == [(0, sentences[0])]
    assert observation[6] > 0.05  # It has kept its grip.

    hrl_lang.save_demos(tmp_path / "more", map(demonstrate, range(14)), played_by="scripted")
    monkeypatch.setattr(page, "write", lambda *_: None)
    later = hrl_lang.train(tmp_path / "later", env=env, demos=tmp_path / "more", init=run, config=BRIEF, steps=1000)
    said = capsys.readouterr().err
    assert "has the same steps" in said and "steps of that run's replay" in said and "Cloning alone" not in said
    assert hrl_lang.evaluate(later, 20, seed=1).success["Arm"] >= 0.9


@pytest.mark.slow
@pytest.mark.optimised
def test_a_plan_of_flags_is_cloned_well_enough_for_new_levels(tmp_path, no_report):
    hrl_lang.save_demos(tmp_path / "demos", map(tea.demonstrate, range(10, 20)), played_by="scripted")
    config = BRIEF | {"learner": "off_policy", "low.updates": 2000}
    agent = hrl_lang.train(tmp_path / "run", env=tea.Tea(), demos=tmp_path / "demos", config=config)
    assert hrl_lang.evaluate(agent, 20, seed=1).success["Tea"] >= 0.7  # With all inputs at full weight, it has 0.


class Slider(envs.Environment):
    """In JAX: slide past 1."""

    action_spec, own_time_limit = envs.BoxSpec((-1.0,), (1.0,)), 30

    def start(self, key):
        return jnp.zeros(2)

    def observe(self, state):
        return state[:1]

    def advance(self, state, action):
        state = state + jnp.array([0.1 * action[0], 1])
        return state, envs.Outcome(jnp.float32(state[0] > 1), state[0] > 1, jnp.bool(False))


class Buttons(gymnasium.ActionWrapper):
    action_space = gymnasium.spaces.Discrete(3)

    def action(self, action):
        return np.float32([action - 1, 0, 0, 0])

    def step(self, action):
        observation, *results, _ = super().step(action)
        return observation, *results, {"success": observation[0] > 0.5}


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize("is_compiled", [True, False])
def test_it_also_learns_in_compiled_environments_and_with_discrete_actions(is_compiled, tmp_path, no_report):
    if is_compiled:
        env = Slider()
        shown = hrl_lang.Demonstration(np.arange(27)[:, None] * 0.04, np.full((26, 1), 0.4), np.arange(26) == 25)
    else:
        env, real = from_gymnasium(lambda: Buttons(Arm())), Buttons(Arm())
        seen = [real.reset(seed=0)[0], *(real.step(2)[0] for _ in range(11))]
        shown = hrl_lang.Demonstration(seen, [2] * 11, [0] * 11, success=True)
    hrl_lang.save_demos(tmp_path / "demos", [shown] * 3, played_by="scripted")
    config = BRIEF | {"learner": "off_policy", "low.cloning_updates": 300, "low.updates": 1500, "evaluation.stop_at": 0}
    result = hrl_lang.evaluate(hrl_lang.train(tmp_path / "run", env=env, demos=tmp_path / "demos", config=config), 20)
    assert min(result.success.values()) >= 0.9
    assert result.steps < 20 * 20  # Cloning alone would take the slider 26 steps.


def test_a_simulator_that_declares_no_render_modes_is_drawn_if_it_can_be(capsys):
    drawing = type("Drawing", (Arm,), {"metadata": {}})
    blind = type("Blind", (drawing,), {"render": gymnasium.Env.render})
    pictures = [(env := from_gymnasium(kind)).render(env.start(jax.random.key(0))) for kind in (drawing, blind)]
    assert pictures[0].shape == (32, 32, 3) and pictures[1] is None and not capsys.readouterr().err


def test_a_replay_goes_on_from_the_newest_steps_of_another():
    def rows(values, is_example=False):
        values, flags = np.float32(values), np.zeros(len(values), bool)
        numbers = np.arange(len(values), dtype=np.int32)
        return Rows(values[:, None], 0 * numbers, values[:, None], flags, flags, values, flags | is_example, numbers)

    old = Replay.of(rows([-1], True), lanes=2, length=4)
    for time in range(6):  # It goes round, and lane 1 starts an episode at time 4.
        old = old.add(rows([time, 10 + time], time == 3), np.array([time == 0, time in (0, 4)]))
    new = Replay.of(rows([-1, -2, -3], True), lanes=2, length=6).after(old.own_rows())
    seen, following = new.rows.observation[:, 0], new.rows.next[3:9]
    assert seen[3:9].tolist() == [3, 13, 4, 14, 5, 15] and seen[following].tolist() == [4, 13, 5, 15, 5, 15]
    assert seen[new.examples[: new.example_count]].tolist() == [-1, -2, -3, 3, 13] and new.time == 3
