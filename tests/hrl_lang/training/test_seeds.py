"""Several seeds in one command."""

import re
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError
from hrl_lang.agents.heads import AutoregressiveHead
from hrl_lang.examples.tea import Tea, demonstrate
from hrl_lang.training import cloning, folder, loop, metrics, monitor, request, stacking

BRIEF = {"evaluation.episodes": 8, "evaluation.curve_episodes": 8, "evaluation.curve_points": 2, "env.time_limit": 100}
ON_POLICY = BRIEF | {"low.updates": 4, "high.updates": 0, "low.envs": 4, "low.network.width": 8}
OFF_POLICY = BRIEF | {"low.updates": 200, "low.cloning_updates": 100, "low.batch": 8, "low.network.width": 8}


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    path = tmp_path_factory.mktemp("tea") / "demos"
    hrl_lang.save_demos(path, map(demonstrate, range(6)), played_by="scripted")
    return path


@pytest.fixture
def groups(monkeypatch):
    """The folders of the runs that shared each program."""
    seen, train_group = [], loop._train_group

    def noting(seeds, *arguments):
        seen.append([seed.run.name for seed in seeds])
        train_group(seeds, *arguments)

    monkeypatch.setattr(loop, "_train_group", noting)
    return seen


def weights(agent):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(agent.params)])


@pytest.mark.slow
def test_vmapped_seeds_learn_what_each_learns_alone_and_resume_after_ctrl_c(demos, tmp_path, groups, monkeypatch):
    out, arguments = tmp_path / "all", {"env": Tea(), "demos": demos, "config": ON_POLICY}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            monitor.Monitor, "record", lambda self, *_: self._seed == 4 and signal.raise_signal(signal.SIGINT)
        )
        hrl_lang.train_seeds(out, [3, 4], **arguments)
    assert sorted(path.parts[-4] for path in out.glob("*/checkpoints/low/2")) == ["seed-3", "seed-4"]

    spread = hrl_lang.train_seeds(out, [3, 4], **arguments)
    assert groups == [["seed-3", "seed-4"], ["seed-3", "seed-4"], ["cloning-3", "cloning-4"]]
    alone = hrl_lang.train(tmp_path / "alone", seed=4, **arguments)
    np.testing.assert_allclose(weights(spread.agents[1]), weights(alone), atol=1e-4)
    assert np.abs(weights(spread.agents[0]) - weights(alone)).max() > 0.1

    assert metrics.steps_taken(metrics.read(out / "cloning-3"))[0] == 0
    assert spread.trained["Tea"][1] == folder.read_evaluation(out / "seed-4").success["Tea"]
    assert re.search(r"Tea +cloning alone .*\nTea +trained", str(spread))
    page = (out / "report.html").read_text()
    assert "cloning alone" in page and all((out / link).exists() for link in re.findall('<a href="(.*?)"', page))

    groups.clear()
    assert hrl_lang.train_seeds(out, [3, 4, 5], **arguments).seeds == [3, 4, 5]
    assert groups == [["seed-5"], ["cloning-5"]]
    with pytest.raises(InputError, match=r"give one seed's folder, such as .*seed-3"):
        hrl_lang.load(out, Tea())
    for change, cause in ({"low.envs": 8}, "different config"), ({"minutes": 1}, "unequal budgets"):
        with pytest.raises(InputError, match=cause):
            hrl_lang.train_seeds(out, [0], **arguments | {"config": ON_POLICY | change})
    assert not (out / "seed-0").exists()
    with pytest.raises(InputError, match="holds a single run"):
        hrl_lang.train_seeds(tmp_path / "alone", [0, 1], **arguments)


@pytest.mark.slow
def test_the_off_policy_learner_is_vmapped_and_a_seed_that_passes_stops_alone(demos, tmp_path, groups, monkeypatch):
    record = monitor.Monitor.record
    monkeypatch.setattr(monitor.Monitor, "record", lambda self, *given: record(self, *given) or self._seed == 0)
    hrl_lang.train_seeds(tmp_path, range(2), env=Tea(), demos=demos, config=OFF_POLICY)
    assert groups == [["seed-0", "seed-1"], ["cloning-0", "cloning-1"]]
    assert [metrics.read(tmp_path / run)[-1]["update"] for run in ("seed-0", "seed-1", "cloning-1")] == [100, 200, 100]
    assert [len(np.load(tmp_path / run / folder.REPLAY)["next"]) for run in ("seed-0", "seed-1")] == [0, 200]


@pytest.mark.parametrize("seeds", [3, [], [1, 1], [-1], "01"])
def test_bad_seeds_are_refused_before_anything_is_written(seeds, tmp_path):
    with pytest.raises(InputError, match=r"seeds? must be"):
        hrl_lang.train_seeds(tmp_path / "out", seeds, "debug")
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="already holds other files"):
        hrl_lang.train_seeds(tmp_path, range(2), "debug")
    assert (tmp_path / "report.html").read_text() == "mine"


def test_only_an_agent_with_both_cloning_and_rl_has_a_baseline(tmp_path):
    def baseline(settings):
        return cloning.baseline_of(request.settle(tmp_path, "debug", settings))

    assert baseline({}).config.high.w_rl == 0
    assert baseline({"high.w_rl": 0}) is None and baseline({"high.w_bc": 0}) is None


def test_stacked_decoders_score_their_sentences_as_each_does_alone():
    head = AutoregressiveHead((9,) * 6, 4, is_sentence=True, usual_lengths=(3, 3))
    features, short, long = jnp.ones((1, 2)), jnp.array([[5, 0, 0, 0, 0, 0]]), jnp.array([[5, 6, 7, 8, 5, 0]])
    score = head.bind(head.init(jax.random.key(0), features, short, method="log_prob")).log_prob
    together = jax.jit(jax.vmap(lambda sentence: score(features, sentence)))
    np.testing.assert_allclose(
        together(stacking.stack([short, long])), [score(features, one) for one in (short, long)], 1e-5
    )
    assert "cond" in str(jax.make_jaxpr(together)(stacking.stack([short, short])))
