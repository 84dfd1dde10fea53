import json
from pathlib import Path

import jax
import numpy as np
import pytest

import align
from align import rudder
from align.dp import prefix

SAMPLE = Path(__file__).with_name("samples") / "v1_rudder.json"


def opens(episode):
    return "key" in episode and "door" in episode[episode.index("key") :]


@pytest.fixture(scope="module")
def model():
    """Fitted on scripted episodes that pay 30 for a door after a key, and otherwise 20."""
    episodes = np.random.default_rng(0).choice(["key", "door", *"abcdefgh"], (1000, 12)).tolist()
    return rudder.fit(episodes, [20 + 10 * opens(episode) for episode in episodes], updates=1000)


def test_a_door_is_paid_only_after_the_key_and_only_once(model):
    rewards = model.redistribute(["a", "door", "b", "key", "c", "door", "d", "door", *"efgh"], 30)
    assert rewards[3] > 1.5 and rewards[5] > 3
    assert np.abs(rewards[[1, 2, 4, 6, 7, -1]]).max() < 1.2
    assert model.score(["door", *"abcdefgh", "a", "b", "key"]) < 22


def test_rewards_sum_to_the_return_and_depend_on_the_past_alone(model):
    episodes = [[], ["key"], ["key", "a", "door"], ["key", "a", *"b" * 50]]
    rewards = model.redistribute_all(episodes, [1, 2, 3, 4])
    assert [len(paid) for paid in rewards] == [1, 2, 4, 53]
    np.testing.assert_allclose([paid.sum() for paid in rewards], [1, 2, 3, 4])
    np.testing.assert_allclose(rewards[2][:2], rewards[3][:2], atol=1e-5)


def test_streamed_and_batched_rewards_agree_and_unknown_events_earn_nothing(model):
    events = ["new", "key", "new", "door"]
    expected, ids = model.redistribute(events, 0)[:-1], model.encode(events)
    assert expected[0] == expected[2] == 0
    np.testing.assert_allclose(expected[[1, 3]], model.redistribute(["key", "door"], 0)[:-1])
    np.testing.assert_allclose(jax.lax.scan(model.step, model.init(), ids)[1], expected, atol=1e-4)
    batch = np.array([[ids, np.where(ids < 0, 99, ids)]])
    np.testing.assert_allclose(jax.jit(rudder.Model.rewards)(model, batch), [[expected] * 2], atol=1e-4)
    assert model.rewards(np.zeros((2, 0), int)).shape == (2, 0)


def test_the_seed_decides_the_fit():
    first, again, other = (
        rudder.fit([["a", "b"], ["b", "a"], []], [1, 0, 5], updates=5, seed=seed) for seed in (0, np.int64(0), 1)
    )
    assert first.score("ab") == again.score("ab") != other.score("ab")


def test_a_saved_model_gives_exactly_the_same_rewards(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = rudder.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.redistribute(["key", "door"], 1), model.redistribute(["key", "door"], 1))
    with pytest.raises(align.InputError, match="not an alignment model"):
        align.load(tmp_path / "model.json")


def test_version_1_still_opens_and_matches_a_step_worked_out_by_hand():
    # One cell: the gate is sigmoid(1 - 1), the readout 2 and the bias 3.
    assert rudder.load(SAMPLE).score([("door", 1)]) == pytest.approx(2 * np.tanh(0.5 * np.tanh(0.7)) + 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, newer"),
        ({"format": "align-rudder-model"}, "not a RUDDER model"),
        ({"alphabet": ["key"]}, "damaged"),
        ({"weights": {}}, "damaged"),
    ],
)
def test_errors_distinguish_newer_files_from_damaged_ones(write, change, message):
    with pytest.raises(align.InputError, match=message):
        rudder.load(write("model.json", json.dumps(json.loads(SAMPLE.read_text()) | change)))


@pytest.mark.parametrize(
    ("episodes", "returns", "options", "message"),
    [
        ([], [], {}, "no episodes"),
        (["key", "door"], [0, 1], {}, "letter by letter"),
        ([[], []], [0, 1], {}, "no events"),
        ("ab", [0, 1], {}, "list of event sequences"),
        ([["a"], ["b"]], [1], {}, "one number for each"),
        ([["a"], ["b"]], [1, np.nan], {}, "index 1 is nan"),
        ([["a"], ["b"]], [1, 1], {}, "use align.fit"),
        ([["a"], ["b"]], [0, 1], {"cells": 0}, "cells must .* not 0"),
        ([["a"], ["b"]], [0, 1], {"seed": -1}, "seed must .* not -1"),
        ([["a"], ["b"]], [0, 1], {"learning_rate": 0}, "learning_rate is 0"),
        ([["a"], ["b"]], [0, 1], {"learning_rate": 1e30, "updates": 5}, "diverged"),
        ([["a"], ["b"]], [0, 1], {"batch_size": 10**13}, "GB of memory"),
    ],
)
def test_bad_input_is_named(episodes, returns, options, message):
    with pytest.raises(align.InputError, match=message):
        rudder.fit(episodes, returns, **options)


@pytest.mark.parametrize("kind", ["profile", "rudder"])
def test_one_long_episode_pads_no_batch(model, monkeypatch, kind):
    shapes = []
    module, name = (rudder, "_predict") if kind == "rudder" else (prefix, "_score")
    scorer = model if kind == "rudder" else align.fit([["key"]])
    monkeypatch.setattr(module, name, lambda _, ids: shapes.append(ids.shape) or np.zeros(ids.shape))
    episodes = [["key"] * 5] * 100 + [["key"] * 40_000] + [["key"] * 5] * 100
    assert [len(paid) - 1 for paid in scorer.redistribute_all(episodes, [0] * 201)] == list(map(len, episodes))
    assert sum(map(np.prod, shapes)) < 5 * sum(map(len, episodes))


def test_training_a_long_episode_separately_gives_the_same_weights(monkeypatch):
    episodes, returns = [["a"], ["b"]] * 4 + [["c"] * 99 + ["d"]], [0, 1] * 4 + [5]
    shapes, pad = set(), rudder.pad_episodes
    monkeypatch.setattr(rudder, "pad_episodes", lambda *given: shapes.add((block := pad(*given)).shape) or block)
    apart = rudder.fit(episodes, returns, updates=3)
    assert shapes == {(9, 32), (1, 128)}
    monkeypatch.setattr(rudder, "MAX_PADDING", 100)
    together = rudder.fit(episodes, returns, updates=3)
    np.testing.assert_allclose(apart.weights.content, together.weights.content, atol=1e-5)
