import gc
import os
import re
import secrets
from pathlib import Path

import filelock
import pytest

from hrl_lang import compilation
from hrl_lang.cli.main import main

# Most programs here are small, so compiling them without the optimiser saves far more than running them loses.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "true")
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")  # Even the smallest loads sooner.
compilation.speed_up()  # The clean install goes without.
gc.set_threshold(50_000)  # Imports and tracing make many objects and little garbage.

import jax  # noqa: E402

# A silent broadcast is a common way for an RL loss to be wrong.
jax.config.update("jax_numpy_rank_promotion", "raise")


def pytest_collection_modifyitems(items):
    """The clean install takes longest, so it starts first: last, it would leave the other worker idle."""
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


@pytest.fixture(autouse=True)
def own_state(tmp_path_factory, monkeypatch):
    """Keeps unsaved episodes and the list of copies out of the user's home, and apart from other tests'."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state" / secrets.token_hex(8)))


@pytest.fixture
def code_blocks():
    """`code_blocks(page)`: the language, the file name if any, and the text of each block on a page of the manual."""

    def read(page):
        text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
        blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.M | re.S)
        assert blocks
        return blocks

    return read


@pytest.fixture(autouse=True, scope="module")
def forget_programs():
    """Compiled programs would otherwise add up to many gigabytes."""
    yield
    jax.clear_caches()


@pytest.fixture(scope="session")
def debug_run(tmp_path_factory):
    """A finished run, which tests must copy before they change it."""
    base = tmp_path_factory.getbasetemp()
    run = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "debug"  # The workers share it.
    with filelock.FileLock(run.with_suffix(".lock")):
        assert main(["train", f"--out={run}", "--preset=debug"]) == 0
    return run


@pytest.fixture
def no_report(monkeypatch):
    """A run that finishes writes none. Drawing it takes longer than a tiny run's training does."""
    monkeypatch.setattr("hrl_lang.reports.page.is_due", lambda _: False)
