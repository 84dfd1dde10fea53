import json
import shutil

import filelock
import jax
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError, envs, seeds
from hrl_lang.agents import rollout
from hrl_lang.demos import store
from hrl_lang.training import metrics, request, run
from hrl_lang.training.evaluation import Evaluation
from hrl_lang.worlds.keygate.players import scripted


def train(folder, *arguments, **named):
    """Without the report."""
    return run.train(run.Job(folder, request.settle(folder, *arguments, **named)))[0]


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def timeless(folder):
    return [
        {name: value for name, value in row.items() if name != "updates_per_second"} for row in metrics.read(folder)
    ]


def test_a_run_logs_both_stages_to_jsonl_and_tensorboard(debug_run):
    rows = metrics.read(debug_run)
    assert [(row["stage"], row["update"]) for row in rows] == [("low", 2), ("low", 4), ("high", 2), ("high", 4)]
    assert {"held_out_loss", "policy_loss", "success/KeyChoice"} < set(rows[-1])
    assert rows[0]["loss"] == pytest.approx(rows[0]["cloning_loss"] + rows[0]["wording_loss"], rel=1e-4)
    assert rows[-1]["env_steps"] == 4 * 4 * 8 * 8
    (events,) = (debug_run / "tensorboard" / "high").iterdir()
    assert b"success/KeyChoice" in events.read_bytes()


@pytest.mark.slow
def test_a_resumed_run_plays_the_same_scripted_episodes_and_comes_to_the_very_same_result(debug_run, tmp_path):
    folder = shutil.copytree(debug_run, tmp_path / "run")
    for name in ("low.npz", "high.npz", "evaluation.json"):
        (folder / name).unlink()
    for name in ("low/4", "high"):
        shutil.rmtree(folder / "checkpoints" / name)
    train(folder, "debug")
    jax.tree.map(np.testing.assert_array_equal, hrl_lang.load(folder).params, hrl_lang.load(debug_run).params)
    assert timeless(folder) == timeless(debug_run)


def test_a_finished_run_is_left_untouched(debug_run):
    before = contents(debug_run)
    train(debug_run, "debug")
    for change, message in [({"seed": 1}, "seed is 0, not 1"), ({"overrides": {"high.w_rl": 9}}, "high.w_rl is")]:
        with pytest.raises(InputError, match=message):
            train(debug_run, "debug", **change)
    assert contents(debug_run) == before


def test_a_second_process_is_kept_out_of_a_run(debug_run, tmp_path):
    folder = shutil.copytree(debug_run, tmp_path / "run")
    (folder / "evaluation.json").unlink()
    with filelock.FileLock(folder / "run.lock"), pytest.raises(InputError, match="Another process is training"):
        train(folder, "debug")


@pytest.mark.slow
def test_the_flat_agent_trains_on_a_stored_set_with_its_language_loss(tmp_path):
    store.save(tmp_path / "demos", scripted.collect(8, seed=1), {})
    train(tmp_path / "run", "debug", {"agent": "flat", "flat.w_language": 5}, tmp_path / "demos")
    row = metrics.read(tmp_path / "run")[-1]
    stage = hrl_lang.load(tmp_path / "run").config.flat
    rl = stage.w_rl * (row["policy_loss"] + stage.w_value * row["value_loss"])
    assert row["loss"] == pytest.approx(row["cloning_loss"] + 5 * row["language_loss"] + rl, rel=1e-4)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["demos"]["episodes"] == 8

    store.save(tmp_path / "others", scripted.collect(8, seed=2), {})
    with pytest.raises(InputError, match="demonstration set is"):
        train(tmp_path / "run", "debug", {"agent": "flat", "flat.w_language": 5}, tmp_path / "others")
    with pytest.raises(InputError, match="does not follow sentences"):
        hrl_lang.load(tmp_path / "run").follow("go", jax.random.key(0))


def test_evaluation_levels_are_not_those_of_the_demonstrations(demos, shipped):
    assert len({tuple(jax.random.key_data(seeds.key(0, stream)).tolist()) for stream in seeds.Stream}) == len(
        seeds.Stream.__members__
    )
    starts = demos.frames.avatar[demos.frames.seconds == 0, :2]
    for task in envs.TASKS:
        unseen = jax.vmap(envs.make(task).start)(rollout.level_keys(shipped.world, task, 0)).scene.position[:, :2]
        assert np.abs(starts[:, None] - np.asarray(unseen)[None]).max(-1).min() > 1e-6


def test_intervals_are_wilsons():
    # 81 of 100: (0.81 + z²/200 ± z sqrt(0.81 * 0.19 / 100 + z²/40000)) / (1 + z²/100), with z = 1.96.
    assert Evaluation(100, 0, {"task": 81}).interval["task"] == pytest.approx((0.7222, 0.8749), abs=1e-4)
