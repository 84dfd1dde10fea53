import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang.agents.policy import TurnState
from hrl_lang.agents.turns import TurnRule
from hrl_lang.goals import honesty
from hrl_lang.goals.chooser import PlanSpeaker
from hrl_lang.goals.goals import Goal, Goals
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.readings import Reading
from hrl_lang.goals.task import PlanTask
from hrl_lang.goals.tracker import PlanTracker
from tests.hrl_lang.goals.workshop import DROP, USE, Workshop, following

NAMES = "wood", "pick", "weeds"
ENV = Workshop(lambda state: {name: state[name] for name in NAMES})
WOOD, PICK, WEEDS = (Reading(name, "observation", name) for name in NAMES)
GOALS = (
    Goal("get wood", WOOD, "rises to", 1),
    Goal("get more wood", WOOD, "rises to", 2),
    Goal("get pick", PICK, "rises to", 1),
    Goal("weed", WEEDS, "falls to", 1),
    Goal("drop pick", PICK, "falls to", 0),
)
NEEDS = (0, 0, 1), (0, 0, 2), (0, 1, 2), (0, 2, 3)
LINE = PlanTracker.of(Plan(GOALS, ((0, 1), (1, 2), (2, 3), (3, 4)), ((0, 1, 2, 3, 4),), NEEDS), ENV)


def seen(*rows):
    return [dict(zip(NAMES, np.int32(row), strict=True)) for row in rows]


def due(progress):
    return [np.flatnonzero(one.due).tolist() for one in progress]


def test_any_stored_step_can_be_scored_for_any_goal():
    goals, (start, log, pick) = Goals(ENV, GOALS), seen((0, 0, 2), (1, 0, 2), (0, 1, 2))
    assert goals.achieved(log).tolist() == [True, False, False, False, True]
    assert goals.reward(start, log).tolist() == [1, 0, 0, 0, 0]
    assert jax.jit(Goals.reward)(goals, log, pick).tolist() == [-1, 0, 1, 0, -1]


@pytest.mark.parametrize(("test", "passes"), [("is", 1), ("is not", 0), ("is above", 2), ("is below", 0)])
def test_a_threshold_can_be_applied_to_any_reading(test, passes):
    goals = Goals(ENV, (Goal("", WOOD, test, 1),))
    achieved = [bool(goals.achieved(one)[0]) for one in seen((0, 0, 0), (1, 0, 0), (2, 0, 0))]
    assert achieved == ([True, False, True] if test == "is not" else [at == passes for at in range(3)])


def test_taking_and_dropping_one_log_three_times_is_one_log():
    progress, rewards = following(LINE, seen(*[(0, 0, 2), (1, 0, 2)] * 3))
    assert progress[-1].happened.tolist() == [True, False, False, False, False]
    assert due(progress) == [[0], [1], [0], [1], [0], [1]] and rewards[:, 0].tolist() == [1, -1, 1, -1, 1]


def test_what_is_spent_on_a_step_costs_nothing_and_a_lost_tool_is_made_again_from_the_start():
    made = (1, 0, 2), (2, 0, 2), (0, 1, 2)
    progress, rewards = following(LINE, seen((0, 0, 2), *made, (0, 0, 2), *made, (0, 1, 1), (0, 0, 1)))
    told = [steps[0] for steps in due(progress)]
    assert told == [0, 1, 2, 3, 0, 1, 2, 3, 4, 4]
    # Dropping the pick too soon does not count as a step, and dropping is never rewarded. The loop earns nothing.
    assert rewards[np.arange(9), told[:-1]].tolist() == [1, 1, 1, -3, 1, 1, 1, 1, 0]
    assert [bool(one.happened[4]) for one in progress] == [False] * 9 + [True]


def test_a_step_that_comes_early_or_is_true_already_is_not_asked_for():
    progress, _ = following(LINE, seen((0, 0, 2), (0, 0, 1), (1, 0, 1), (2, 0, 1), (0, 1, 1)))
    assert due(progress)[-1] == [4]
    assert due(following(LINE, seen((2, 0, 2)))[0]) == [[2]]


def test_the_route_that_is_furthest_along_is_followed():
    tracker = PlanTracker.of(Plan(GOALS[:4], ((0, 1), (2, 3)), ((0, 1), (2, 3))), ENV)
    assert due(following(tracker, seen((0, 0, 2), (0, 1, 2)))[0]) == [[0, 2], [3]]


def test_after_a_turn_that_runs_out_of_steps_another_route_is_tried():
    tracker = PlanTracker.of(Plan(GOALS[:4], ((0, 1), (2, 3)), ((0, 1), (2, 3))), ENV)
    progress = following(tracker, seen((0, 0, 2), (0, 1, 2)))[0][-1]
    speaker, keys = PlanSpeaker(TurnRule(8, tracker), None, np.False_), jax.random.split(jax.random.key(0), 32)

    def said(taken):
        turn = TurnState(np.int32([4]), np.int32([4]), None, taken, None, progress)
        return set(jax.vmap(lambda key: speaker.act((), None, turn, key)[1][0] - 1)(keys).tolist())

    assert said(3) == {3} and said(8) == {0, 3}


def test_the_task_gives_due_goals_stores_the_environments_reward_and_truncates_a_stalled_turn():
    task = PlanTask(ENV, LINE, 3, 0.0, ())
    state = jax.jit(task.start)(jax.random.key(0))
    state = state.replace(inner=state.inner | {"x": jnp.int32(0)})
    _, steps = jax.jit(lambda state: jax.lax.scan(task.step, state, jnp.array([[USE], [DROP], [USE], [0], [0], [0]])))(
        state
    )
    assert steps.observation.sentence[:, 0].tolist() == [2, 1, 2, 2, 2, 2]
    assert steps.reward.tolist() == [1, -1, 1, 0, 0, 0] and not steps.observation.task_reward.any()
    assert steps.truncated.tolist() == [False] * 5 + [True]


def test_a_sentence_counts_as_true_only_if_its_step_happens_next():
    reached = np.zeros((6, 3), bool)
    reached[[1, 2, 4], [1, 0, 2]] = True
    said, next_up, done = honesty.tally(np.array([0, 0, 0, 2, 2, 1]), reached)
    assert (said.tolist(), next_up.tolist(), done.tolist()) == ([1, 1, 1], [0, 0, 1], [1, 0, 1])
