import dataclasses
from unittest import mock

import gymnasium
import jax
import minari
import numpy as np
import pytest

import hrl_lang
from hrl_lang import Demonstration, InputError
from hrl_lang.cli.main import main
from hrl_lang.demos import curation, importing, store
from hrl_lang.demos import minari as bridge
from hrl_lang.demos.demonstrations import Player
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.hosted import from_gymnasium

EPISODE = Demonstration({"arm/joints": np.arange(8.0).reshape(4, 2)}, [0, 2, 1], [0, 0, 1], {0: "à gauche", 2: "=1+1"})

CART_POLE = worlds.open_world({}, from_gymnasium("CartPole-v1"))


@pytest.fixture(autouse=True)
def local_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.chdir(tmp_path)


def test_a_set_of_observations_opens_as_it_was_saved(tmp_path):
    hrl_lang.save_demos("set", [EPISODE] * 2, played_by="person", name="a", consent="I agree.")
    demos = store.load(tmp_path / "set")
    assert demos.frames.observation["arm/joints"].tolist() == EPISODE.observations["arm/joints"].tolist() * 2
    assert demos.frames.action[:3, 0].tolist() == [0, 2, 1]
    assert [(said.step, said.text) for said in demos.episodes[1].utterances] == [(0, "à gauche"), (2, "=1+1")]
    assert main(["demos", "validate", "set"]) == main(["demos", "list", "set"]) == 0
    assert main(["demos", "replay", "set", "--out=a.gif"]) == main(["train", "--out=run", "--demos=set"]) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": [0, 1]}, "Demonstration 1 is invalid .it needs one action"),
        ({"observations": np.zeros((3, 2))}, "one observation more"),
        ({"observations": ["a", "b", "c", "d"]}, "not numbers"),
        ({"observations": np.zeros((4, 2))}, "differ in their observations"),
        ({"sentences": {3: "late"}}, "steps from 0 to 2"),
        ({"observations": np.full(4, 2**40 + 5)}, "the value 1099511627781, which int32 cannot hold"),
        ({"actions": [0, 2**40, 1]}, "int32 cannot hold"),
        ({"rewards": [0, 0, np.nan]}, "holds NaN"),
    ],
)
def test_an_invalid_episode_is_named(change, message):
    with pytest.raises(InputError, match=message):
        hrl_lang.save_demos("set", [EPISODE, dataclasses.replace(EPISODE, **change)], played_by="scripted")


@pytest.mark.parametrize(
    ("episode", "message"),
    [
        (EPISODE, "The demonstrations observe"),
        (Demonstration(np.zeros((2, 4)), [2], [1]), "actions that do not fit"),
        (Demonstration(np.zeros((2, 4)), [0.5], [1]), "actions that do not fit"),
    ],
)
def test_a_set_must_fit_its_environment(episode, message):
    with pytest.raises(InputError, match=message):
        importing.convert(episode, 0, Player("scripted")).fitted(CART_POLE)


