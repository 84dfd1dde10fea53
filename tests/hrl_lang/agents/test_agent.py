import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError
from hrl_lang.training import evaluation
from hrl_lang.training.folder import SHIPPED

KEYS = jax.random.split(jax.random.key(0), 32)


def follow(agent, sentence, steps=8):
    return jax.vmap(lambda key: agent.follow(sentence, key, steps))(KEYS)


@pytest.mark.optimised
def test_the_shipped_agent_is_small_and_solves_unseen_levels(shipped):
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 5e6
    success = evaluation.evaluate(shipped, 256, seed=12345).success
    assert all(rate >= 0.97 for rate in success.values()), success


def test_the_low_level_does_as_it_is_told(shipped):
    def change(sentence, field):
        values = getattr(follow(shipped, sentence), field)
        return values[:, -1] - values[:, 0]

    assert np.all(change("turn left", "yaw") > 1)
    assert np.all(change("Turn RIGHT", "yaw") < -1)
    assert np.all(change("move forward", "position")[:, 0] > 1)
    assert np.all(np.abs(change("stop", "position")) < 0.3)
    path = follow(shipped, "pick up the key", 16)
    assert (path.position.shape, path.yaw.shape, path.holding.shape) == ((32, 17, 3), (32, 17), (32, 17))
    assert not path.holding[:, 0].any() and path.holding[:, -1].all()


@pytest.mark.slow
def test_shuffled_sentences_ruin_the_low_levels_success(shipped):
    """Each low level hears what the high level said in another episode, at another time."""
    env, high, params = shipped.hierarchy(shipped.world.make()), shipped.network("high"), shipped.params["high"]
    count, turns = 128, 40

    @jax.jit
    def play(heard, listens_to_its_own):
        def turn(carry, now):
            states, memory = carry
            memory, said = high.bind(params).act(memory, jax.vmap(env.observe)(states), jnp.zeros(count, bool), now[0])
            states, outcome = jax.vmap(env.advance)(states, jnp.where(listens_to_its_own, said, now[1]))
            return (states, memory), (said, outcome.reward)

        start = jax.vmap(env.start)(jax.random.split(KEYS[0], count)), high.blank_memory((count,))
        _, (said, rewards) = jax.lax.scan(turn, start, (jax.random.split(KEYS[1], turns), heard))
        return said, rewards

    said, rewards = play(jnp.zeros((turns, count, 24), jnp.int32), True)
    before_the_apple = np.asarray(said)[np.cumsum(rewards, 0) - rewards == 0]
    shuffled = np.random.default_rng(0).choice(before_the_apple, (turns, count))
    assert rewards.any(0).mean() > 0.85
    assert play(shuffled, False)[1].any(0).mean() < 0.15


def test_a_sentence_lasts_eight_steps_or_until_the_episode_ends(shipped):
    env = shipped.hierarchy(shipped.world.make("KeyChoice"))
    env = env.replace(world=env.world.replace(time_limit=11))
    sentence, step = shipped.tokenizer.encode(["turn left"])[0], jax.jit(env.step)
    state, first = step(env.start(KEYS[0]), sentence)
    assert state.world.time == 8 and not first.last
    state, second = step(state, sentence)
    assert state.world.time == 11 and second.truncated


def test_tokens_after_the_end_of_a_sentence_do_not_reach_the_low_level(shipped):
    low = shipped.network("low").bind(shipped.params["low"])
    tokens = shipped.tokenizer.encode(["turn left"] * 2)
    tokens[1, 3:] = 300
    embedding = low.encode_sentence(jnp.array(tokens)).embedding
    np.testing.assert_allclose(embedding[0], embedding[1], atol=1e-6)


def test_an_overlong_sentence_is_refused(shipped):
    with pytest.raises(InputError, match="too long for one command"):
        shipped.follow("turn left " + "1 " * 30, KEYS[0])


def test_evaluation_refuses_nan_weights(shipped):
    broken = shipped.with_params(
        "high", jax.tree.map(lambda weight: np.full(weight.shape, np.nan), shipped.params["high"])
    )
    with pytest.raises(InputError, match="weights hold NaN"):
        hrl_lang.evaluate(broken, 8)


def poison(folder):
    np.savez(folder / "low.npz", **{name: np.nan * weight for name, weight in np.load(folder / "low.npz").items()})


def bump(folder, field):
    header = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(header | {field: 99}))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "run.json").unlink(), "no run in"),
        (lambda folder: bump(folder, "version"), "format version 99, newer"),
        (lambda folder: bump(folder, "environment_version"), "newer version of the world"),
        (lambda folder: bump(folder, "config"), "run.json is damaged"),
        (lambda folder: (folder / "high.npz").unlink(), "no high.npz yet"),
        (poison, "low.npz is damaged .its weights hold NaN"),
        (lambda folder: (folder / "low.npz").write_bytes(b"PK"), "low.npz is damaged"),
        (lambda folder: shutil.copy(folder / "high.npz", folder / "low.npz"), "do not fit the network"),
        (lambda folder: (folder / "tokenizer.model").write_bytes(b""), "tokenizer.model is damaged"),
    ],
)
def test_loading_a_damaged_run_names_the_damage(tmp_path, harm, message):
    harm(shutil.copytree(SHIPPED, tmp_path / "run"))
    with pytest.raises(InputError, match=message):
        hrl_lang.load(tmp_path / "run")
