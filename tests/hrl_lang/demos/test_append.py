import concurrent.futures
import dataclasses
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hrl_lang import InputError
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Player, Utterance

SAMPLE = Path(__file__).parents[2] / "released" / "v1" / "keygate_demos"

# Appends the sample twice, and dies as the second append is about to put the named file in place.
KILLED_WRITER = """
import os, pathlib, signal, sys
from hrl_lang.demos import store

sample, folder, fatal = store.load(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2]), sys.argv[3]
store.append(folder, sample, {})
replace = pathlib.Path.replace

def replace_or_die(partial, path):
    if path.name == fatal:
        os.truncate(partial, partial.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(partial, path)

pathlib.Path.replace = replace_or_die
store.append(folder, sample, {})
"""


def named(name):
    sample = store.load(SAMPLE)
    episodes = [dataclasses.replace(episode, solver=Player("person", name)) for episode in sample.episodes]
    return dataclasses.replace(sample, episodes=episodes)


def solvers(folder):
    return [episode.solver.name for episode in store.load(folder).episodes[::2]]


def test_appending_starts_a_set_and_keeps_its_first_notes(tmp_path):
    store.append(tmp_path / "new", named("a"), {"made": "first"})
    store.append(tmp_path / "new", named("b"), {"made": "later"})
    assert solvers(tmp_path / "new") == ["a", "b"]
    assert json.loads((tmp_path / "new" / store.HEADER).read_text())["source"] == {"made": "first"}


def test_consent_and_overruling_come_back(tmp_path):
    sample, person = store.load(SAMPLE), Player("person", "a", "I agree.\nÜ", "2026-01-01T00:00:00+00:00")
    said = (Utterance(0, 0.5, "setter", "stop", overrules=True),)
    episodes = [dataclasses.replace(episode, overruler=person, utterances=said) for episode in sample.episodes]
    store.append(tmp_path, dataclasses.replace(sample, episodes=episodes), {})
    assert store.load(tmp_path).episodes == episodes
    assert episodes[0].people == [person]


@pytest.mark.parametrize(("fatal", "kept"), [("shard-00001.npz", 1), (store.HEADER, 2)])
def test_a_kill_during_a_save_loses_nothing_that_was_written(fatal, kept, tmp_path):
    writer = subprocess.run([sys.executable, "-c", KILLED_WRITER, SAMPLE, tmp_path, fatal], check=False)
    assert writer.returncode == -signal.SIGKILL
    assert solvers(tmp_path) == [""] * kept
    store.append(tmp_path, named("next"), {})
    assert solvers(tmp_path) == [""] * kept + ["next"]
    assert not list(tmp_path.glob("*.partial"))


def test_writers_at_once_lose_nothing(tmp_path):
    shards = {str(number): named(str(number)) for number in range(24)}
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda shard: store.append(tmp_path / "new", shard, {}), shards.values()))
    assert sorted(solvers(tmp_path / "new")) == sorted(shards)


def test_removing_a_shard_from_the_header_does_not_make_appending_overwrite_another(tmp_path):
    store.save(tmp_path, [named("a"), named("b")], {})
    header = tmp_path / store.HEADER
    header.write_text(json.dumps(json.loads(header.read_text()) | {"shards": ["shard-00001.npz"]}))
    store.append(tmp_path, named("c"), {})
    assert solvers(tmp_path) == ["b", "c"]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds other files"):
        store.append(tmp_path, named("a"), {})
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_prepared_set_says_that_it_is_empty(tmp_path):
    store.prepare(tmp_path, {}, store.load(SAMPLE).frames)
    with pytest.raises(InputError, match="no episodes yet"):
        store.load(tmp_path)
