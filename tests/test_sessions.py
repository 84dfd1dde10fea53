"""The manual's console sessions, with small budgets, on stand-ins for the reader's own files."""

import dataclasses
import doctest
import shlex
import shutil
from pathlib import Path

import gymnasium
import pytest

import hrl_lang
from experiments.subgoals import outside
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Demonstrations, Player
from hrl_lang.worlds.keygate.players import scripted
from tests.hrl_lang import arm

pytestmark = pytest.mark.slow
SAMPLES = Path(__file__).with_name("hrl_lang") / "demos" / "samples"
# These need a person, a language model or several hosts, and have tests of their own.
NOT_RUN = "hrl-lang serve", "hrl-lang llm", "--distributed", "experiments.benchmarks"
BRIEF = "--steps=8192 --config.evaluation.episodes=4 --config.evaluation.curve_points=1 --config.high.updates=0"


@pytest.fixture
def run_session(code_blocks, tmp_path, monkeypatch):
    """`run_session(page, smaller)` runs its commands. `smaller` has flags to add to each that holds a given text."""
    monkeypatch.chdir(tmp_path)

    def run(page, smaller):
        text = "".join(body for language, _, body in code_blocks(page) if language == "console")
        lines = [line[2:] for line in text.splitlines() if line.startswith("$ ")]
        lines = [line for line in lines if not any(part in line for part in NOT_RUN)]
        assert lines
        for line in lines:
            added = next((flags for part, flags in smaller.items() if part in line), "")
            assert main(shlex.split(f"{line} {added}")[1:]) == 0, line

    return run


def test_environments(run_session, code_blocks):
    hrl_lang.save_demos("doors", outside.successes("MiniGrid-DoorKey-5x5", 3, 0), played_by="scripted")
    shutil.copytree(SAMPLES / "lerobot3", "my_lerobot_set")
    shutil.copy(SAMPLES / "robomimic.hdf5", "low_dim.hdf5")
    run_session("environments.md", {"train --env": f"--demos=doors {BRIEF}", "--mask": "--mask=valid --out=valid"})
    (loop,) = (body for language, _, body in code_blocks("environments.md") if language == "pycon")
    names = {"hrl_lang": hrl_lang, "gymnasium": gymnasium}
    exec(doctest.script_from_examples(loop), names)
    assert names["policy"].sentence == "get key"


def test_plans(run_session, code_blocks, capsys):
    hrl_lang.save_demos("demos", outside.successes("MiniGrid-KeyCorridorS3R3", 10, 0), played_by="scripted")
    hrl_lang.save_demos("arm", map(arm.demonstrate, range(3)), played_by="scripted")
    shutil.copytree(SAMPLES / "lerobot3", "my_lerobot_set")
    run_session("plans.md", {"demos.hdf5": "--demos=arm"})
    assert code_blocks("plans.md")[0][2].partition("\n")[2] in capsys.readouterr().out


def test_people_and_worlds(run_session):
    run_session("worlds.md", {"collect": "--episodes=8"})
    Path("demos").rename("scripted")
    played = Demonstrations.join(scripted.collect(8, seed=1))
    people = [Player("person", name, "I agree.", "2026-01-01T00:00:00") for name in ("red-otter-17", "a", "b", "c") * 2]
    episodes = [
        dataclasses.replace(one, setter=who, solver=who) for one, who in zip(played.episodes, people, strict=True)
    ]
    store.save(Path("recordings"), [Demonstrations(episodes, played.frames)], {})
    run_session("people.md", {"remove": "--yes"})
    assert len(store.load(Path("recordings")).episodes) == 6 and store.is_finished(Path("mixed"))


def test_training(run_session, code_blocks, no_report):
    blocks = [(name, body) for language, name, body in code_blocks("environments.md") if language == "python"]
    (at,) = (at for at, (name, _) in enumerate(blocks) if name == "errand.py")
    Path("errand.py").write_text(blocks[at][1])
    recording = blocks[at + 1][1].partition("agent = ")[0].replace("from errand import Errand", blocks[at][1])
    exec(recording, {"hrl_lang": hrl_lang, "__name__": __name__})
    store.save(Path("recordings"), scripted.collect(8, seed=1), {})
    tiny = "--preset=debug"
    smaller = {"eval": "--episodes=4", "--env": BRIEF, "low.source": f"{tiny} --config.low.source=runs/quick"}
    run_session("training.md", smaller | {"train": tiny})
    assert Path("seeds/cloning-2/evaluation.json").exists()
