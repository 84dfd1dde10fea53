import shlex
import sys
from pathlib import Path

import pytest

from hrl_lang.cli.main import main


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* is set to None", "ignore:.*is not provided")
@pytest.mark.parametrize("page", ["api.md", "commanding.md", "rewards.md", "world.md", "your-environment.md"])
@pytest.mark.optimised
def test_the_examples_run(page, code_blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    namespace = {}
    for language, name, body in code_blocks(page):
        if name:
            Path(name).write_text(body)
        elif language == "sh" and page == "your-environment.md":  # The other pages' take long, or need a server.
            assert all(main(shlex.split(line)[1:]) == 0 for line in body.splitlines())
        elif language == "python":  # A console session needs a person; the browser tests play that one.
            exec(body, namespace)
