import jax
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError, envs
from hrl_lang.training import metrics, request
from hrl_lang.worlds.keygate import view

WORLD = envs.make(envs.TASKS, height=48, width=64)


def test_the_labels_hold_the_rows_of_the_objects_observation(levels):
    states = levels("KeyChoiceHard", 16)
    labels, seen = jax.vmap(view.labels)(states.scene), jax.vmap(WORLD.event_observer.observe)(states)
    rows = np.concatenate([labels.flags, labels.measures], axis=-1)
    np.testing.assert_allclose(np.sum(rows, axis=1), np.sum(seen["objects"], axis=1), atol=1e-4)
    np.testing.assert_array_equal(labels.present[:, :8], np.diagonal(labels.flags[:, :8, 4:12], axis1=1, axis2=2))
    assert np.abs(labels.place[labels.present]).max() < 1.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"env.observation": "objects"}, "needs env.observation=pixels"), ({"env.width": 60}, "multiples of that")],
)
def test_frames_that_a_perceiver_cannot_read_are_refused(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        request.settle(tmp_path, "cpu-pixels", settings, None, 0, None, None)


@pytest.mark.slow
@pytest.mark.optimised
def test_the_shipped_pixel_agent_solves_unseen_levels_from_frames_alone():
    agent = hrl_lang.load("shipped-pixels")
    success = hrl_lang.evaluate(agent, 128, seed=12345).success
    assert all(rate >= 0.95 for rate in success.values()), success
    assert agent.policy()(np.asarray(WORLD.reset(jax.random.key(0))[1].observation)).shape == (10,)


@pytest.mark.slow
def test_a_run_trains_its_perceiver_and_opens_with_it(no_report, tmp_path):
    config = {"env.observation": "pixels", "env.height": 16, "env.width": 16, "perception.updates": 50}
    config |= {"perception.batch": 8, "perception.perceived_share": 1, "evaluation.curve_points": 1}
    trained = hrl_lang.train(tmp_path, "debug", config=config)
    first, last = (row["loss"] for row in metrics.read(tmp_path) if row["stage"] == "perception")
    assert last < 0.8 * first
    jax.tree.map(np.testing.assert_array_equal, hrl_lang.load(tmp_path).perceiver.params, trained.perceiver.params)
    (tmp_path / "perception.npz").write_bytes((tmp_path / "low.npz").read_bytes())
    with pytest.raises(InputError, match=r"perception\.npz is damaged"):
        hrl_lang.load(tmp_path)
