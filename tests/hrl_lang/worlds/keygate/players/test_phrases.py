import json
import os
from pathlib import Path

import numpy as np
import pytest

import hrl_lang
from experiments.wording import kinds
from hrl_lang.cli.main import main
from hrl_lang.worlds.keygate.players import criteria, phrase_file, phrases

# Model-written, for this test.
WORDINGS = {
    "move_forward": ["Uh, could you scoot ahead about 3 feet?", "KEEP GOING STRAIGHT!!", "mvoe forwrd"],
    "move_back": ["back up a couple of metres", "go backwards pls", "forward - no, sorry, back"],
    "turn_left": ["pivot 45° counter-clockwise", "alright, trun left", "right, now hang a left."],
    "turn_right": ["rotate ninety degrees to your right", "turn left, I mean turn right", "Turn rihgt"],
    "turn_around": ["do a 180", "face the opposite direction", "um, turn round"],
    "drop": ["let go of that", "Set it down gently.", "dorp it"],
    "pick_up": ["snag {object} for me", "Pick the {object} up!", "could you retreive {object}"],
}


def test_the_shipped_agent_follows_other_wordings_and_not_shuffled_ones(tmp_path, capsys):
    rows = [f"{label}\t{text}\n" for label, texts in WORDINGS.items() for text in texts]
    (tmp_path / "phrases.tsv").write_text("label\ttext\n" + "".join(rows), encoding="utf-8")
    assert main(["eval", f"--phrases={tmp_path / 'phrases.tsv'}", "--episodes=16", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["counts"] == dict.fromkeys(WORDINGS, 3)
    assert min(result["phrases"].values()) >= 0.85 and result["shuffled_mean"] < 0.35


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("move_forward", "move back"),
        ("move_forward", "go to the left corner"),
        ("move_back", "turn around"),
        ("turn_left", "turn right"),
        ("turn_right", "turn left"),
        ("turn_around", "move forward"),
        ("drop", "stop"),
        ("pick_up", "look at {object}"),
        ("turn_left_then_move_forward", "move forward and then turn left"),
        ("turn_left_then_move_forward", "turn left"),
    ],
)
def test_doing_something_else_does_not_count(shipped, label, text):
    assert np.mean(phrases.judge(shipped, label, [text] * 32, seed=0)) < 0.1


def test_picking_up_any_key_counts_only_by_chance(shipped):
    assert 0.03 < np.mean(phrases.judge(shipped, "pick_up", ["pick up the key"] * 128, seed=0)) < 0.4


@pytest.mark.parametrize(
    ("label", "advanced", "degrees", "counts"),
    [
        ("move_forward", 0.61, 19, True),
        ("move_forward", 0.59, 0, False),
        ("move_forward", 2.0, -20, False),
        ("move_back", -0.61, 0, True),
        ("turn_left", 0, 20, True),
        ("turn_right", 0, -19, False),
        ("turn_around", 0, -135, True),
        ("turn_around", 0, 134, False),
    ],
)
def test_the_thresholds(label, advanced, degrees, counts):
    assert criteria.CRITERIA[label].is_met(behaviour(advanced, degrees)) == counts


def behaviour(advanced, degrees):
    return criteria.Behaviour(np.array([0, advanced]), np.radians([0, degrees]), *[None] * 5)


def test_a_small_amount_lowers_the_threshold_and_the_avatar_must_stop_at_any_amount():
    forward, left = criteria.CRITERIA["move_forward"], criteria.CRITERIA["turn_left"]
    assert forward.is_met(behaviour(0.25, 0), "one foot") and not forward.is_met(behaviour(0.25, 0), "ten feet")
    stops = [left.stops_at_amount(behaviour(0, degrees), left.amount("left 90")) for degrees in (60, 75, 105, 120)]
    assert stops == [False, True, True, False]


@pytest.mark.parametrize("name", ["shipped", "shipped-pixels"])
@pytest.mark.slow
@pytest.mark.optimised
def test_the_shipped_agents_follow_each_kind_of_everyday_sentence(name):
    rates = kinds.measure(hrl_lang.load(name), episodes=2, seed=1)
    assert len(rates) == 9 and min(rate for rate, _ in rates.values()) >= 0.85, rates


@pytest.mark.slow
@pytest.mark.skipif("HRL_LANG_TEST_DATA" not in os.environ, reason="HRL_LANG_TEST_DATA does not name the public data")
def test_the_shipped_agent_follows_peoples_commands_from_scout(shipped):
    rows = phrase_file.read(Path(os.environ["HRL_LANG_TEST_DATA"], "scout", "commands.tsv"), criteria.LABELS)
    result = phrases.evaluate(shipped, rows, episodes=1, seed=0).as_dict()
    assert len(result["phrases"]) == 5 and result["mean"] >= 0.95 and result["shuffled_mean"] < 0.5
