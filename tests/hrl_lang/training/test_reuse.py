import dataclasses

import jax
import numpy as np
import pytest

import hrl_lang
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.learners import vtrace
from hrl_lang.training.evaluation import evaluate
from hrl_lang.worlds.keygate.players import phrases, scripted


def test_growing_keeps_trained_weights_and_copies_the_unused_token():
    trained = {"rows": np.arange(6.0).reshape(3, 2), "columns": np.arange(3.0)[None], "other": np.ones(2)}
    grown = vtrace.grown(trained, {"rows": np.zeros((4, 2)), "columns": np.zeros((1, 5)), "other": np.zeros(2)})
    assert jax.tree.map(lambda leaf: leaf.tolist(), grown) == {
        "rows": [[0, 1], [2, 3], [4, 5], [2, 3]],
        "columns": [[0, 1, 2, 1, 1]],
        "other": [1, 1],
    }


@pytest.mark.parametrize("share", [0.25, 0.9])
def test_rehearsal_gets_its_share_and_is_never_held_out(demos, split, share):
    own = Demonstrations.join(scripted.collect(100, seed=1))
    trained, held_out = split(Demonstrations.join([own, demos]), own=100, rehearsal=share)
    assert np.mean(trained.turns.frame >= len(own.frames.reward)) == pytest.approx(share, abs=0.02)
    assert held_out.turns.frame.max() < len(own.frames.reward)
    assert not set(held_out.turns.frame.tolist()) & set(trained.turns.frame.tolist())


def in_welsh(episode):
    def translate(text):
        turns = any(verb in text for verb in ("turn", "rotate", "face", "look"))
        return "chwith" if turns and text.endswith("left") else "dde" if turns and text.endswith("right") else text

    said = tuple(dataclasses.replace(one, text=translate(one.text)) for one in episode.utterances)
    return dataclasses.replace(episode, utterances=said)


@pytest.mark.slow
@pytest.mark.optimised
def test_fine_tuning_teaches_new_words_and_keeps_the_old_skills(shipped, no_report, tmp_path):
    errands = Demonstrations.join(scripted.collect(60, seed=3, on_task_share=0))
    store.save(tmp_path / "demos", [Demonstrations(list(map(in_welsh, errands.episodes)), errands.frames)], {})
    small = {"demos.episodes": 512, "low.updates": 200, "low.rewordings": 20000, "high.updates": 20}
    small |= {"evaluation.episodes": 8, "evaluation.curve_points": 1}
    flags = [f"--config.{key}={value}" for key, value in small.items()]
    assert main(["train", f"--out={tmp_path}/run", "--init=shipped", f"--demos={tmp_path}/demos", *flags]) == 0

    def follows(agent):
        words = {"turn_left": "chwith", "turn_right": "dde"}
        return min(np.mean(phrases.judge(agent, label, [word] * 32, seed=0)) for label, word in words.items())

    tuned = hrl_lang.load(tmp_path / "run")
    assert follows(shipped) < 0.5 and follows(tuned) > 0.9
    assert tuned.speech_vocabulary > tuned.tokenizer.encode(["chwith"]).max() >= shipped.tokenizer.size
    assert min(evaluate(tuned, 128, seed=0).success.values()) > 0.7
