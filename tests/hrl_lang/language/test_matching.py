import csv
import os
from pathlib import Path

import pytest

from hrl_lang import InputError, NotUnderstood
from hrl_lang.language import Matcher, embedding, requests

WOOD, WOOD_AGAIN, STONE, CAKE, DOOR = "get wood", "get wood a 2nd time", "get stone", "get cake", "open the door"
CRAFT = Matcher([WOOD, WOOD_AGAIN, STONE, CAKE, DOOR, "get cup", "turn on the lamp", "get red key"])
REACH, GRIP, LIFT = "bring the hand to the object", "close the gripper", "lift the object"
ARM = Matcher([REACH, GRIP, LIFT, "bring the object to the target"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Get the wood!", [WOOD]),
        ("fetch some wood", [WOOD]),
        ("could you bake the cake?", [CAKE]),
        ("stone, please", [STONE]),
        ("get wood, then open the door", [WOOD, DOOR]),
        ("open the door after getting stone", [STONE, DOOR]),
        ("before opening the door, collect wood and stone", [WOOD, STONE, DOOR]),
        ("get cup, then get stone after getting wood", ["get cup", WOOD, STONE]),
        ("first get wood, and after, get stone", [WOOD, STONE]),
        ("get wood, after this get stone", [WOOD, STONE]),
        ("get stone; before that get wood", [WOOD, STONE]),
        ("wood twice", [WOOD, WOOD_AGAIN]),
        ("get both woods", [WOOD, WOOD_AGAIN]),
        ("chop two woods", [WOOD, WOOD_AGAIN]),
        ("get wood twice", [WOOD, WOOD_AGAIN]),
        ("get the second wood", [WOOD_AGAIN]),
        ("switch the lamp on", ["turn on the lamp"]),
        ("Stop!", []),
    ],
)
def test_orders_in_plain_verbs_need_no_model(text, expected, monkeypatch):
    monkeypatch.setattr(embedding, "_model", None)
    assert CRAFT.understand(text) == expected


def test_a_refusal_first_suggests_the_sentence_with_the_same_noun():
    with pytest.raises(NotUnderstood) as caught:
        Matcher([WOOD, STONE, CAKE, "polish the pot"]).understand("do not get pot")
    assert caught.value.nearest[0] == "polish the pot"


def test_a_flag_that_is_named_for_its_action_is_ordered_with_that_verb():
    steps = ["get cores", "get analysed", "get red ball touched", "get blue ball touched"]
    assert Matcher(steps).understand("analyse the cores, then touch the blue ball") == [steps[1], steps[3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("don't open the door", "what not to do"),
        ("get wood but never stone", "what not to do"),
        ("stop getting wood", "what not to do"),
        ("is the door open", "question"),
        ("get wood?", "question"),
        ("do you get wood", "question"),
        ("the door is open", "statement"),
        ("get wood if it rains", "condition"),
        ("close the door", "none of"),
        ("drop the wood", "none of"),
        ("turn off the lamp", "none of"),
        ("get the blue key", "none of"),
        ("get three wood", "2 time"),
        ("get a dozen woods", "2 time"),
        ("close the door, then get wood", "'close the door'"),
        ("fail to get wood", "none of"),
        ("get rid of the wood", "what not to do"),
        ("get", "none of"),
        ("", "none of"),
        ("wood " * 200, "500 characters"),
    ],
)
def test_text_that_is_not_a_known_order_is_refused_with_the_reason(text, cause, monkeypatch):
    monkeypatch.setattr(embedding, "similarity", lambda *_: 0.0)
    monkeypatch.setattr(embedding, "is_english", lambda _: True)
    with pytest.raises(NotUnderstood, match=cause):
        CRAFT.understand(text)


@pytest.mark.parametrize(
    "text",
    [
        *("take the object off the target", "take the object from the target", "move the hand off the object"),
        *("move the object", "move the object to the hand", "bring the object from the target to the hand"),
    ],
)
def test_the_same_nouns_in_another_direction_are_refused(text):
    with pytest.raises(NotUnderstood):
        ARM.understand(text)
    assert ARM.understand("put the object on the target") == ["bring the object to the target"]


def test_a_pronoun_stands_for_the_last_thing():
    assert ARM.understand("move the arm to the object, shut the claw, and raise the object") == [REACH, GRIP, LIFT]
    assert ARM.understand("move the hand to the object, then pick it up") == [REACH, LIFT]
    assert ARM.understand("reach for the object, grab it, then lift it") == [REACH, GRIP, LIFT]


def test_without_the_model_a_refusal_names_it_and_the_nearest_sentences(monkeypatch):
    def offline():
        raise InputError("the model could not be fetched")

    monkeypatch.setattr(embedding, "_model", offline)
    with pytest.raises(NotUnderstood, match="could not be fetched") as caught:
        CRAFT.understand("open the hatch")
    assert caught.value.nearest[0] == DOOR


@pytest.mark.slow
def test_the_model_matches_similar_nouns_and_tells_a_typo_from_another_word():
    assert CRAFT.understand("fetch timber and a mug") == [WOOD, "get cup"]
    assert CRAFT.understand("get wodo, then opne the door") == [WOOD, DOOR]
    for text in "get food", "asdf", "dnot get wood", "get wood, then fly to the moon", "take a nap, then get wood":
        with pytest.raises(NotUnderstood):
            CRAFT.understand(text)


@pytest.mark.slow
@pytest.mark.skipif("HRL_LANG_TEST_DATA" not in os.environ, reason="needs CALVIN's phrases")
def test_peoples_phrases_are_seldom_taken_for_another_goal():
    with (Path(os.environ["HRL_LANG_TEST_DATA"]) / "calvin/phrases.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    matcher, verdicts = Matcher(sorted({row["goal"] for row in rows})), []
    for row in rows:
        try:
            verdicts.append(matcher.understand(row["text"]) == [row["goal"]])
        except NotUnderstood:
            verdicts.append(None)
    assert verdicts.count(True) >= 0.75 * len(rows) and verdicts.count(False) <= 0.03 * len(rows)


def test_do_can_begin_an_order():
    assert requests.objection("do the laundry") == ""
