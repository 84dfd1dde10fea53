import json
import subprocess
import sys

import pytest
from PIL import Image

from hrl_lang import envs
from hrl_lang.cli.main import main
from hrl_lang.demos import store


def test_eval_prints_only_json_on_standard_output(debug_run, capsys):
    assert main(["eval", f"--run={debug_run}", "--episodes=3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert list(result["success"]) == list(result["interval"]) == list(envs.TASKS)
    assert result["episodes"] == 3


def test_watch_writes_a_gif_of_the_shipped_agent(tmp_path, capsys):
    assert main(["watch", "--task", "KeyChoice", f"--out={tmp_path}/new/episode.gif"]) == 0
    assert "KeyChoice solved" in capsys.readouterr().out
    with Image.open(tmp_path / "new" / "episode.gif") as gif:
        assert gif.n_frames > 30


def test_collect_writes_a_set(tmp_path):
    assert main(["collect", f"--out={tmp_path}", "--episodes=3", "--on_task_share=1"]) == 0
    assert [episode.goal for episode in store.load(tmp_path).episodes] == ["apple"] * 3


def test_repeating_a_finished_train_succeeds(debug_run, capsys):
    written = (debug_run / "report.html").stat().st_mtime_ns
    assert main(["train", f"--out={debug_run}", "--preset=debug"]) == 0
    assert "already finished" in capsys.readouterr().err
    assert (debug_run / "report.html").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "did you mean 'train'"),
        ("train", "--out is required"),
        ("train --out=new --preset=fast", "Unknown preset 'fast'"),
        ("train --out=new --presett=cpu", "Unknown command line flag 'presett'"),
        ("train --out=new cpu", "Unexpected argument 'cpu'"),
        ("train --out=new --seed=x", "--seed"),
        ("train --out=new --seed=-1", "seed must be"),
        ("train --out=new --config.high.w_r=1", "did you mean high.w_rl"),
        ("train --out=new --config.high=1", "Unknown config key 'high'"),
        ("train --out=new --config.high.updates", "needs a value"),
        ("train --out=new --config.high.updates=1.5", "high.updates should be a valid integer"),
        ("train --out=new --config.high.updates 0", "high.updates should be greater than or equal to 1"),
        ("train --out=new --config.high.discount=nan", "high.discount should be less than or equal to 1, not nan"),
        ("train --out=new --config.high.learning_rate=inf", "finite"),
        ("train --out=new --config.high.discount=2", "high.discount should be less than or equal to 1, not 2"),
        ("train --out=new --config.high.w_rl=0 --config.high.w_bc=0", "nothing would be learned"),
        ("train --out=new --config.low.updates=5", "reused low level"),
        ("train --out=new --preset=cpu --config.env.observation=pixels", "add --config.low.network.encoder=conv"),
        ("train --out=new --preset=gpu --config.low.source=shipped", "another observation"),
        ("train --out=new --demos=missing", "no demonstration set in missing"),
        ("train --out=. --preset=debug", "already holds other files"),
        ("train --out=notes.txt --preset=debug", "is a file"),
        ("train --out=notes.txt/run --preset=debug", "notes.txt/run: Not a directory"),
        ("train --out=new --config.agent=flat --config.high.w_rl=0", "high.w_rl has no effect"),
        ("train --out=new --preset=finetune", "needs a run to start from"),
        ("train --out=new --init=missing", "no run in missing"),
        ("train --out=new --init=shipped --config.low.network.width=9", "keeps low.network.width at"),
        ("train --out=new --init=shipped --config.demos.rehearsal=1", "demos.rehearsal should be less than 1"),
        ("eval --phrases=notes.txt", "no header"),
        ("eval --phrases=missing.tsv", "missing.tsv: No such file"),
        ("collect --out=new", "--episodes is required"),
        ("collect --out=new --episodes=0", "at least 1"),
        ("collect --out=. --episodes=1", "already holds other files"),
        ("eval --run=missing", "no run in missing"),
        ("eval --episodes=0", "--episodes"),
        ("watch --out=a.gif --task=Maze", "Unknown task 'Maze'"),
        ("watch --out=notes.txt", "must name a .gif"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(line, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert main(line.split()) != 0
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_help_lists_the_settings_without_loading_jax():
    script = "import sys; from hrl_lang.cli.main import main; main(['train', '--help']); sys.exit('jax' in sys.modules)"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--preset" in shown and "--config.high.w_rl=" in shown
