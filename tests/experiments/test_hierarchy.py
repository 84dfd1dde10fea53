import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from experiments import tables
from experiments.estimates import Estimate
from experiments.hierarchy import arms, chains, speech, summary
from experiments.hierarchy.results import Results
from experiments.hierarchy.study import Start, Study
from experiments.launch import RESULTS
from hrl_lang import InputError
from hrl_lang.training import loop, reuse, run
from hrl_lang.training.folder import read_evaluation

ROOT = Path(__file__).parents[2]
TRAINED = ["figure_2", "figure_3", "figure_5", "figure_6", "figure_7", "on_task_share"]


def is_drawn(path):
    with Image.open(path) as picture:
        return len(picture.convert("RGB").getcolors(10**6)) > 100


@pytest.mark.slow
def test_an_arm_is_trained_once_and_its_evaluation_fills_the_tables(launch, tmp_path):
    def tiny(name, arm):
        launch(f"hierarchy.{name}", "--preset=debug", "--seeds=0", f"--out={tmp_path}", f"--arms={arm}")

    tiny("figure_6", "bc_rl")
    owner, folder = {"arm": "bc_rl", "observation": "objects", "seed": "0"}, tmp_path / "bc_rl" / "seed_0"
    rows = [owner | {"task": task, "success": str(rate)} for task, rate in read_evaluation(folder).success.items()]
    assert tables.read_rows(tmp_path / "results" / arms.SUCCESS) == rows and len(rows) == 4
    curve = tables.read_rows(tmp_path / "results" / arms.CURVES, task="KeyChoice")
    assert [(point["update"], point["steps"]) for point in curve] == [("0", "0"), ("2", "512"), ("4", "1024")]
    shutil.rmtree(folder)
    tiny("figure_2", "bc_rl")
    assert not folder.exists()

    tiny("key_chain", "shaped")
    capped = {"arm": "shaped", "seed": "0", "steps": str(4 * 4 * 8 * 8), "capped": "1", "success": "0.0"}
    assert tables.read_rows(tmp_path / "results" / chains.ENDS) == [capped]
    assert is_drawn(tmp_path / "images" / "key_chain.png")


@pytest.mark.slow
def test_the_library_takes_every_arms_settings_and_the_arms_share_one_low_level(tmp_path, monkeypatch):
    """Each arm would be compiled anew, so here a stage only draws its weights."""

    def untrained(seeds, deadline):
        for seed in seeds:
            shapes = jax.eval_shape(
                seed.stage.learner.init, seed.stage.phases[0].task.observation_spec, seed.key
            ).params
            seed.monitor.keep_best(jax.tree.map(lambda leaf: rng.random(leaf.shape, np.float32), shapes))

    rng, study = np.random.default_rng(0), Study("debug", tmp_path, tmp_path / "results")
    monkeypatch.setattr(loop, "train", untrained)
    monkeypatch.setattr(run, "_evaluate", lambda folder, *_: (folder / run.EVALUATION).touch())
    demos = study.corpus(Start(), 0)
    monkeypatch.setattr(Study, "corpus", lambda *_: demos)  # Episodes this short have no successes to select.
    low_levels = set()
    for name, (_, start, w_bc, w_rl) in arms.ARMS.items():
        agent = study.train(name, 0, start, {f"{start.role}.w_bc": w_bc, f"{start.role}.w_rl": w_rl})
        stage = agent.config.stage(start.role)
        assert (stage.w_bc, stage.w_rl, stage.first_rl_update) == (w_bc, w_rl, 0 if w_rl else 4), name
        low_levels |= {reuse.checksum(agent.params["low"])} if start.role == "high" else set()
    assert len(low_levels) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["figure_1", "figure_4", *TRAINED, "rivals"])
def test_a_launcher_whose_rows_are_there_only_draws(name, launch, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "train", lambda *_: pytest.fail("It trains."))
    results = tmp_path / "results"
    for path in (RESULTS / "rivals").glob("hierarchy*.csv"):  # Every arm gets the rows of one.
        rows = tables.read_rows(path, arm="bc_rl")
        for arm in arms.ARMS:
            tables.replace_rows(results / path.name, {"arm": arm}, [row | {"arm": arm} for row in rows], list(rows[0]))
    launch(f"hierarchy.{name}", "--seeds=4", f"--out={tmp_path}", f"--results={results}", f"--images={tmp_path}")
    assert is_drawn(tmp_path / f"{name}.png")


@pytest.mark.slow
def test_one_command_redraws_every_plot_from_the_committed_tables(launch, tmp_path):
    launch("hierarchy.plot", f"--images={tmp_path}")
    assert {path.stem for path in tmp_path.iterdir() if is_drawn(path)} == {"key_chain", "rivals"}


def test_the_page_shows_the_committed_tables():
    page, folder = (ROOT / "docs" / "results.md").read_text(encoding="utf-8"), RESULTS / "rivals"
    assert [table for table in summary.tables_of(Results(folder, "objects")) if table not in page] == []
    assert summary.tables_of(Results(folder, "objects"))


@pytest.mark.parametrize(("launcher", "arm"), [(arms, "bc_rl"), (chains, "late")])
def test_the_committed_rows_do_not_serve_another_size(launcher, arm, tmp_path):
    results = shutil.copytree(RESULTS / "rivals", tmp_path / "results")
    with pytest.raises(InputError, match="with preset=quick, not debug"):
        launcher.complete(Study("debug", tmp_path, results), [arm], [4])
    launcher.complete(Study("rivals", tmp_path, results), [arm], [4])


def test_an_interval_is_students():
    # The standard error is 0.1 / √3, and t with two degrees of freedom is 4.303.
    assert Estimate.of([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)


def test_a_sentence_is_well_formed_only_if_the_setter_could_have_said_it():
    assert speech.command_of("ok pick the blue ball up") == "pick up"
    assert speech.command_of("pick the key key") == speech.MALFORMED
