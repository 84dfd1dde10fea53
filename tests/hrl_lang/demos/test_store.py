import dataclasses
import json
import tracemalloc
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

from hrl_lang import InputError, envs, trees
from hrl_lang.demos import batching, curation, spool, store
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance
from hrl_lang.worlds.keygate import actions
from hrl_lang.worlds.keygate.players.poses import Poses

ENV = envs.make("KeyChoice", "objects")
SAMPLE = Path(__file__).parents[2] / "released" / "v1" / "keygate_demos"


@pytest.fixture
def typed(demos):
    """Two episodes shaped like people's recordings: raw text, both roles speaking, and uneven timing."""
    said = (
        Utterance(3, 0.41, "setter", "Go LEFT… <b>now</b> 🙂"),
        Utterance(4, 0.77, "solver", "=which way?"),
        Utterance(16, 2.5, "setter", "stop"),
    )
    episode = Episode("KeyChoice", "apple", 19, False, Player("person", "a"), Player("person", "b"), said)
    frames = trees.index(demos.frames, slice(40))
    return Demonstrations([episode] * 2, frames.replace(seconds=np.linspace(0, 7, 40, dtype=np.float32)))


@pytest.fixture
def saved(typed, tmp_path):
    store.save(tmp_path / "set", [typed, typed], {})
    return tmp_path / "set"


def test_a_set_comes_back_exactly(typed, saved):
    loaded = store.load(saved)
    assert loaded.episodes == typed.episodes * 2
    jax.tree.map(np.testing.assert_array_equal, loaded.frames, Demonstrations.join([typed] * 2).frames)


def test_a_set_of_format_1_still_opens():
    loaded = store.load(SAMPLE)
    assert len(loaded.episodes) == 2
    assert len(loaded.frames.reward) == sum(episode.steps + 1 for episode in loaded.episodes)
    assert all(episode.utterances[0].text for episode in loaded.episodes)


def test_a_stored_frame_shows_what_the_world_showed():
    env = envs.make("KeyGateChoiceHard", "objects")
    state = jax.jit(env.start)(jax.random.key(0))
    scene = state.scene.replace(held=np.int32(2))
    frame = Poses.of(env, state.replace(scene=scene), 0.0, actions.IDLE, 0.0)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=0.005), frame.scene(), scene)


def test_a_folder_in_use_is_not_overwritten(typed, saved):
    with pytest.raises(InputError, match="already holds"):
        store.save(saved, [typed], {})
    assert len(store.load(saved).episodes) == 4


def edit_header(folder, **changes):
    path = folder / store.HEADER
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    content[100:110] = bytes(10)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / store.HEADER).unlink(), "no demonstration set"),
        (lambda folder: (folder / store.HEADER).write_text("{"), "demos.json is damaged"),
        (lambda folder: edit_header(folder, version=99), "newer"),
        (lambda folder: edit_header(folder, legend={}), "other entities"),
        (lambda folder: (folder / "shard-00001.npz").unlink(), "shard-00001.npz is missing"),
        (lambda folder: (folder / "shard-00001.npz").write_bytes(b""), "shard-00001.npz is damaged"),
        (lambda folder: flip_bytes(folder / "shard-00000.npz"), "shard-00000.npz is damaged"),
    ],
)
def test_a_damaged_set_gets_a_one_line_error(saved, harm, message):
    harm(saved)
    with pytest.raises(InputError, match=message) as error:
        store.load(saved)
    assert "\n" not in str(error.value)


def test_frames_that_do_not_fit_their_episodes_are_refused(typed, tmp_path):
    store.save(tmp_path, [dataclasses.replace(typed, episodes=typed.episodes[:1])], {})
    with pytest.raises(InputError, match="does not fit its episodes"):
        store.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_header_saved_by_an_editor_opens(saved, encoding):
    path = saved / store.HEADER
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert len(store.load(saved).episodes) == 4


def test_batches_apply_a_sentence_from_the_next_turn_and_clone_the_intended_action(typed, shipped, split):
    corpus, held_out = split(typed)
    assert len(corpus.turns.frame) == len(held_out.turns.frame) == 3
    assert not set(corpus.turns.frame.tolist()) & set(held_out.turns.frame.tolist())

    batch = trees.index(corpus.read(range(1), 1, 32, motor=True), 0)
    heard = [shipped.tokenizer.decode(tokens) for tokens in batch.sentence[:, 0]]
    assert heard[::2] == ["", "stop"] and heard[1].startswith("go left") and heard[3] == ""
    assert np.flatnonzero(batch.first).tolist() == [0, 24]
    assert np.flatnonzero(~batch.valid).tolist() == [19, 20, 21, 22, 23]
    start = int(corpus.turns.frame[0])
    np.testing.assert_array_equal(batch.action[:19, 0], typed.frames.meant_action[start : start + 19])
    halves = corpus.read(range(2), 1, 16, motor=True)
    np.testing.assert_array_equal(np.concatenate(halves.action), batch.action)

    turns = trees.index(corpus.read(range(1), 1, 4, motor=False), 0)
    np.testing.assert_array_equal(turns.action, batch.sentence)
    pose = jax.jit(lambda batch: batch.observed(ENV).observation["pose"])
    np.testing.assert_allclose(pose(turns), pose(batch)[::8], atol=1e-6)


def test_a_shard_whose_header_could_not_be_written_counts_once(demos, tmp_path, monkeypatch):
    single = curation.select(demos, [0])
    store.append(tmp_path, single, {})
    with monkeypatch.context() as patch:
        patch.setattr(store.files, "write_header", mock.Mock(side_effect=OSError("No space left on device")))
        store.append(tmp_path, single, {})
    assert len(store.load(tmp_path).episodes) == 2


def test_a_small_corpus_gets_through_all_its_rewordings(demos, shipped, split):
    pairs = [("stop", f"{number}") for number in range(800)]
    corpus, _ = split(curation.select(demos, [0, 1]))
    corpus = dataclasses.replace(corpus, rewordings=batching.encode_rewordings(pairs, shipped.tokenizer))
    heard = corpus.read(range(100), 4, 8, motor=True).rewordings.reworded
    assert len(np.unique(heard.reshape(800, -1), axis=0)) == 800


def test_a_set_too_large_for_memory_streams_the_same_batches_from_disk(demos, split, tmp_path, monkeypatch):
    store.save(tmp_path, (curation.select(demos, range(first, first + 30)) for first in range(0, 600, 30)), {})
    size = sum(column.nbytes for column in demos.frames.columns().values())
    monkeypatch.setattr(spool.psutil, "virtual_memory", lambda: mock.Mock(total=size / 2))
    tracemalloc.start()
    mapped = store.load(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size / 2 and isinstance(mapped.frames.position, np.memmap)

    corpora = (split(one)[0] for one in (mapped, demos))
    jax.tree.map(np.testing.assert_array_equal, *(corpus.read(range(5, 9), 16, 16, motor=True) for corpus in corpora))
