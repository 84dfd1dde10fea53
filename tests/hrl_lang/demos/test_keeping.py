"""Episodes are stored as they were played, and an error loses no other episode."""

import sys
from unittest import mock

import gymnasium
import numpy as np
import pytest

import hrl_lang
from hrl_lang.demos import curation, store, withdrawal
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.web.saver import Saver


class Rail(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-20, 20, (1,), np.float32)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.float32([0]), {}

    def step(self, action):
        action *= 0.25
        self.time += 1
        return np.float32([self.time]), float(self.time == 3), self.time == 3, False, {}


def test_actions_are_stored_as_given_and_clipped_for_training(tmp_path, capsys):
    recorder, action = hrl_lang.record(Rail(), tmp_path, played_by="scripted"), np.float32([0])
    recorder.reset()
    for push in (1.5, -1, 0.5):
        action[:] = push
        recorder.step(action)
    demos = store.load(tmp_path)
    assert demos.frames.action[:3, 0].tolist() == [1.5, -1, 0.5]
    assert demos.fitted(worlds.open_world({}, from_gymnasium(Rail))).frames.action[:3, 0].tolist() == [1, -1, 0.5]
    assert "1 of the 3 demonstrated actions" in capsys.readouterr().err


@pytest.mark.parametrize("mishap", [hrl_lang.InputError, KeyboardInterrupt])
def test_the_episodes_before_an_error_are_kept(mishap, tmp_path):
    def play(number):
        if number == 3 and mishap is KeyboardInterrupt:
            raise KeyboardInterrupt
        return hrl_lang.Demonstration(np.full((2, 1), np.nan if number == 3 else number), [0], [1])

    with pytest.raises(mishap):
        hrl_lang.save_demos(tmp_path, map(play, range(5)), played_by="scripted")
    assert store.load(tmp_path).frames.observation[::2, 0].tolist() == [0, 1, 2]


def test_a_shard_is_written_once_it_reaches_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SHARD_BYTES", 1500)
    episodes = [hrl_lang.Demonstration(np.zeros((2, 100), np.float32), [0], [1])] * 5
    hrl_lang.save_demos(tmp_path, episodes, played_by="scripted")
    assert [len(store.read_shard(path).episodes) for path in store.shard_paths(tmp_path)] == [2, 2, 1]
    assert [len(shard.episodes) for shard in curation.in_shards(store.load(tmp_path), range(5))] == [2, 2, 1]


def test_the_episodes_before_one_of_another_shape_are_kept(tmp_path):
    episodes = [hrl_lang.Demonstration(np.zeros((2, width)), [0], [1]) for width in (1, 1, 2)]
    with pytest.raises(hrl_lang.InputError, match="differ in their observations"):
        hrl_lang.save_demos(tmp_path, episodes, played_by="scripted")
    assert len(store.load(tmp_path).episodes) == 2


def test_steps_that_are_all_one_array_are_refused_but_a_constant_part_is_not(tmp_path):
    def save(observations, actions=(0, 1)):
        hrl_lang.save_demos(tmp_path, [hrl_lang.Demonstration(observations, actions, [0, 1])], played_by="scripted")

    one = np.zeros(2)
    for seen in ([one] * 3, [{"arm": one[:], "order": "go"} for _ in range(3)], [{"x": 1.0}] * 3):
        with pytest.raises(hrl_lang.InputError, match=r"observations .* the same array.*copy each"):
            save(seen)
    with pytest.raises(hrl_lang.InputError, match=r"actions .* the same array"):
        save([0, 1, 2], [one] * 2)
    save([{"arm": one + step, "goal": one} for step in range(3)])


def play(recorder):
    recorder.reset()
    return [recorder.step(np.float32([1])) for _ in range(3)]


@pytest.mark.parametrize("saved_by", ["the next reset", "the next recorder"])
def test_an_episode_that_the_disk_refuses_is_saved_later(saved_by, tmp_path, monkeypatch):
    recorder = hrl_lang.record(Rail(), tmp_path, played_by="scripted")
    with monkeypatch.context() as patch:
        patch.setattr(store, "append", mock.Mock(side_effect=OSError("No space")))
        play(recorder)
        with pytest.raises(OSError, match="No space"):
            recorder.reset()
    if saved_by == "the next recorder":
        hrl_lang.record(Rail(), tmp_path, played_by="scripted")
        assert len(store.load(tmp_path).episodes) == 1
    recorder.reset()
    assert len(store.load(tmp_path).episodes) == 1


def test_a_recorder_saves_nothing_more_of_a_person_who_has_withdrawn(tmp_path):
    recorder = hrl_lang.record(Rail(), tmp_path, played_by="person", name="Wren", consent="I agree.")
    play(recorder)
    assert withdrawal.remove(tmp_path, "wren").episodes == 1
    play(recorder)
    assert not withdrawal.marks_in(tmp_path, "wren")


def test_a_set_refuses_another_environment_with_the_same_columns(tmp_path):
    class Longer(Rail):
        pass

    play(hrl_lang.record(Rail(), tmp_path, played_by="scripted"))
    with pytest.raises(hrl_lang.InputError, match="episodes of Rail, not of Longer"):
        hrl_lang.record(Longer(), tmp_path, played_by="scripted")
    with pytest.raises(hrl_lang.InputError, match="episodes of Rail, not of Longer"):
        Saver(tmp_path, worlds.open_world({}, from_gymnasium(Longer)))
    stronger = Rail()
    stronger.action_space = gymnasium.spaces.Box(-2, 2, (1,), np.float32)
    with pytest.raises(hrl_lang.InputError, match="other spaces"):
        hrl_lang.record(stronger, tmp_path, played_by="scripted")
    Saver(tmp_path, worlds.open_world({}, from_gymnasium(Rail)))


def test_a_recorders_spec_makes_the_environment_without_it(tmp_path):
    spec = hrl_lang.record(gymnasium.make("CartPole-v1"), tmp_path, played_by="scripted").spec
    assert gymnasium.make(spec).spec.to_json() == gymnasium.make("CartPole-v1").spec.to_json()


@pytest.mark.parametrize("name", ["own_rail.py:make", "gymnasium:own_rail:OwnRail-v0"])
def test_a_gymnasium_environment_in_the_current_folder_opens(name, tmp_path, monkeypatch):
    source = f"import gymnasium\nfrom {__name__} import Rail as make\ngymnasium.register('OwnRail-v0', make)\n"
    (tmp_path / "own_rail.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.delitem(gymnasium.registry, "OwnRail-v0", raising=False)
    assert worlds.open_world({}, name).make().action_spec.high == (1,)
