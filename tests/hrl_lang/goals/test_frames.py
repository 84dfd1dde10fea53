"""Events in pictures, for `align` and for the preset."""

import jax.numpy as jnp
import numpy as np
import pytest

import align
import hrl_lang
from experiments.subgoals import image_events, recording
from experiments.subgoals.painted import Painted
from hrl_lang.goals import find, labels, plan_file
from tests.hrl_lang.goals.workshop import fitted


@pytest.fixture(scope="module")
def played():
    return list(recording.successes(Painted(), Painted().play, 10, seed=3, noise=0.25))


def videos(played):
    return [np.array(one.observations) for one in played]


def test_a_permanent_disappearance_is_an_event_and_the_agents_movement_is_not(played):
    clusters = align.events.cluster_images(videos(played[:6]))
    for frames in videos(played[6:]):
        coloured = frames[..., :2].astype(int) - frames[..., 2:] > 100
        left = np.column_stack(
            [(coloured[..., 0] & coloured[..., 1]).any((1, 2)), (coloured[..., 0] & ~coloured[..., 1]).any((1, 2))]
        )
        gone = np.argmin(left, axis=0) - 1
        assert list(align.events.EventDefinition(clusters)(frames).items())[:2] == list(
            zip(gone, ("change 1", "change 2"), strict=True)
        )
        assert clusters.ids(frames[gone[1]], frames[gone[1] + 1]) == 1


def test_a_users_function_gives_the_features(played):
    def redness(frame):
        return jnp.array([jnp.any((frame[..., 0] > 200) & (frame[..., 1] < 100)), 0.5, 0.0])

    assert align.events.cluster_images(videos(played), features=redness).names == ("change 1",)


def test_frames_without_a_lasting_change_are_refused():
    with pytest.raises(align.InputError, match="nothing in the frames"):
        align.events.cluster_images(np.random.default_rng(0).integers(256, size=(6, 20, 8, 8, 3), dtype=np.uint8))


def test_a_plan_is_found_in_frames_and_stored(played, tmp_path):
    demos, env = fitted(Painted(), played)
    plan = find.find(demos, env)[0]
    assert plan.sentences == ("get picture 1", "get picture 2", "finish the task")
    assert labels.Labels.of(plan, demos, env).turns.sentence.tolist() == [1, 2, 3] * 10
    plan_file.write_for_run(tmp_path, plan)
    assert plan_file.read_of_run(tmp_path, env) == plan


@pytest.mark.slow
def test_wordless_frames_choose_the_preset_and_train(played, tmp_path):
    hrl_lang.save_demos(tmp_path / "demos", played, played_by="scripted")
    config = {"low.updates": 2, "high.updates": 0, "low.envs": 2, "env.time_limit": 24}
    config |= {"evaluation.episodes": 2, "evaluation.curve_points": 1}
    agent = hrl_lang.train(tmp_path / "run", env=Painted(), demos=tmp_path / "demos", config=config)
    policy = agent.policy()
    policy(played[0].observations[0])
    assert policy.sentence == "get picture 1"


@pytest.mark.slow
@pytest.mark.optimised
def test_a_pretrained_network_recovers_the_sub_goals_of_door_key_in_order():
    rng = np.random.default_rng(0)
    games = [image_events.play(rng, is_noisy=False) for _ in range(14)]
    result = image_events.measure("resnet18", games[:10], games[10:])
    assert result["in_order"] and min(float(result["precision"]), float(result["recall"])) >= 0.75, result
