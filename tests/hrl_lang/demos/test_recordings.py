import collections
import csv
import dataclasses
import io
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import hrl_lang
from hrl_lang import trees
from hrl_lang.cli.main import main
from hrl_lang.demos import curation, store
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance
from hrl_lang.training import data, folder, reuse

CASTS = ["ab", "ba", "bc", "de", "ff", "ff"]  # Setter and Solver. Three circles: abc, de and f.
FORMULA = '=HYPERLINK("x");=1+1'


@pytest.fixture(scope="module")
def sets(demos, tmp_path_factory):
    """`people`, shaped like recordings, with a shard for each episode; and `scripts`."""
    folder = tmp_path_factory.mktemp("sets")
    for number, cast in enumerate(CASTS):
        players = (Player("person", name, "I agree.\nFully.", "2026-01-01T00:00:00+00:00") for name in cast)
        said = (Utterance(0, 0.5, "setter", FORMULA), Utterance(2, 1.0, "solver", "\x1b[2J"))
        frames = trees.index(demos.frames, slice(4 * number, 4 * number + 4))
        episode = Episode("KeyChoice", "apple", 3, False, *players, said)
        store.append(folder / "people", Demonstrations([episode], frames), {})
    store.save(folder / "scripts", [curation.select(demos, range(3))], {})
    return folder


@pytest.fixture
def run(sets, tmp_path, monkeypatch, capsys):
    """Runs `hrl-lang demos ...` beside copies of the sets, and gives what it printed."""
    shutil.copytree(sets, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, succeeds=True):
        capsys.readouterr()
        assert (main(["demos", *line.split()]) == 0) == succeeds
        return capsys.readouterr()

    return run


def rows(run, flags):
    return list(csv.DictReader(io.StringIO(run(f"list {flags} --format=csv").out)))


def test_list_counts_episodes_people_and_consents(run):
    assert [row["setter"] + row["solver"] for row in rows(run, "people")] == CASTS
    assert rows(run, "scripts")[0]["setter"] == "(scripted)"
    people = {row.pop("person"): [int(cell) for cell in row.values()] for row in rows(run, "people --by=person")}
    assert people["b"] == [3, 2, 1, 0, 9, 3, 0] and people["f"] == [2, 2, 2, 0, 6, 4, 0]
    assert [row["text"] for row in rows(run, "people --by=consent")] == ["I agree.\nFully."] * 6


def test_typed_text_is_no_formula_in_csv_and_no_command_in_a_terminal(run):
    assert rows(run, "people --by=sentence")[0]["text"] == f"'{FORMULA}"
    table = run("list people --by=sentence").out
    assert FORMULA in table and "\x1b" not in table and "\\x1b[2J" in table


def test_replay_draws_every_frame(run):
    run("replay people --episode=5 --out=new/last.gif")
    with Image.open("new/last.gif") as gif:
        assert gif.n_frames == 4


def test_validate_names_every_fault(run, tmp_path):
    assert "Episodes: 6; steps: 18; people: 6" in run("validate people").out
    first = curation.select(store.load(tmp_path / "people"), [0])
    episode = dataclasses.replace(first.episodes[0], success=True, solver=Player("person", "g"))
    frames = first.frames.replace(seconds=first.frames.seconds[::-1], colour=first.frames.colour + 20)
    store.append(tmp_path / "people", Demonstrations([episode], frames), {})
    (tmp_path / "people" / "shard-00001.npz").write_bytes(b"")
    (tmp_path / "people" / "shard-00003.npz").unlink()
    faults = run("validate people", succeeds=False).out.splitlines()
    expected = ["00001.npz is damaged", "00003.npz is missing", "rewards", "backwards", "colour", "no consent"]
    assert all(part in fault for part, fault in zip(expected, faults, strict=True))


