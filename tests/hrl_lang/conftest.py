import jax
import pytest

import hrl_lang
from hrl_lang import envs
from hrl_lang.cli.main import main
from hrl_lang.demos import scripted, store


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
def debug_run(tmp_path_factory):
    """A finished run, which tests must copy before they change it."""
    run = tmp_path_factory.mktemp("runs") / "debug"
    assert main(["train", f"--out={run}", "--preset=debug"]) == 0
    return run
