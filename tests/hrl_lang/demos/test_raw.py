"""Observations and actions just as Gymnasium gives them."""

import concurrent.futures
import threading
from unittest import mock

import gymnasium
import jax
import minari
import numpy as np
import pytest
from gymnasium import spaces as gym_spaces

import hrl_lang
from align.plumbing.minari import observation_at
from hrl_lang import Demonstration, InputError
from hrl_lang.cli.main import main
from hrl_lang.demos import holdout, importing, store
from hrl_lang.demos import minari as bridge
from hrl_lang.demos.demonstrations import Demonstrations, Player
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters import spaces
from hrl_lang.envs.adapters.hosted import from_gymnasium

STEP = Demonstration([0.0, 1.0], [0], [1])


class Offset(gymnasium.Env):
    """Spaces that start elsewhere than at 0, and an observation that is written in place."""

    action_space = gym_spaces.Discrete(3, start=1)
    observation_space = gym_spaces.Dict(
        order=gym_spaces.Text(9),
        dials=gym_spaces.Tuple([gym_spaces.Discrete(4, start=-1), gym_spaces.MultiDiscrete([2, 3])]),
        count=gym_spaces.Box(0, 99, (1,), np.int64),
    )

    def reset(self, *, seed=None, options=None):
        self.count = np.zeros(1, np.int64)
        return self.step(1)[0], {}

    def step(self, action):
        self.count += 1
        return (
            {"order": "go on", "dials": (action - 1, np.array([1, action - 1])), "count": self.count},
            0,
            self.count[0] > 4,
            False,
            {},
        )


def play(env, seed):
    env.action_space.seed(seed)
    seen, actions, rewards, over = [jax.tree.map(snapshot, env.reset(seed=seed)[0])], [], [], False
    while not over:
        actions.append(env.action_space.sample())
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        seen.append(jax.tree.map(snapshot, observation))
        rewards.append(reward)
        over = terminated or truncated
    return Demonstration(seen, actions, rewards, terminated=terminated)


def snapshot(leaf):
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


@pytest.mark.parametrize("name", ["MiniGrid-DoorKey-5x5-v0", "Blackjack-v1", "FrozenLake-v1", "Pendulum-v1", "Offset"])
def test_raw_and_recorded_episodes_are_what_the_adapted_environment_sees(name, tmp_path):
    import minigrid  # noqa: F401

    make = Offset if name == "Offset" else lambda: gymnasium.make(name, max_episode_steps=6)
    env = hrl_lang.record(make(), tmp_path / "recorded", played_by="scripted")
    episodes = [play(env, seed) for seed in range(2)]
    hrl_lang.save_demos(tmp_path / "raw", episodes, played_by="scripted")

    seen = [spaces.from_observation(env.observation_space, one) for episode in episodes for one in episode.observations]
    world = worlds.open_world({}, from_gymnasium(make))
    for folder in ("raw", "recorded"):
        frames = store.load(tmp_path / folder).fitted(world).frames
        jax.tree.map(np.testing.assert_array_equal, frames.observation, jax.tree.map(lambda *x: np.stack(x), *seen))
        taken = [world.make().export_action(action) for action in frames.action[: len(episodes[0].actions)]]
        np.testing.assert_array_equal(taken, episodes[0].actions)


def test_a_recorder_keeps_sentences_and_only_finished_episodes_of_one_environment(tmp_path):
    env = hrl_lang.record(Offset(), tmp_path, played_by="person", name="wren", consent="I agree.")
    env.reset()
    env.step(1)
    env.reset()
    for sentence in ("one", None, "two", None):
        sentence and env.say(sentence)
        env.step(2)
    (episode,) = store.load(tmp_path).episodes
    assert (episode.steps, episode.transcript, episode.solver.name) == (4, [(0, "one"), (2, "two")], "wren")
    with pytest.raises(InputError, match="call reset first"):
        env.step(1)
    with pytest.raises(InputError, match="another environment's episodes"):
        hrl_lang.record(gymnasium.make("CartPole-v1"), tmp_path, played_by="scripted")


