import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from hrl_lang.cli.main import main


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* is set to None", "ignore:.*is not provided")
@pytest.mark.parametrize("page", ["commanding.md", "environments.md", "plans.md", "rewards.md", "worlds.md"])
@pytest.mark.optimised
def test_the_examples_run(page, code_blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    namespace = {}
    for language, name, body in code_blocks(page):
        if name:
            Path(name).write_text(body)
            if language == "python":
                runpy.run_path(name)
        elif language == "sh":
            assert all(main(shlex.split(line)[1:]) == 0 for line in body.splitlines())
        elif language == "python":  # `test_sessions` runs the console sessions.
            exec(body, namespace)


@pytest.mark.slow
def test_the_arm_how_to_trains_an_agent_in_meta_world(code_blocks, tmp_path):
    """With a small budget. The benchmark has the success that the default one reaches."""
    page = (Path(__file__).parents[1] / "docs" / "quick-start.md").read_text(encoding="utf-8")
    install = shlex.split(re.search(r"`(pip install --no-deps .*?)`", page)[1])
    subprocess.run([sys.executable, "-m", *install, "--quiet"], cwd=tmp_path, check=True)
    (body,) = (body for language, _, body in code_blocks("quick-start.md") if language == "python")
    small = {"evaluation.episodes": 6, "evaluation.curve_episodes": 4, "evaluation.curve_points": 1}
    body = body.replace('demos="demos")', f'demos="demos", steps=3000, config={small})')
    variables = {**os.environ, "PYTHONPATH": f"robots{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    del variables["JAX_DISABLE_MOST_OPTIMIZATIONS"]
    done = subprocess.run([sys.executable, "-c", body], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for said in (
        "what the environment reports",
        "is off-policy",
        "1. bring the hand to the object",
        "close the gripper",
    ):
        assert said in done.stderr
    assert json.loads((tmp_path / "runs/arm/evaluation.json").read_text())["reached"][1] > 0.8
