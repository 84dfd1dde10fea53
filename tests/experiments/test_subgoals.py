import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest
from absl import flags

from experiments import launch, tables
from experiments.diamond import plot
from experiments.subgoals import curriculum, rewards, run
from experiments.subgoals.tasks import TASKS
from hrl_lang.goals import find
from hrl_lang.training import settings
from tests.hrl_lang.goals.workshop import fitted


@pytest.mark.parametrize("rival", run.FLAT)
def test_the_methods_with_rl_have_one_budget_and_one_size(rival):
    ours, flat = (settings.build("subgoals", run.settings(method)) for method in ("subgoals", rival))
    taken = [sum(one.stage(role).updates * one.steps_per_update(role) for role in one.roles) for one in (ours, flat)]
    assert taken[0] == taken[1] and dataclasses.asdict(ours.low.network) == dataclasses.asdict(flat.flat.network)


@pytest.mark.slow
def test_letting_go_is_a_step_where_a_doorway_is_blocked():
    task = TASKS["BlockedUnlockPickUp"](Path())
    assert find.find(*fitted(task.env, task.demonstrations(5, 0)))[0].sentences == (
        *("get object", "drop object", "get key", "unlock the door", "drop key", "get object a 2nd time"),
    )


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
    demos, _ = fitted(task.env, (one for one, _ in shown))
    env = rewards.paying(task.env, demos, profile)
    state = env.start(jax.random.key(0)).replace(inner=shown[0][1][0])
    _, outcomes = jax.lax.scan(env.advance, state, demos.frames.action[: demos.episodes[0].steps])
    assert np.count_nonzero(outcomes.reward[:-1] > 0) >= 5 and outcomes.terminated[-1]


@pytest.mark.slow
def test_the_launcher_adds_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(flags, "FLAGS", values := flags.FlagValues())
    run.define_flags(values)
    values(
        ["", "--env=bakery", "--method=curriculum", "--demos=1", "--episodes=8", "--steps=2048", f"--out={tmp_path}"]
    )
    monkeypatch.setattr(run, "_CLONING_UPDATES", 2)
    run.main([])
    (row,) = tables.read_rows(tmp_path / "subgoals.csv")
    assert (row["env"], row["method"], row["steps"], row["episodes"]) == ("bakery", "curriculum", "2048", "8")


def test_the_diamonds_chart_has_a_line_for_each_seed():
    rows = tables.read_rows(launch.RESULTS / "subgoals_steps.csv", env="diamond", method="subgoals")
    lines = plot.draw(rows).axes[0].lines
    assert (
        [line.get_ydata()[-1] for line in lines]
        == [float(r["reached"]) for r in rows if "diamond" in r["sentence"]]
        != []
    )
