import re
import shlex
import sys
from pathlib import Path

import pytest

import hrl_lang
from hrl_lang.cli.main import main
from hrl_lang.training.presets import PRESETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["api.md", "world.md", "your-environment.md"])
@pytest.mark.optimised
def test_the_examples_run(page, code_blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    namespace = {}
    for language, name, body in code_blocks(page):
        if name:
            Path(name).write_text(body)
        elif language == "sh":
            assert all(main(shlex.split(line)[1:]) == 0 for line in body.splitlines())
        elif language == "python":  # A console session needs a person; the browser tests play that one.
            exec(body, namespace)


@pytest.mark.slow
@pytest.mark.optimised
def test_the_readmes_first_example_runs_on_a_small_budget(code_blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key, value in {
        "low.updates": 25,
        "high.updates": 25,
        "evaluation.curve_points": 1,
        "env.time_limit": 40,
    }.items():
        monkeypatch.setitem(PRESETS["subgoals"], key, value)
    exec(code_blocks("../README.md")[0][2], namespace := {})
    assert namespace["agent"].subgoals[3:] == ["get tea", "get thanks"] and Path("orders.gif").exists()
    for line in code_blocks("from-demonstrations.md")[0][2].splitlines()[:2]:
        assert main(shlex.split(line.replace("examples/", f"{ROOT}/examples/"))[1:]) == 0


def test_the_reference_names_the_whole_api():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = [*hrl_lang.__all__, *hrl_lang.envs.__all__]
    assert not [name for name in names if not re.search(rf"`(\w+\.)*{name}\b", reference)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], target
