import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from Bio import Align, AlignIO

import align
from align import progress

RUDDER = Path(__file__).with_name("samples") / "v1_rudder.json"
FASTA = ">one x\nHEAGAWGHEE\n>two\npawheae\n"


@pytest.fixture
def log(write):
    demos = [["=1+1", "$x$", "日本", "a;b"], ["=1+1", "detour", "$x$", "日本", "a;b"]]
    lines = [json.dumps({"episode": f"@{index}", "events": demo, "return": 2}) for index, demo in enumerate(demos)]
    return write("log.jsonl", "\n".join(lines))


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_fit_prints_subgoals(command, log):
    assert json.loads(command("fit", log, "--out=m.json", "--json").out)["subgoals"] == ["=1+1", "$x$", "日本", "a;b"]
    assert "2. detour" in command("fit", log, "--out", "m.json", "--threshold=0.5").out


def test_our_output_is_safe_and_reads_back(command, log, write):
    command("fit", log, "--out=m.json")
    text = command("redistribute", log, "--model=m.json").out
    first = [(row["episode"], row["step"], row["event"]) for row in table(text)[:5]]
    assert first == [("'@0", str(step), event) for step, event in enumerate(["'=1+1", "$x$", "日本", "a;b", ""])]
    command("redistribute", log, "--model=m.json", "--format=jsonl", "--out=paid.jsonl")
    for path in write("paid.csv", text), "paid.jsonl":
        found = [(one.name, one.events, pytest.approx(one.episode_return)) for one in align.read(path)]
        assert found == [(one.name, one.events, 2) for one in align.read(log)]


def test_csv_text_finds_json_numbers_and_unseen_events_are_reported(command, write):
    command("fit", write("d.jsonl", '{"events": [1, 2]}'), "--out=m.json")
    printed = command("redistribute", write("e.csv", "episode,event\nx,1\nx,9\nx,2\n"), "--model=m.json")
    assert [float(row["reward"]) for row in table(printed.out)] == pytest.approx([0.5, 0, 0.5, 0])
    assert "1 event(s) are in no demonstration and score 0: ['9']" in printed.err


def test_collapsed_repeats_keep_their_rows(command, write):
    episodes = write("d.fa", ">a\nAAAB\n")
    command("fit", episodes, "--out=m.json", "--collapse_repeats")
    rows = table(command("redistribute", episodes, "--model=m.json").out)
    assert [float(row["reward"]) for row in rows] == pytest.approx([0.5, 0, 0, 0.5, 0])


def test_failures_are_left_out(command, write):
    episodes = write("d.csv", "case,event,paid\n1,a,0\n1,b,1\n2,a,0\n")
    flags = ["--out=m.json", "--json", "--episode_column=case", "--reward_column=paid"]
    for bound, subgoals in ([], ["a", "b"]), (["--min_return=1"], ["a", "b"]), (["--min_return=0"], ["a"]):
        summary = json.loads(command("fit", episodes, *flags, *bound).out)
        assert (summary["subgoals"], summary["demonstrations"]) == (subgoals, 3 - len(subgoals))


def test_a_folder_of_recordings(command, inventories, tmp_path):
    for index, states in enumerate(inventories):
        (folder := tmp_path / "runs" / f"run{index}").mkdir(parents=True)
        columns = {f"observation$inventory${item}": states[:, at] for at, item in enumerate(["log", "planks", "gem"])}
        np.savez(folder / "rendered.npz", reward=np.eye(len(states) - 1)[-1], **columns)
    subgoals = json.loads(command("fit", "runs", "--out=m.json", "--json", "--pay_equally").out)["subgoals"]
    assert subgoals == ["+log"] * 3 + ["+planks -log"] * 2 + ["+gem"]
    rows = table(command("redistribute", "runs/run0/rendered.npz", "--model=m.json").out)
    assert [int(row["step"]) for row in rows[:-1]] == np.flatnonzero(np.diff(inventories[0], axis=0).any(1)).tolist()
    assert [float(row["reward"]) for row in rows] == pytest.approx([1 / 6] * 6 + [0])
    regions = command("fit", "runs", "--out=m.json", "--json", "--events=successor", "--max_events=2")
    assert json.loads(regions.out)["events"] == ["region 0", "region 1"]


def test_successor_events_from_a_log_of_states(command, write):
    walks = write("d.fa", ">a\nABABABCDCDCD\n>b\nBABABADCDCDC\n")
    flags = ["--events=successor", "--max_events=2", "--collapse_repeats", f"--rollouts={walks}"]
    command("fit", walks, "--out=m.json", *flags)
    rewards = [float(row["reward"]) for row in table(command("redistribute", walks, "--model=m.json").out)]
    assert np.flatnonzero(np.round(rewards[:13], 6)).tolist() == [0, 6]


@pytest.mark.parametrize("layout", ["fasta", "clustal"])
def test_biopython_reads_our_alignments(command, write, layout):
    flags = ["--matrix=blosum62", "--gap_open=-8", "--gap_extend=8", f"--format={layout}"]
    records = AlignIO.read(io.StringIO(command("msa", write("s.fa", FASTA), *flags).out), layout)
    oracle = Align.PairwiseAligner(substitution_matrix=Align.substitution_matrices.load("BLOSUM62"), gap_score=-8)
    assert [str(record.seq) for record in records] in [list(best) for best in oracle.align("HEAGAWGHEE", "PAWHEAE")]