@pytest.mark.parametrize("given", [{}, {"name": "wren"}, {"name": " ", "consent": "I agree."}])
def test_a_person_without_a_pseudonym_or_consent_is_not_saved(given, tmp_path):
    with pytest.raises(InputError, match="only with consent"):
        hrl_lang.save_demos(tmp_path, [STEP], played_by="person", **given)
    with pytest.raises(InputError, match="only with consent"):
        hrl_lang.record(Offset(), tmp_path, played_by="person", **given)
    assert not list(tmp_path.iterdir())


def test_a_stored_person_without_a_pseudonym_or_consent_is_a_fault(tmp_path, capsys):
    store.save(tmp_path, [importing.convert(STEP, 0, Player("person"))], {})
    assert main(["demos", "validate", str(tmp_path)]) == 2
    out = capsys.readouterr().out
    assert "no pseudonym" in out and "no consent" in out


@pytest.mark.parametrize("name", ["MiniGrid-DoorKey-5x5-v0", "Blackjack-v1", "Pendulum-v1", "Offset"])
def test_minari_gets_the_environments_own_spaces_and_values(name, tmp_path, monkeypatch):
    import minigrid  # noqa: F401

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.chdir(tmp_path)
    make = Offset if name == "Offset" else lambda: gymnasium.make(name, max_episode_steps=6)
    played = play(env := hrl_lang.record(make(), "recorded", played_by="scripted"), 0)
    hrl_lang.save_demos("raw", [played], played_by="scripted")
    bridge.export(tmp_path / "raw", "raw-v0", None, worlds.open_world({}, from_gymnasium(make)))
    for line in (
        "mix recorded recorded --out=mixed",
        "export mixed --minari=once-v0",
        "import once-v0 --out=back",
        "export back --minari=twice-v0",
    ):
        assert main(["demos", *line.split()]) == 0
    for dataset in map(minari.load_dataset, ("raw-v0", "twice-v0")):
        assert dataset.action_space == env.action_space
        # Minari cannot hold MiniGrid's own space of missions.
        assert "MiniGrid" in name or dataset.observation_space == env.observation_space
        np.testing.assert_equal(list(dataset[0].actions), played.actions)
        seen = [observation_at(dataset[0].observations, step) for step in range(len(played.observations))]
        np.testing.assert_equal(seen, played.observations)


def test_a_set_whose_writing_failed_does_not_open_and_does_not_block_the_retry(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(importing, "_SHARD_EPISODES", 2)
        patch.setattr(store, "write_shard", mock.Mock(side_effect=[None, OSError("No space")]))
        hrl_lang.save_demos(tmp_path, [STEP] * 5, played_by="scripted")
    with pytest.raises(InputError, match="is incomplete"):
        store.load(tmp_path)
    hrl_lang.save_demos(tmp_path, [STEP], played_by="scripted")
    assert len(store.load(tmp_path).episodes) == 1


@pytest.mark.parametrize("rival", ["saves", "appends"])
def test_a_writer_that_comes_second_is_refused_and_overwrites_nothing(rival, tmp_path):
    begun, overtaken = threading.Event(), threading.Event()

    def slowly():
        begun.set()
        overtaken.wait(60)
        yield from [STEP] * 3

    with concurrent.futures.ThreadPoolExecutor() as pool:
        slow = pool.submit(hrl_lang.save_demos, tmp_path, slowly(), played_by="scripted")
        begun.wait(60)
        single = importing.convert(STEP, 0, Player("agent"))
        store.save(tmp_path, [single], {}) if rival == "saves" else store.append(tmp_path, single, {})
        overtaken.set()
        with pytest.raises(InputError, match="already holds"):
            slow.result()
    assert store.load(tmp_path).episodes == single.episodes


@pytest.mark.parametrize(("distinct", "copies", "held"), [(30, 20, 2), (2, 8, 0), (10, 1, 1)])
def test_no_copy_of_a_held_out_episode_is_trained_on(distinct, copies, held):
    singles = [importing.convert(Demonstration([0.0, n], [0], [1]), n, Player("scripted")) for n in range(distinct)]
    trained, held_out = holdout.split(Demonstrations.join(singles * copies))
    assert len(held_out) == held and len(trained) == (distinct - held) * copies
    assert not set(trained % distinct) & set(held_out % distinct)
