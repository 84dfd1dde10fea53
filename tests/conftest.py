import re
from pathlib import Path

import pytest

from hrl_lang import compilation

compilation.speed_up()  # The tests of clean installs go without.

import jax  # noqa: E402

# A silent broadcast is a common way for an RL loss to be wrong.
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture
def code_blocks():
    """`code_blocks(page)`: the language, the file name if any, and the text of each block on a page of the manual."""

    def read(page):
        text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
        blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.M | re.S)
        assert blocks
        return blocks

    return read


@pytest.fixture
def run_python_of(code_blocks):
    def run(page):
        source = "".join(body for language, _, body in code_blocks(page) if language == "python")
        assert source
        exec(source, {})

    return run
