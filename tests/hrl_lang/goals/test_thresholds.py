import json

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest

import hrl_lang
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.goals import plan_file, sentences, survey, thresholds
from hrl_lang.goals.goals import Goal, Goals
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.play import Play
from hrl_lang.goals.readings import Reading
from hrl_lang.goals.tracker import PlanTracker
from tests.hrl_lang.arm import NAMES, Arm, demonstrate
from tests.hrl_lang.goals.workshop import Workshop, plan_of

STEPS = ["bring the hand to the block", "close the gripper", "lift the block", "bring the block to the target"]


@pytest.fixture(scope="module")
def env():
    return from_gymnasium(Arm, names=NAMES)


def saved(folder, episodes):
    hrl_lang.save_demos(folder, episodes, played_by="scripted")
    return folder


@pytest.mark.parametrize(("noise", "first"), [(0.0, 0), (0.4, 10)])
def test_the_plan_has_the_steps_that_a_person_would_list_whatever_the_noise(env, noise, first, tmp_path):
    demos = saved(tmp_path / "demos", [demonstrate(seed, noise) for seed in range(first, first + 10)])
    found = hrl_lang.plan(demos, env)
    assert found.steps == [*STEPS, "finish the task"] and (0, 2) not in found.edges
    plan_file.write_new(tmp_path / "plan.json", found.labels.plan)
    assert plan_file.read(tmp_path / "plan.json", env).goals == found.labels.plan.goals


def test_a_plan_file_can_name_any_distance_or_height(env, tmp_path):
    tests = "distance from target to hand is below 0.1", "height of hand is above 0.2"
    steps = [{"number": at, "say": f"do {at}", "when": when} for at, when in enumerate(tests)]
    (tmp_path / "plan.json").write_text(json.dumps({"format": "hrl-lang plan", "version": 1, "steps": steps}))
    goals = Goals(env, plan_file.read(tmp_path / "plan.json", env).goals)
    seen = np.zeros(10, np.float32)
    assert goals.achieved(seen).tolist() == [True, False]
    seen[NAMES["hand"]] = 0.3
    assert goals.achieved(seen).tolist() == [False, True]


def test_steps_are_named_after_the_keys_of_a_dict_or_else_after_entry_numbers(tmp_path):
    def split(seen):
        return {f"{name}_pos": np.atleast_1d(seen[part]) for name, part in NAMES.items()}

    def make():
        parts = {name: gymnasium.spaces.Box(-9, 9, part.shape) for name, part in split(np.zeros(10)).items()}
        return gymnasium.wrappers.TransformObservation(Arm(), split, gymnasium.spaces.Dict(parts))

    episodes = list(map(demonstrate, range(10)))
    by_name = [
        hrl_lang.Demonstration(list(map(split, one.observations)), one.actions, one.rewards, success=True)
        for one in episodes
    ]
    assert hrl_lang.plan(saved(tmp_path / "dict", by_name), from_gymnasium(make)).steps[:4] == STEPS
    bare = hrl_lang.plan(saved(tmp_path / "bare", episodes), from_gymnasium(Arm)).steps
    assert 3 <= len(bare) <= 5 and all(" entry " in step for step in bare[:-1])


def test_a_clock_gives_no_threshold_and_neither_does_a_counter():
    class Named(Workshop):
        named_entries = {"wood": (0, 1), "fuel": (1, 2)}  # noqa: RUF012

    plan = plan_of(Named(lambda state: jnp.stack([state["wood"] / 2, 1 - state["time"] / 400])), noise=0)
    assert plan.sentences == ("get wood", "get wood a 2nd time", "finish the task")


@pytest.mark.parametrize(("near", "meets"), [(0, True), (4, False)])
def test_two_points_that_often_begin_together_give_no_step(near, meets, tmp_path):
    def episode(start):
        distance = np.concatenate([np.linspace(start, 1, 10), np.linspace(1, 0.1, 20), np.full(5, 0.1)])
        seen = np.stack([distance, *np.full((3, 35), 0.01)], axis=1)
        return hrl_lang.Demonstration(seen, np.zeros((34, 1)), np.arange(34) == 33)

    demos = saved(tmp_path / "demos", map(episode, [0.1] * near + [1.0] * (10 - near)))
    found = survey.Survey.of(demos, None, {"hand": slice(0, 2), "cup": slice(2, 4)})
    goals = thresholds.proposed(Play.of(found.successes, found.env))
    assert any(goal.reading.of == ("hand", "cup") for goal in goals) == meets


def test_a_threshold_holds_within_its_margin_and_counts_only_once_it_is_ready(env):
    first, second = (
        Goal(f"{at}", Reading("", "observation", "", (at, at + 1, 1)), "is above", 1, 0.5) for at in (0, 1)
    )
    tracker = PlanTracker.of(Plan((first, second), ((0, 1),), ((0, 1),), needs=((0, 0, 1),)), env)
    progress, due = tracker.start(), []
    for values in [(0.8, 0), (0.8, 2), (1.1, 0), (0.6, 0), (0.4, 0), (0.9, 0), (1.1, 0)]:
        progress = tracker.advance(progress, jnp.zeros(10).at[:2].set(values))
        due.append(int(progress.due.argmax()))
    assert due == [0, 0, 1, 1, 0, 0, 1]


def test_a_joint_opens_away_from_zero_and_closes_towards_it():
    drawer, valve = (Reading(name, "observation", name) for name in ("drawer_pos", "valve"))
    goals = [Goal("", drawer, "is below", -2), Goal("", drawer, "is above", -1), Goal("", valve, "is above", 1)]
    assert sentences.for_steps(goals) == ["open the drawer", "close the drawer", "turn the valve"]
