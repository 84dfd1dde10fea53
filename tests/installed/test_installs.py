"""The project as users get it: in one clean environment outside the checkout, with the newest packages."""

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
JAX_TESTS = "align/test_prefix.py", "hrl_lang/worlds/keygate/test_lanes.py"
NOTEBOOKS = sorted((ROOT / "experiments" / "notebooks").glob("*.ipynb"))


def run(*command, cwd, environment=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as one commit, so that building leaves nothing in the real one."""
    copy = tmp_path_factory.mktemp("copy")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit --message=All"):
        run("git", *command.split(), cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built by way of the sdist."""
    run(sys.executable, "-m", "build", f"--outdir={(built := tmp_path_factory.mktemp('built'))}", cwd=repository)
    return next(built.glob("*.whl"))


@pytest.fixture(scope="module")
def clean(wheel, tmp_path_factory):
    """Variables under which commands come from a new virtual environment. It is large, so it is removed after."""
    venv = tmp_path_factory.mktemp("venv")
    run(os.environ.get("HRL_LANG_NEWEST_PYTHON", sys.executable), "-m", "venv", venv, cwd=venv)
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "XLA_FLAGS")} | {
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONSTRAINT": "",
        "PIP_NO_COMPILE": "0",  # pip reads this as its `compile` setting.
    }
    run("pip", "install", wheel, "pytest", "ipykernel", "nbclient", cwd=venv, environment=variables)
    yield variables
    shutil.rmtree(venv)


@pytest.fixture
def there(clean, tmp_path):
    """`there(*command)` runs it in the clean environment, and gives what it printed."""
    return lambda *command: run(*command, cwd=tmp_path, environment=clean)


def test_the_code_that_uses_changing_parts_of_jax_passes_its_tests(there, tmp_path):
    assert " passed" in there("pytest", *(shutil.copy(ROOT / "tests" / name, tmp_path) for name in JAX_TESTS))


def test_the_wheel_has_the_packages_with_their_data_and_no_experiments(there):
    package = Path(there("python", "-c", "import hrl_lang; print(hrl_lang.__path__[0])").strip())
    assert not package.is_relative_to(ROOT) and not (package.parent / "experiments").exists()
    assert (package / "py.typed").exists() and (package.parent / "align" / "py.typed").exists()
    assert (package / "pretrained" / "pixels" / "perception.npz").exists()


def test_the_readmes_first_example_trains_from_nothing_to_its_goal(there, code_blocks, tmp_path):
    (example,) = (body for language, _, body in code_blocks("../README.md") if language == "python")
    steps, success = map(ast.literal_eval, there("python", "-c", example).splitlines())
    assert steps[3:] == ["get tea", "get thanks"] and success["Tea"] >= 0.95 and (tmp_path / "orders.gif").exists()
    # With the README's folders, the quick start's commands find their work done, and need not train again.
    for line in code_blocks("quick-start.md")[0][2].splitlines():
        there(*shlex.split(line.replace("tea-demos", "demos").replace("runs/first", "runs/tea")))
    ordering = "import hrl_lang; print(hrl_lang.command(hrl_lang.load('runs/tea', '{}'), 'get thanks').success)"
    assert (
        there("python", "-c", ordering.format("hrl_lang.examples.tea:Tea")).strip() == "True"
    )  # However long it takes.
    (orders,) = (body for language, _, body in code_blocks("commanding.md") if language == "py")
    printed = there("python", "-c", orders.replace("runs/first", "runs/tea")).splitlines()
    assert printed[0] == "['get water', 'get tea']" and "get tea" in printed[1]


def test_the_commands_run(there, clean, tmp_path):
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


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_installs_the_project_and_runs(path, wheel, repository, there, tmp_path):
    if path.stem == "3_train_the_hierarchy":  # The command's flags make compiling quicker, and an unknown one is fatal.
        assert "report.html" in there("hrl-lang", "train", "--out=runs/debug", "--preset=debug")
    small = {"SOURCE": str(wheel), "PRESET": "debug", "EPISODES": 4, "UPDATES": 25}
    if is_main_job := path == NOTEBOOKS[0]:  # It installs from a git URL, and the others from the wheel.
        there("pip", "uninstall", "--yes", "hrl-lang")
        small["SOURCE"] = f"git+{repository.as_uri()}"
    notebook = json.loads(path.read_text(encoding="utf-8"))
    first = "".join(notebook["cells"][0]["source"])
    notebook["cells"][0]["source"] = re.sub(
        rf"^({'|'.join(small)}) = .*", lambda line: f"{line[1]} = {small[line[1]]!r}", first, flags=re.M
    )
    (tmp_path / path.name).write_text(json.dumps(notebook))
    there("jupyter-execute", "--inplace", "--timeout=900", path.name)
    assert not is_main_job or "hrl-lang @ git+" in there("pip", "freeze")
    assert len(NOTEBOOKS) == 4 and re.search("image/(gif|png)", (tmp_path / path.name).read_text(encoding="utf-8"))
