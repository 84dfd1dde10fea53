import jax
import pytest

import hrl_lang
from hrl_lang import envs
from hrl_lang.config import TurnConfig
from hrl_lang.demos import batching, holdout
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.worlds.keygate.players import scripted


@pytest.fixture(scope="session")
def levels():
    """`levels(task, count)`: a batch of start states."""
    start = jax.jit(jax.vmap(lambda env, key: env.start(key), (None, 0)))
    return lambda task, count: start(envs.make(task, "objects"), jax.random.split(jax.random.key(7), count))


@pytest.fixture(scope="session")
def demos():
    return Demonstrations.join(scripted.collect(600, seed=0))


@pytest.fixture(scope="session")
def shipped():
    return hrl_lang.load()


@pytest.fixture(scope="session")
def split(shipped):
    """`split(demos, ...)`: a corpus to train on and one to hold out, with the options of `holdout.split`."""

    def split(demos, turn=None, **options):
        selections = holdout.split(demos, **options)
        return batching.corpora(demos, selections, shipped.tokenizer, turn or TurnConfig())

    return split
