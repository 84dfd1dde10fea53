import os

import filelock
import jax
import pytest

import hrl_lang
from hrl_lang import envs
from hrl_lang.cli.main import main
from hrl_lang.config import TurnConfig
from hrl_lang.demos import batching, holdout, store
from hrl_lang.worlds.keygate.players import scripted


@pytest.fixture(scope="session")
def levels():
    """`levels(task, count)`: a batch of start states."""
    start = jax.jit(jax.vmap(lambda env, key: env.start(key), (None, 0)))
    return lambda task, count: start(envs.make(task, "objects"), jax.random.split(jax.random.key(7), count))


@pytest.fixture(scope="session")
def demos():
    return store.Demonstrations.join(scripted.collect(600, seed=0))


@pytest.fixture(scope="session")
def shipped():
    return hrl_lang.load()


@pytest.fixture(scope="session")
def split(shipped):
    """`split(demos, ...)`: a corpus to train on and one to hold out, with the options of `holdout.split`."""

    def split(demos, turn=None, env=None, **options):
        selections = holdout.split(demos, **options)
        return batching.corpora(demos, selections, shipped.tokenizer, env, turn or TurnConfig())

    return split


@pytest.fixture(scope="session")
def debug_run(tmp_path_factory):
    """A finished run, which tests must copy before they change it."""
    base = tmp_path_factory.getbasetemp()
    run = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "debug"  # The workers share it.
    with filelock.FileLock(run.with_suffix(".lock")):
        assert main(["train", f"--out={run}", "--preset=debug"]) == 0
    return run
