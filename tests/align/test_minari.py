import json
import sys

import numpy as np
import pytest

import align
import align.minari

ID = "crafting/scripted-v0"
SUBGOALS = ["+items[0]"] * 3 + ["+items[1] -items[0]"] * 2 + ["+gem"]


@pytest.fixture
def create(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari", reason='needs `pip install ".[minari]"`')
    from gymnasium.spaces import Discrete
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))

    def create_dataset(space, episodes):
        """Creates a data set from each episode's observations, number of steps and return."""
        buffers = [
            EpisodeBuffer(
                observations=observations,
                actions=np.zeros(steps, np.int64),
                rewards=[total / steps] * steps,
                terminations=[False] * (steps - 1) + [True],
                truncations=[False] * steps,
            )
            for observations, steps, total in episodes
        ]
        with pytest.warns(UserWarning):  # Minari warns of missing authors and links.
            return minari.create_dataset_from_buffers(ID, buffers, observation_space=space, action_space=Discrete(1))

    return create_dataset


def observed(table):
    return {"items": table[..., :2], "gem": table[..., 2].astype(np.int64)}


@pytest.fixture
def dataset(create, inventories):
    from gymnasium import spaces

    space = spaces.Dict(items=spaces.Box(0, 255, (2,), np.uint8), gem=spaces.Discrete(2), hint=spaces.Text(9))
    return create(
        space, [(observed(table) | {"hint": ["craft"] * len(table)}, len(table) - 1, 2) for table in inventories]
    )


@pytest.mark.slow
def test_a_data_set_its_id_and_its_folders_give_one_model(dataset, tmp_path):
    for source in dataset, ID, tmp_path / "root" / ID, tmp_path / "root" / ID / "data":
        assert align.minari.fit(source).subgoals() == SUBGOALS
    np.testing.assert_allclose([episode.episode_return for episode in align.read(ID)], 2)
    assert [one.name for one in align.minari.read(dataset.filter_episodes(lambda one: one.id % 2 == 1))] == [1, 3]


@pytest.mark.slow
def test_events_come_from_consecutive_observations(dataset):
    def event(before, after):
        return after["hint"] if after["items"][1] > before["items"][1] else None

    model = align.minari.fit(dataset, event)
    assert model.subgoals() == ["craft", "craft"]
    np.testing.assert_allclose(model.redistribute(["craft", "craft"], 2), [1, 1, 0], atol=1e-5)
    with pytest.raises(KeyError):  # The caller's mistake is not reported as damage.
        align.minari.fit(dataset, lambda before, after: before["missing"])


@pytest.mark.slow
def test_the_command_fits_a_model_that_pays_live(dataset, command, inventories, tmp_path):
    import gymnasium

    from align.gymnasium import RedistributeReward

    class Crafting(gymnasium.Env):
        def reset(self, **_):
            self.rows = iter(inventories[0])
            return observed(next(self.rows)), {}

        def step(self, action):
            return observed(next(self.rows)), 0.0, False, False, {}

    for source in ID, tmp_path / "root" / ID:
        assert json.loads(command("fit", source, "--out=model.json", "--json").out)["subgoals"] == SUBGOALS
    env = RedistributeReward(Crafting(), align.load("model.json"), correction=False)
    env.reset()
    rewards = np.array([env.step(0)[1] for _ in inventories[0][1:]])
    np.testing.assert_array_equal(rewards > 0, np.diff(inventories[0], axis=0).any(axis=1))
    assert rewards.sum() == pytest.approx(2, abs=1e-4)


@pytest.mark.slow
def test_discrete_observations_are_the_events(create):
    from gymnasium.spaces import Discrete

    dataset = create(Discrete(9), [(np.array(cells), len(cells) - 1, 1) for cells in ([0, 3, 8], [0, 1, 3, 8])])
    assert align.minari.fit(dataset).subgoals() == [0, 3, 8]


@pytest.mark.slow
def test_absent_and_damaged_data_sets_are_named(dataset, command, tmp_path):
    assert "minari download crafting/other-v0" in command("fit", "crafting/other-v0", status=1).err
    with pytest.raises(align.InputError, match="expected a Minari data set"):
        align.minari.read([1, 2])
    with pytest.raises(align.InputError, match="no episodes"):
        align.minari.read(dataset.filter_episodes(lambda _: False))
    (tmp_path / "root" / ID / "data" / "main_data.hdf5").write_bytes(b"lost")
    assert "Minari cannot read" in command("fit", ID, status=1).err


def test_without_the_library_the_command_says_how_to_install_it(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    assert 'pip install ".[minari]"' in command("fit", ID, status=1).err


@pytest.mark.parametrize("space", ["observation_space", "action_space"])
def test_opening_runs_no_entry_point(dataset, tmp_path, monkeypatch, space):
    from gymnasium.envs.registration import EnvSpec

    (tmp_path / "marker_env.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    path = tmp_path / "root" / ID / "data" / "metadata.json"
    metadata = json.loads(path.read_text()) | {"env_spec": EnvSpec("Marker-v0", "marker_env:Env").to_json()}
    del metadata[space]
    path.write_text(json.dumps(metadata))
    with pytest.raises(align.InputError, match=f"has no {space}"):
        align.read(ID)
    assert not list(tmp_path.glob("*.ran"))


def test_pictures_stored_as_jpeg_are_not_clustered(create):
    from gymnasium.spaces import Box

    pictures = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    dataset = create(Box(0, 255, (32, 32, 3), np.uint8), [(pictures, 2, 1)])
    with pytest.raises(align.InputError, match="JPEG"):
        align.minari.fit(dataset)
    assert align.minari.read(dataset, lambda before, after: "moved")[0].events == ["moved"] * 2
