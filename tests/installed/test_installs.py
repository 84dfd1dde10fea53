"""The project as users get it: in clean environments outside the checkout."""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
KERNEL_TESTS = "align/test_prefix.py", "hrl_lang/envs/test_lanes.py"
NOTEBOOKS = sorted((ROOT / "experiments" / "notebooks").glob("*.ipynb"))


def run(*command, cwd, environment=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What to give pip, made from a copy of the work tree so that building leaves nothing in the real one."""
    copy, built = tmp_path_factory.mktemp("copy"), tmp_path_factory.mktemp("built")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], [*author, "commit", "--message=Copy"]):
        run("git", *step, cwd=copy)
    run(sys.executable, "-m", "build", f"--outdir={built}", cwd=copy)
    return {"wheel": next(built.glob("*.whl")), "git": f"git+{copy.as_uri()}"}  # The wheel is built from the sdist.


@pytest.fixture
def clean(request, tmp_path):
    """Variables under which commands come from a new virtual environment. It is large, so it is removed after."""
    newest = getattr(request, "param", "") == "newest"
    python = os.environ.get("HRL_LANG_NEWEST_PYTHON") if newest else None
    run(python or sys.executable, "-m", "venv", tmp_path / "venv", cwd=tmp_path)
    yield {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "XLA_FLAGS")} | {
        "PATH": f"{tmp_path / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONSTRAINT": "" if newest else (ROOT / "constraints.txt").as_uri(),
        "PIP_NO_COMPILE": "0",  # pip reads this as its `compile` setting.
    }
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.parametrize("clean", ["newest"], indirect=True)
def test_the_readme_and_every_command_run_from_a_wheel_with_the_newest_packages(sources, clean, code_blocks, tmp_path):
    def there(*command):
        return run(*command, cwd=tmp_path, environment=clean)

    there("pip", "install", sources["wheel"], "pytest")
    # The kernels lean on parts of JAX that change from release to release.
    kernels = [shutil.copy(ROOT / "tests" / name, tmp_path) for name in KERNEL_TESTS]
    there("pytest", *kernels)
    package = Path(there("python", "-c", "import hrl_lang; print(hrl_lang.__path__[0])").strip())
    assert package.is_relative_to(tmp_path) and not (package.parent / "experiments").exists()
    assert (package / "py.typed").exists() and (package.parent / "align" / "py.typed").exists()

    # The first example trains from nothing to its goal, with the defaults.
    steps, success = map(ast.literal_eval, there("python", "-c", code_blocks("../README.md")[0][2]).splitlines())
    assert steps[3:] == ["get tea", "get thanks"] and success["Tea"] >= 0.95 and (tmp_path / "orders.gif").exists()
    for line in code_blocks("from-demonstrations.md")[0][2].splitlines()[:2]:
        there(*shlex.split(line))

    assert "report.html" in there("hrl-lang", "train", "--out=run", "--preset=debug")
    assert "KeyChoice solved" in there("hrl-lang", "watch", "--task=KeyChoice", "--out=episode.gif")
    assert (package / "pretrained" / "pixels" / "perception.npz").exists()
    (tmp_path / "log.csv").write_text("episode,event\n1,key\n1,door\n2,key\n2,map\n2,door\n")
    assert json.loads(there("align-rudder", "fit", "log.csv", "--out=m.json", "--json"))["subgoals"] == ["key", "door"]
    lacking = subprocess.run(
        ["hrl-lang", "demos", "import", "any-v0", "--out=new"], cwd=tmp_path, env=clean, capture_output=True, text=True
    )
    assert lacking.returncode and 'pip install ".[minari]"' in lacking.stderr and "Traceback" not in lacking.stderr

    with subprocess.Popen(["hrl-lang", "serve", "--port=0"], cwd=tmp_path, env=clean, stdout=subprocess.PIPE) as server:
        try:
            link = next(found[0] for line in server.stdout if (found := re.search(rb"http://127\.0\.0\.1:\d+", line)))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(link.decode(), timeout=60) as page:
                assert b"main.js" in page.read()
        finally:
            server.kill()


def test_each_notebook_installs_the_project_and_runs(sources, clean, tmp_path):
    run("pip", "install", "ipykernel", "nbclient", cwd=tmp_path, environment=clean)
    small = {"SOURCE": sources["git"], "PRESET": "debug", "EPISODES": 4, "UPDATES": 25}
    assert len(NOTEBOOKS) == 4
    for path in NOTEBOOKS:
        notebook = json.loads(path.read_text(encoding="utf-8"))
        first = "".join(notebook["cells"][0]["source"])
        notebook["cells"][0]["source"] = re.sub(
            rf"^({'|'.join(small)}) = .*", lambda line: f"{line[1]} = {small[line[1]]!r}", first, flags=re.M
        )
        (tmp_path / path.name).write_text(json.dumps(notebook))
        run("jupyter-execute", "--inplace", "--timeout=900", path.name, cwd=tmp_path, environment=clean)
        assert re.search("image/(gif|png)", (tmp_path / path.name).read_text(encoding="utf-8")), path.name
    run("python", "-c", "import hrl_lang.examples.tea", cwd=tmp_path, environment=clean)
