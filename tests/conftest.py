import os
import re
from pathlib import Path

import pytest

from hrl_lang import compilation

# Most programs here are small, so compiling them without the optimiser saves far more than running them loses.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "true")
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
compilation.speed_up()  # The tests of clean installs go without.

import jax  # noqa: E402

# A silent broadcast is a common way for an RL loss to be wrong.
jax.config.update("jax_numpy_rank_promotion", "raise")


def pytest_collection_modifyitems(items):
    """The clean installs take longest, so they start first: last, they would leave the other worker idle."""
    items.sort(key=lambda item: item.path.parent.name != "installed")


@pytest.fixture(autouse=True)
def optimiser(request, monkeypatch):
    """Turns it on for tests that run for longer than they compile."""
    if not request.node.get_closest_marker("optimised"):
        yield
        return
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def code_blocks():
    """`code_blocks(page)`: the language, the file name if any, and the text of each block on a page of the manual."""

    def read(page):
        text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
        blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.M | re.S)
        assert blocks
        return blocks

    return read
