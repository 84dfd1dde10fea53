import re
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("page", ["rooms.md", "rudder.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks), {})
