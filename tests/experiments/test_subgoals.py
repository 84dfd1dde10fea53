import dataclasses
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from hrl_lang.subgoals import planning, stored

from experiments import launch, tables
from experiments.diamond import plot
from experiments.subgoals import curriculum, rewards, run
from experiments.subgoals.tasks import TASKS
from hrl_lang.demos import importing
from hrl_lang.demos.store import Demonstrations, Player
from hrl_lang.envs import worlds
from hrl_lang.training import settings


@pytest.mark.parametrize("rival", run.FLAT)
@pytest.mark.parametrize("steps", [0, 7_980_000])
def test_the_methods_with_rl_have_one_budget_and_one_size(steps, rival):
    ours, flat = (settings.build("subgoals", run.settings(method, steps)) for method in ("subgoals", rival))
    taken = [sum(s.updates * s.envs * s.unroll for s in map(one.stage, one.roles)) for one in (ours, flat)]
    assert taken[0] == taken[1] <= (steps or np.inf)
    unused = {"heads": 8, "remembers_objects": True}  # By the generic encoder.
    assert dataclasses.replace(ours.low.network, **unused) == flat.flat.network


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sentences"),
    [
        ("smithy", {"get wood", "get pick", "get ore", "get sword", "finish the task"}),
        ("DoorKey-8x8", {"get key", "get door open", "finish the task"}),
    ],
)
def test_a_scripted_player_shows_the_plan(name, sentences):
    task = TASKS[name](Path())
    world = worlds.open_world(settings.build("subgoals").env, task.env)
    played = (importing.convert(one, 0, Player("scripted")) for one in task.demonstrations(5, 0))
    guide = planning.find(Demonstrations.join(played).fitted(world), world.make())
    assert set(stored.default_menu(guide).sentences) == sentences


def test_the_curriculum_starts_at_the_end_and_moves_back_only_where_the_learner_wins():
    task = TASKS["bakery"](Path())
    paths = [states for _, states in task.with_states(2, 0)]
    env = curriculum.Curriculum.of(task.env, paths)
    first = env.start(jax.random.key(0))
    jax.tree.map(np.testing.assert_array_equal, first.inner, paths[first.demonstration][-1])
    later = env.after(np.repeat([0, 1], 4), np.ones(8, bool), np.repeat([True, False], 4))
    assert (env.starts - later.starts).tolist() == [2, 0]


@pytest.mark.slow
@pytest.mark.parametrize("profile", [False, True])
def test_both_rewards_pay_a_demonstration_before_the_task_does(profile):
    task = TASKS["bakery"](Path())
    shown = list(task.with_states(3, 0))
    demos = Demonstrations.join(importing.convert(one, 0, Player("scripted")) for one, _ in shown)
    demos = demos.fitted(worlds.open_world(settings.build("subgoals").env, task.env))
    env = rewards.paying(task.env, demos, profile)
    state = env.start(jax.random.key(0)).replace(inner=shown[0][1][0])
    _, outcomes = jax.lax.scan(env.advance, state, demos.frames.action[: demos.episodes[0].steps])
    assert np.count_nonzero(outcomes.reward[:-1] > 0) >= 5 and outcomes.terminated[-1]


@pytest.mark.slow
def test_the_launcher_adds_a_row(tmp_path):
    flags = ["--env=bakery", "--method=cloning", "--demos=1", "--episodes=8", f"--out={tmp_path}"]
    subprocess.run(
        [sys.executable, "-m", "experiments.subgoals.run", *flags], cwd=launch.RESULTS.parents[1], check=True
    )
    (row,) = tables.read_rows(tmp_path / "subgoals.csv")
    assert (row["env"], row["method"], row["steps"], row["episodes"]) == ("bakery", "cloning", "0", "8")


def test_the_diamonds_chart_has_a_line_for_each_seed():
    rows = tables.read_rows(launch.RESULTS / "subgoals_steps.csv", env="diamond", method="subgoals")
    lines = plot.draw(rows).axes[0].lines
    assert (
        [line.get_ydata()[-1] for line in lines]
        == [float(r["reached"]) for r in rows if "diamond" in r["sentence"]]
        != []
    )
