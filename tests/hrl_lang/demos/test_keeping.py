"""What was played is what is stored, and a mishap loses nothing else."""

import sys

import gymnasium
import numpy as np
import pytest

import hrl_lang
from hrl_lang.demos import importing, store
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.hosted import from_gymnasium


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
def test_the_episodes_before_a_mishap_are_kept(mishap, tmp_path):
    def play(number):
        if number == 3 and mishap is KeyboardInterrupt:
            raise KeyboardInterrupt
        return hrl_lang.Demonstration(np.full((2, 1), np.nan if number == 3 else number), [0], [1])

    with pytest.raises(mishap):
        hrl_lang.save_demos(tmp_path, map(play, range(5)), played_by="scripted")
    assert store.load(tmp_path).frames.observation[::2, 0].tolist() == [0, 1, 2]


def test_a_shard_is_written_before_it_outgrows_its_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_SHARD_BYTES", 1500)
    episodes = [hrl_lang.Demonstration(np.zeros((2, 100), np.float32), [0], [1])] * 5
    hrl_lang.save_demos(tmp_path, episodes, played_by="scripted")
    assert [len(store.read_shard(path).episodes) for path in store.shard_paths(tmp_path)] == [2, 2, 1]


@pytest.mark.parametrize("name", ["own_rail.py:make", "gymnasium:own_rail:OwnRail-v0"])
def test_a_gymnasium_environment_in_the_current_folder_opens(name, tmp_path, monkeypatch):
    source = f"import gymnasium\nfrom {__name__} import Rail as make\ngymnasium.register('OwnRail-v0', make)\n"
    (tmp_path / "own_rail.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.delitem(gymnasium.registry, "OwnRail-v0", raising=False)
    assert worlds.open_world({}, name).make().action_spec.high == (1,)
