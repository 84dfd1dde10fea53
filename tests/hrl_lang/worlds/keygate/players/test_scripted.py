import jax
import numpy as np

from hrl_lang import envs, trees
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.worlds.keygate import interface, layout
from hrl_lang.worlds.keygate.players import grammar, scripted


def test_half_the_episodes_go_for_the_apple_and_most_of_those_get_it(demos):
    apples = [episode for episode in demos.episodes if episode.goal == "apple"]
    assert len(demos.episodes) == 600
    assert 250 < len(apples) < 350
    assert {episode.task for episode in apples} == set(envs.TASKS)
    assert np.mean([episode.success for episode in apples]) > 0.9
    assert sum(episode.success for episode in demos.episodes) == demos.frames.reward.sum()
    assert {episode.setter.kind for episode in demos.episodes} == {"scripted"}


def test_the_players_err_and_correct_themselves(demos):
    errs = np.any(demos.frames.action != demos.frames.meant_action, axis=1)
    shares = np.add.reduceat(errs.astype(int), demos.starts[:-1]) / np.diff(demos.starts)
    on_task = np.array([episode.goal == "apple" for episode in demos.episodes])
    assert 0.1 < errs.mean() < 0.3
    assert 0.1 < np.mean(shares[on_task] > 0.45) < 0.3  # The slow ones.
    said = {u.text for episode in demos.episodes if episode.goal == "apple" for u in episode.utterances}
    assert len(said & grammar.every_phrase(grammar.Intent.DROP, None, None)) > 3
    assert len(set(demos.setter_sentences)) > 1000


def test_the_solver_means_to_use_every_dimension(demos):
    assert all(len(np.unique(column)) > 1 for column in demos.frames.meant_action.T)


def test_errands_stack_keys(demos):
    resting_on_a_key = np.isclose(demos.frames.position[:, :6, 2], layout.UPPER_Z + 0.6, atol=0.01)
    assert np.any(resting_on_a_key & (demos.frames.active[:, :6] == 0))


def test_a_seed_fixes_each_episode_whatever_the_size_of_the_set(demos):
    few, other = (Demonstrations.join(scripted.collect(5, seed)) for seed in (0, 1))
    assert few.episodes == demos.episodes[:5] != other.episodes
    jax.tree.map(np.testing.assert_array_equal, few.frames, trees.index(demos.frames, slice(len(few.frames.reward))))


def test_a_level_is_called_lost_only_when_it_is(demos):
    dead_ends = jax.jit(jax.vmap(lambda frame: interface.dead_ends(frame.scene())))(demos.frames)
    lost = np.any(dead_ends, axis=0)
    lost[demos.starts[1:] - 1] = False  # An eaten apple is gone too.
    was_lost = np.logical_or.reduceat(lost, demos.starts[:-1])
    assert was_lost.any() and not np.any(was_lost & [episode.success for episode in demos.episodes])