def test_mix_repeats_the_smaller_set_with_its_frames_and_consent(run, tmp_path):
    assert "people: 6 episodes x 3" in run("mix scripts people --out=both --repeat=3").out
    scripts, people, both = (store.load(tmp_path / name) for name in ("scripts", "people", "both"))
    expected = Demonstrations.join([scripts, *[people] * 3])
    assert both.episodes == expected.episodes
    jax.tree.map(np.testing.assert_array_equal, both.frames, expected.frames)


def test_a_drawn_split_puts_nobody_on_both_sides(run, tmp_path):
    run("mix people scripts --out=both")
    drawn = collections.Counter()
    for seed in range(6):
        run(f"split both --out=split{seed} --seed={seed}")
        train, test = (store.load(tmp_path / f"split{seed}" / side).episodes for side in ("train", "test"))
        assert not curation.people_in(train) & curation.people_in(test)
        assert len(train) + len(test) == 9 and all(episode.people for episode in test)
        drawn["".join(sorted(curation.people_in(test)))] += 1
    assert len(drawn) > 1 and set(drawn) <= {"abc", "de", "f"}


def test_a_named_split_takes_a_persons_partners_too(run, tmp_path):
    run("split people --people=A --out=new")
    people, train = store.load(tmp_path / "people"), store.load(tmp_path / "new" / "train")
    assert train.episodes == people.episodes[3:]
    np.testing.assert_array_equal(train.frames.avatar, people.frames.avatar[12:])
    assert [row["setter"] + row["solver"] for row in rows(run, "new/test")] == CASTS[:3]
    assert "never played together" in run("split new/test --out=again", succeeds=False).err


