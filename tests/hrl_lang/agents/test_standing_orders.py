import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.wording import slow_play
from hrl_lang.agents.turns import TurnRule
from hrl_lang.config import TurnConfig
from hrl_lang.demos.batching import Corpus, Turns
from hrl_lang.language.repertoire import Repertoire

SILENCE, LEFT, RIGHT, NONSENSE = jnp.array([[0, 0, 0], [5, 6, 0], [5, 7, 0], [7, 5, 0]])


@pytest.mark.parametrize(("said", "followed"), [(SILENCE, LEFT), (RIGHT, RIGHT), (NONSENSE, LEFT)])
def test_an_order_stays_after_silence_or_a_sentence_outside_the_repertoire(said, followed):
    rule = TurnRule(8, standing_orders=True, repertoire=Repertoire.of(np.array([LEFT]), np.array([[5, 7]])))
    np.testing.assert_array_equal(rule.next_order(LEFT, said), followed)
    np.testing.assert_array_equal(TurnRule(8).next_order(LEFT, said), said)


def test_a_repertoire_has_all_its_sentences_and_no_others():
    sentences = np.unique(np.random.default_rng(0).integers(2, 400, (4000, 5)), axis=0)
    has = jax.vmap(Repertoire.of(sentences[::2]).has)(sentences)
    assert has[::2].all() and not has[1::2].any()


def test_cloning_targets_silence_while_an_order_stands_and_resets_memory_at_each_new_one(demos):
    turns = Turns(8 * np.arange(4), np.full(4, 8), np.array([True, False, False, True]), np.array([1, 1, 2, 2]))
    corpus = Corpus(demos.frames, np.array([SILENCE, LEFT, RIGHT]), turns, TurnConfig())
    high = corpus.read(range(1), 1, 4, motor=False, standing_orders=True)
    np.testing.assert_array_equal(high.action[0, :, 0], [LEFT, SILENCE, RIGHT, RIGHT])
    np.testing.assert_array_equal(high.sentence[0, :, 0], [SILENCE, LEFT, LEFT, SILENCE])
    low = corpus.read(range(1), 1, 32, motor=True, standing_orders=True)
    assert np.flatnonzero(low.first).tolist() == [0, 16, 24]


def test_a_turn_by_an_angle_is_done_once_for_each_new_order(shipped):
    env = shipped.world.make("KeyChoice")
    step, (state, timestep), policy, yaws = jax.jit(env.step), env.reset(jax.random.key(0)), shipped.policy(), []
    for anew in (True, False, True):
        if anew:
            policy.tell(None)
        policy.tell("turn left 45 degrees")
        yaws.append(state.scene.yaw)
        for _ in range(8):
            state, timestep = step(state, policy(timestep.observation))
    np.testing.assert_allclose(np.degrees(np.diff([*yaws, state.scene.yaw])), [45, 0, 45], atol=15.1)  # One step.


def test_some_episodes_of_training_are_slow_and_are_discounted_by_the_step(shipped):
    env = shipped.hierarchy(shipped.world.make()).replace(slow_share=0.5)
    states = jax.vmap(env.start)(jax.random.split(jax.random.key(0), 256))
    after, _ = jax.jit(jax.vmap(env.advance, (0, None)))(states, shipped.tokenizer.encode(["turn left"])[0])
    is_slow = np.asarray(states.pace < 1)
    assert (
        0.4 < is_slow.mean() < 0.6
        and np.all(after.world.time[~is_slow] == 8)
        and after.world.time[is_slow].mean() < 4.5
    )
    np.testing.assert_allclose(env.step_discount(after, 0.9), 0.9 ** (after.world.time / 8), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.optimised
def test_the_shipped_high_level_gives_few_and_well_formed_orders_to_a_slow_solver(shipped):
    result = slow_play.measure(shipped, "KeyGateChoiceHard", levels=128, seed=1)
    assert result["success"] >= 0.95 and result["right_orders"] >= 0.95, result
    assert result["malformed"] == 0 and result["orders"] < 8 and result["steps"] > 160, result
