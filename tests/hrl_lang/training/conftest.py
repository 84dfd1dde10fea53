import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hrl_lang.cli.main import main

HERE = str(Path(__file__).parent)
SETTINGS = {"env.time_limit": 32, "evaluation.episodes": 8, "evaluation.curve_episodes": 8, "vocabulary": 320}
SETTINGS |= {"evaluation.curve_points": 2, "high.envs": 4, "high.warm_up_share": 0}
for role in ("low", "high"):
    SETTINGS |= {f"{role}.updates": 200, f"{role}.batch": 4, f"{role}.unroll": 8}
    SETTINGS |= {f"{role}.network.{size}": 8 for size in ("channels", "width", "memory", "text_width")}
SETTINGS["high.unroll"] = 2  # Its rollouts take most of the time.


@pytest.fixture(scope="session")
def corridor(tmp_path_factory):
    """`corridor(out)`: the arguments of a whole run that takes seconds."""
    demos = tmp_path_factory.mktemp("corridor") / "demos"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)
        importlib.import_module("corridor").save_demos(demos)
    settings = [f"--config.{key}={value}" for key, value in SETTINGS.items()]
    return lambda out: ["train", f"--out={out}", "--env=corridor:Corridor", f"--demos={demos}", *settings]


@pytest.fixture(scope="session")
def unbroken(corridor, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "unbroken"
    assert main(corridor(run)) == 0
    return run


@pytest.fixture
def launch():
    """`launch(arguments, **variables)` starts `hrl-lang` as a process, which does not outlive the test."""
    started = []

    def start(arguments, **variables):
        command = [Path(sys.executable).with_name("hrl-lang"), *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=HERE, env=os.environ | variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
