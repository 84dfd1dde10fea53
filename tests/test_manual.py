"""The manual's form, and its commands as far as they can be checked without running them."""

import ast
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest

from align.cli.arguments import COMMANDS
from align.plumbing.commands import Program
from hrl_lang.cli import main
from hrl_lang.training import settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def lines_of(page, program):
    """The arguments of each use of `program` in the page's blocks of shell commands."""
    blocks = re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    text = "".join(blocks).replace("\\\n", " ").replace("$ENV", "gymnasium:Any-v0")
    return [
        shlex.split(line, comments=True)
        for line in re.findall(rf"^(?:\$ |srun |xvfb-run -a )?{program}(.*)", text, re.M)
    ]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", PAGES[0].read_text(encoding="utf-8")))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_manual_stays_short():
    written = [page for page in PAGES[1:] if page.name != "reference.md"]
    assert len(written) <= 12 and sum(len(page.read_text(encoding="utf-8").split()) for page in written) <= 16_000


def test_the_reference_is_that_of_the_source():
    """`make docs` renews it."""
    generated = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))["page"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == generated
    assert not re.findall(r"^\| `(\S+)` \|  \|$", generated, re.M), "These settings have no comment."


def test_the_method_page_names_real_functions():
    sections = (ROOT / "docs" / "method.md").read_text(encoding="utf-8").split("\n## ")[1:3]
    for package, section in zip(("hrl_lang", "align"), sections, strict=True):
        names = re.findall(r"`(\w+(?:\.\w+){1,2})`(?=,| \|$)", section, re.M)
        assert len(names) > 5 and all(callable(pkgutil.resolve_name(f"{package}.{name}")) for name in names)


def test_the_results_name_real_launchers():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    names = re.findall(r"`([a-z]+(?:\.[a-z_\d]+)+)`", page.replace("`align.fit`", ""))
    paths = [ROOT / "experiments" / name.replace(".", "/") for name in names]
    assert paths and [path for path in paths if not (path.is_dir() or path.with_suffix(".py").exists())] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], target


@pytest.mark.parametrize(("name", "commands"), [("hrl-lang", main.COMMANDS), ("align-rudder", COMMANDS)])
def test_the_programs_take_the_flags_and_settings_that_the_pages_give_them(name, commands):
    def check(*_, overrides=None, preset=None, init=None, env=None, **__):
        if overrides is not None:
            settings.build(preset or settings.default_preset(init, env), overrides)

    program = Program(name, {key: command._replace(run=check) for key, command in commands.items()})
    lines = [line for page in PAGES for line in lines_of(page, f"{name} ")]
    assert lines and [line for line in lines if program.main(line)] == []


def test_the_launchers_define_the_flags_that_the_pages_give_them():
    lines = [line for page in PAGES for line in lines_of(page, r"python -m experiments\.")]
    assert lines
    for module, *arguments in lines:
        path = ROOT / "experiments" / module.replace(".", "/")
        source = path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
        words = {
            node.value
            for file in (source, *source.parent.glob("launch.py"))
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
            if isinstance(node, ast.Constant)
        }
        assert {flag[2:].partition("=")[0] for flag in arguments if flag.startswith("--")} <= words, module