def test_remove_reaches_copies_in_other_folders_and_spares_a_namesake(run, tmp_path, tmp_path_factory, monkeypatch):
    def save(folder, *values):
        for number, (name, value) in enumerate(zip("Aab", values, strict=True)):
            episode = hrl_lang.Demonstration([0.0, value], [0], [1])
            hrl_lang.save_demos(f"{folder}{number}", [episode], played_by="person", name=name, consent="I agree.")
        run(f"mix {folder}0 {folder}1 {folder}2 --out={folder}")

    def left(folder):
        return store.load(folder).frames.observation[1::2].tolist()

    far = tmp_path_factory.mktemp("far")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(far / "minari"))
    save("study", 1, 2, 3)
    save("other", 4, 5, 6)
    run(f"split study --people=b --out={far}/split")
    run(f"mix study other --out={far}/both")
    run("export study --minari=group/study-v0")
    run("export study0 --minari=alone-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(far / "another store"))
    assert "other has other episodes under the name a (2)" in run("remove study --person=a --yes").out
    assert left(tmp_path / "study") == [3] and left(far / "both") == [3, 4, 5, 6]
    assert "no episodes" in run(f"list {far}/split/train", succeeds=False).err
    run(f"import {far}/minari/group/study-v0 --out=back")
    assert left(tmp_path / "back") == [3] and [path.name for path in (far / "minari").iterdir()] == ["group"]


def test_remove_lists_asks_and_leaves_the_others_as_they_were(run, tmp_path, monkeypatch):
    before = store.load(tmp_path / "people")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    out, err = run("remove people --person=B", succeeds=False)
    assert [line.split()[0] for line in out.splitlines()[:4]] == ["episode", "0", "1", "2"]
    assert "Nothing was removed" in err and store.load(tmp_path / "people").episodes == before.episodes
    assert "add --yes" in run("remove people --person=b", succeeds=False).err  # Nobody is there to answer.

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Episodes removed: 3" in run("remove people --person=b").out
    after = store.load(tmp_path / "people")
    assert after.episodes == before.episodes[3:]
    jax.tree.map(np.testing.assert_array_equal, after.frames, trees.index(before.frames, slice(12, None)))
    assert "Episodes: 3" in run("validate people").out
    for name in "df":
        run(f"remove people --person={name} --yes")
    assert "no episodes" in run("list people", succeeds=False).err


def test_remove_reaches_shared_unlisted_and_half_written_shards(run, tmp_path):
    run("mix people scripts --out=both")
    both = tmp_path / "both"
    before = store.load(both)
    for name in ("shard-00077.npz", ".1-2-3.partial"):
        shutil.copy(tmp_path / "people" / "shard-00004.npz", both / name)
    assert "people has copies (2)" in run("remove both --person=f --yes").out
    kept = curation.select(before, [0, 1, 2, 3, 6, 7, 8])
    assert store.load(both).episodes == kept.episodes
    jax.tree.map(np.testing.assert_array_equal, store.load(both).frames, kept.frames)
    assert not store.read_shard(both / "shard-00077.npz").episodes and not list(both.glob("*.partial"))


def test_remove_does_what_it_can_and_names_a_shard_that_it_cannot_read(run, tmp_path):
    (tmp_path / "people" / "shard-00000.npz").write_bytes(b"")
    for _ in range(2):
        assert "shard-00000.npz cannot be read" in run("remove people --person=f --yes", succeeds=False).err
        assert not store.read_shard(tmp_path / "people" / "shard-00005.npz").episodes


def test_remove_names_the_runs_to_retrain(run, shipped, tmp_path):
    people = store.load(tmp_path / "people")

    def write_run(name, demos=None, **fields):
        fields = {"preset": "cpu", "init": None, "demos": demos and data.describe(demos), **fields}
        folder.Header(shipped.config, shipped.world.options, fields).write(tmp_path / "runs" / name)

    write_run("before-they-came", curation.select(people, range(3)))
    write_run("after", curation.select(people, range(4)))
    write_run("other-set", curation.select(people, [5, 3]))
    write_run("scripted", store.load(tmp_path / "scripts"))
    weights = {"low": {"bias": np.ones(2, np.float32)}}
    folder.write_weights(tmp_path / "runs" / "after" / "low.npz", weights["low"])
    write_run("tuned", init="moved-since", source_checksum=reuse.checksum(weights))
    write_run("tuned-again", init="runs/tuned")
    write_run("unrelated", init="shipped", source_checksum=1)
    lines = run("remove people --person=d --yes").out.splitlines()
    reasons = {line.split()[1].strip(","): line for line in lines if line.startswith("Retrain")}
    assert reasons.keys() == {f"runs/{name}" for name in ("after", "other-set", "tuned", "tuned-again")}
    assert "theirs (1) in people" in reasons["runs/after"] and "may have" in reasons["runs/other-set"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lsit people", "did you mean 'list'"),
        ("list", "DIR is missing"),
        ("list people scripts", "Unexpected argument 'scripts'"),
        ("list missing", "no demonstration set in missing"),
        ("list people --by=colour", "--by"),
        ("validate .", "no demonstration set"),
        ("replay people", "--out is required"),
        ("replay people --out=people/demos.json", "must name a .gif"),
        ("replay people --out=new/a.gif --episode=6", "from 0 to 5"),
        ("mix people --out=new", "DIR is missing"),
        ("mix people missing --out=new", "no demonstration set in missing"),
        ("mix people scripts --out=people", "already holds other files"),
        ("mix people scripts --out=new --repeat=0", "--repeat"),
        ("remove people", "--person is required"),
        ("remove people --person=z --yes", "Unknown person 'z'"),
        ("remove scripts --person=a --yes", "No person plays"),
        ("remove missing --person=a --yes", "no demonstration set in missing"),
        ("remove people --person=a --yes --search=missing", "not a folder"),
        ("split people --out=people", "already holds other files"),
        ("split scripts --out=new", "No person plays"),
        ("split people --out=new --people=z", "Unknown person 'z'"),
        ("split people --out=new --people=b,d,f", "one side without episodes"),
        ("split people --out=new --test_share=1", "between 0 and 1"),
        ("split people --out=new --test_share=0.5 --people=a", "drop one"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(line, message, run, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    out, err = run(line, succeeds=False)
    assert not out and message in err and err.count("\n") == 1
    assert contents() == before
