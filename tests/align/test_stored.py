import collections
import json
import os
from pathlib import Path

import numpy as np
import pytest

import align

SAMPLES = Path(__file__).with_name("samples")


def test_a_saved_model_gives_exactly_the_same_results(tmp_path):
    demos = [["é", 1, ("go", ("left", 2))], ["1", np.int64(4), "z"]] * 2
    model = align.fit(demos, [0.1, 0.2, 0.3, 0.4])
    model.save(tmp_path / "new" / "model.json")
    loaded = align.load(tmp_path / "new" / "model.json")
    assert (loaded.alphabet, loaded.strategies) == (model.alphabet, model.strategies)
    np.testing.assert_array_equal(loaded.redistribute(demos[0], 1), model.redistribute(demos[0], 1))


def test_named_tuples_of_numpy_integers_are_saved(tmp_path):
    cell = collections.namedtuple("Cell", "row column")(*np.array([1, 2]))
    align.fit([[cell]]).save(tmp_path / "model.json")
    assert align.load(tmp_path / "model.json").subgoals() == [(1, 2)]


@pytest.mark.parametrize(
    ("name", "steps", "events"),
    [
        ("given", ["key", "key", ("door", 1), 7], ["key", ("door", 1), 7]),
        ("states", ["hall", "vault"], ["region 0", "region 1"]),
        ("features", [[0.0], [1.0]], ["region 0", "region 1"]),
        ("deltas", [[0, 0], [0, 0], [2, 0], [1, 1]], ["+log", "+axe -log"]),
    ],
)
def test_version_1_still_opens(name, steps, events, tmp_path):
    model = align.load(SAMPLES / f"v1_{name}.json")
    assert list(model.definition(steps).values()) == model.subgoals() == events
    np.testing.assert_allclose(model.redistribute(events, 6), [*[6 / len(events)] * len(events), 0], atol=1e-5)
    model.save(tmp_path / "again.json")
    assert align.load(tmp_path / "again.json").definition(steps) == model.definition(steps)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, newer"),
        ({"format": "other"}, "not an alignment model"),
        ({"scale": float("nan")}, "damaged"),
        ({"scale": None}, "damaged"),
        ({"alphabet": ["key"]}, "damaged"),
        ({"strategies": []}, "damaged"),
        ({"strategies": [{}]}, "damaged"),
        ({"clusters": {"kind": "deltas"}}, "damaged"),
    ],
)
def test_errors_distinguish_newer_files_from_damaged_ones(write, change, message):
    document = json.loads((SAMPLES / "v1_given.json").read_text()) | change
    with pytest.raises(align.InputError, match=message):
        align.load(write("model.json", json.dumps(document)))


def test_a_cut_file_is_damaged(write):
    with pytest.raises(align.InputError, match="damaged"):
        align.load(write("model.json", (SAMPLES / "v1_given.json").read_text()[:99]))


def test_a_failed_save_keeps_the_old_file(write, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = write("model.json", "old")
    with pytest.raises(align.InputError, match="cannot save the event"):
        align.fit([[1.5]]).save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"model\.json"):
        align.fit([["a"]]).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_read_only_file_is_not_replaced(write):
    (path := write("model.json", "old")).chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        align.fit([["a"]]).save(path)
    assert path.read_text() == "old"