@pytest.mark.parametrize("world", ["keygate", "foreign"])
def test_a_set_is_unchanged_by_a_round_trip_through_minari(world, demos, tmp_path):
    if world == "keygate":
        store.save(tmp_path / "set", [curation.select(demos, range(3))], {})
    else:
        hrl_lang.save_demos("set", [dataclasses.replace(EPISODE, rewards=[0, 0, -1])] * 3, played_by="scripted")
    assert main(["demos", "export", "set", "--minari=tests/set-v0"]) == 0
    assert main(["demos", "export", "set", "--minari=tests/set-v0"]) == 2
    assert main(["demos", "import", "tests/set-v0", "--out=back"]) == 0
    left, back, dataset = (
        store.load(tmp_path / "set"),
        store.load(tmp_path / "back"),
        minari.load_dataset("tests/set-v0"),
    )
    assert back.episodes == left.episodes
    jax.tree.map(np.testing.assert_array_equal, back.frames, left.frames)
    assert dataset[0].terminations[-1] == (world == "foreign" or left.episodes[0].success)
    assert dataset.total_steps == sum(episode.steps for episode in left.episodes)
    assert dataset[0].infos["sentence"][0].decode() == left.episodes[0].utterances[0].text
    assert dataset.observation_space.contains(jax.tree.map(lambda rows: rows[0], dataset[0].observations))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_data_set_that_minari_recorded_fits_the_adapted_environment(tmp_path):
    class Narrated(gymnasium.Wrapper):
        def reset(self, **options):
            return super().reset(**options)[0], {"sentence": "push left"}

        def step(self, action):
            *results, _ = super().step(action)
            return *results, {"sentence": "push left" if abs(results[0][2]) < 0.1 else "it is falling"}

    recorder = minari.DataCollector(Narrated(gymnasium.make("CartPole-v1")), record_infos=True)
    for seed in range(2):
        recorder.reset(seed=seed)
        while not recorder.step(0)[2]:
            pass
    recorder.create_dataset("cart-v0")
    assert main(["demos", "import", "cart-v0", "--out=set"]) == 2
    assert main(["demos", "import", "cart-v0", "--out=set", "--played_by=person"]) == 2
    (tmp_path / "form.txt").write_text("I agree.")
    assert (
        main(["demos", "import", "cart-v0", "--out=own", "--played_by=person", "--name=a", "--consent=form.txt"]) == 0
    )
    assert store.load(tmp_path / "own").episodes[0].people == [Player("person", "a", "I agree.")]
    assert main(["demos", "export", "own", "--minari=again-v0"]) == 0
    assert minari.load_dataset("again-v0").observation_space == recorder.observation_space
    assert main(["demos", "import", "cart-v0", "--out=set", "--played_by=scripted"]) == 0
    demos = store.load(tmp_path / "set")
    demos.fitted(CART_POLE)
    assert [said.text for said in demos.episodes[1].utterances] == ["push left", "it is falling"]


class Lamp(gymnasium.Env):
    """The second action lights a square for good, and the episode is won five steps later."""

    observation_space = gymnasium.spaces.Dict(view=gymnasium.spaces.Box(0, 255, (32, 32, 3), np.uint8))
    action_space = gymnasium.spaces.Discrete(200)

    def reset(self, *, seed=None, options=None):
        self.lit = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.lit += bool(self.lit or action == 1)
        view = np.zeros((32, 32, 3), np.uint8)
        view[9:19, 9:19, 0] = 255 * bool(self.lit)
        return {"view": view}, float(self.lit == 6), self.lit == 6, False, {}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_sub_goal_is_taken_from_pictures_that_minari_stored_as_jpeg(tmp_path):
    recorder = minari.DataCollector(Lamp())
    for wait in (2, 3, 4):
        recorder.reset()
        for action in [0] * wait + [1] * 6:
            recorder.step(action)
    recorder.create_dataset("lamp-v0")
    assert main(["demos", "import", "lamp-v0", "--out=set", "--played_by=scripted"]) == 0
    with pytest.raises(InputError, match="as JPEG"):
        hrl_lang.plan("set", from_gymnasium(Lamp, time_limit=12))


def test_an_interrupted_export_leaves_no_data_set_and_can_be_repeated(monkeypatch):
    hrl_lang.save_demos("set", [EPISODE] * 3, played_by="scripted")
    with monkeypatch.context() as patch:
        buffer = iter([bridge._buffer] * 3 + [mock.Mock(side_effect=KeyboardInterrupt)])
        patch.setattr(bridge, "_buffer", lambda *given: next(buffer)(*given))
        assert main(["demos", "export", "set", "--minari=cut-v0"]) == 130
    assert not minari.list_local_datasets()
    assert main(["demos", "export", "set", "--minari=cut-v0"]) == 0 and len(minari.load_dataset("cut-v0")) == 3