def test_msa_with_a_matrix_or_a_prior(command, write):
    sequences, together = write("s.fa", ">1\nAB\n>2\nAC\n"), ">1\nAB\n>2\nAC\n"
    assert command("msa", sequences).out != together
    assert command("msa", sequences, "--interchangeable=B,C").out == together
    assert command("msa", sequences, "--matrix", write("m.csv", ",a,b,c\na,1,0,0\nb,0,1,1\nc,0,1,1\n")).out == together


def test_msa_of_named_events(command, log):
    assert "A='$x$'" in command("msa", log).err
    assert json.loads(command("msa", log, "--format=jsonl").out.splitlines()[0])["aligned"][:2] == ["=1+1", None]


def test_pictures_and_progress(command, log, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert "Merging: 100%" in command("fit", log, "--out=m.json", "--plots=p").err
    command("redistribute", log, "--model=m.json", "--plots=p")
    names = {"alignment", "guide_tree", "profile", "scoring_matrix", "reward_01", "reward_02"}
    assert {file.stem for file in (tmp_path / "p").iterdir() if file.read_bytes().startswith(b"\x89PNG")} == names


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "no command"),
        ("train", 2, "Unknown command"),
        ("fit", 2, "DEMOS is missing"),
        ("fit log.jsonl --treshold=1", 2, "threshold"),
        ("fit log.jsonl --threshold=80", 2, "[0, 1]"),
        ("msa log.jsonl --matrix=m.csv --scoring=released", 2, "give one"),
        ("fit log.jsonl --pay_equally --minority_share=0.25", 2, "--minority_share has no effect"),
        ("msa log.jsonl --reward_column=return", 2, "--reward_column has no effect"),
        ("fit log.jsonl --step_column=n", 1, "--step_column has no effect"),
        ("redistribute log.jsonl", 2, "--model is required"),
        ("fit missing.csv", 1, "missing.csv: No such file"),
        ("fit log.jsonl --out=log.jsonl", 1, "also an input"),
        ("fit log.jsonl --out=.", 1, "is a folder"),
        ("fit log.jsonl --out=new/", 1, "is a folder"),
        ("fit missing.csv --out=log.jsonl/m.json", 1, "which is a file"),
        ("fit log.jsonl --events=deltas", 1, "does not suit"),
        ("fit log.jsonl --max_events=3", 1, "has no effect"),
        ("fit log.jsonl --min_return=3", 1, "highest return is 2"),
        ("fit log.jsonl --interchangeable=a,b", 1, "events that occur"),
        ("msa log.jsonl --gap_open=1 --gap_extend=2", 1, "extend <= open"),
        ("msa log.jsonl --matrix=blosum62", 1, "lacks"),
        ("redistribute log.jsonl --model=log.jsonl", 1, "not an alignment model"),
    ],
)
def test_a_mistake_gives_one_line(command, log, line, status, message):
    printed = command(*line.split(), status=status)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("redistribute logs --model=m.json --out=logs/a.csv", "also an input"),
        ("msa - --out=logs/a.csv", "also an input"),
        ("fit --out logs/a.csv log.jsonl", "is not a model"),
        ("fit log.jsonl --out=settings.json", "is not a model"),
        ("fit log.jsonl --out=comments.json", "is not a model"),
        ("fit log.jsonl --out=mention.json", "is not a model"),
        ("fit log.jsonl --out=rudder.json", "is not a model"),
        ("fit log.jsonl --out=locked.json", "read-only"),
        ("msa log.jsonl --out=m.json", "holds a model"),
        ("redistribute log.jsonl --model=m.json --out=rudder.json", "holds a model"),
    ],
)
def test_out_destroys_nothing_by_mistake(command, log, write, tmp_path, monkeypatch, line, message):
    (tmp_path / "logs").mkdir()
    kept = [write("logs/a.csv", "episode,event\n1,a\n"), write("settings.json", '{"a": 1}'), tmp_path / "m.json"]
    command("fit", log, "--out=m.json")
    kept += [write("comments.json", '// mine\n{"a": 1}'), write("mention.json", '{"reads": "align-rudder-model"}')]
    kept += [write("rudder.json", RUDDER.read_bytes()), write("locked.json", kept[2].read_bytes())]
    kept[-1].chmod(0o444)
    before = [file.read_bytes() for file in kept]
    with kept[0].open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert message in command(*line.split(), status=1).err
    assert [file.read_bytes() for file in kept] == before


def test_a_damaged_model_can_be_fitted_again(command, log, write):
    command("fit", log, "--out", path := write("m.json", '{"form'))
    assert align.load(path).subgoals()[0] == "=1+1"


def test_an_episode_goes_on_in_the_next_input(command, write):
    days = [write(f"{step}.csv", f"episode,step,event\n1,{step},{event}\n") for step, event in enumerate("AB")]
    assert command("msa", *days).out == ">1\nAB\n"


def test_a_model_in_the_input_folder_can_be_fitted_again(command, log):
    assert command("fit", ".", "--out=m.json").out == command("fit", ".", "--out=m.json").out


def test_nothing_loads_a_library_that_it_does_not_need():
    script = """if True:
        import sys, align.cli
        assert align.cli.main(["--help"]) == align.cli.main(["fit", "-h"]) == 0 and "jax" not in sys.modules
        assert align.read and not {"jax", "pandas"} & set(sys.modules)
        from align import *
        import align.minari
        assert not {"flax", "brax", "hrl_lang", "minari", "gymnasium"} & set(sys.modules)
        sys.modules["gymnasium"] = None
        import align.gymnasium
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "--gap_open" in result.stdout
    assert 'gymnasium is not installed; run `pip install ".[gymnasium]"`' in result.stderr.splitlines()[-1]
