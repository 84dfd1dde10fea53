import math

import jax
import numpy as np
import pytest

from hrl_lang import InputError, llm, trees
from hrl_lang.llm import replies
from hrl_lang.worlds.keygate import description, layout
from hrl_lang.worlds.keygate.scene import NONE, Scene
from hrl_lang.worlds.keygate.view import view_of

RED, GREEN, BLUE = (layout.COLOURS.index(name) for name in ("red", "green", "blue"))
_view_of = jax.jit(view_of)


def describe(position=(1, 0, 1.5), yaw=0.0, held=NONE, red_key=(3, 0, 1.7), left_sensor=RED, slots=slice(None)):
    keys = {
        "key_present": np.arange(6) < 2,
        "key_colour": np.array([RED, BLUE, GREEN, GREEN, GREEN, GREEN]),
        "key_shape": np.array([0, 1, 2, 2, 2, 2]),
        "key_position": np.array([red_key, (3, 1.5, 1.7), *[(2, -1, 1.7)] * 4], float),
        "key_angles": np.zeros((6, 3)),
    }
    scene = Scene(
        position=np.array(position, float),
        yaw=np.float32(yaw),
        pitch=np.float32(layout.REST_PITCH),
        held=np.int32(held),
        **trees.index(keys, slots),
        sensor_colour=np.array([left_sensor, GREEN]),
        sensor_position=np.array([[7.5, 2, 0], [7.5, -2, 0]]),
        gate_opening=np.zeros(2),
        apple_present=np.array([True, False]),
    )
    return description.describe(jax.device_get(_view_of(scene)))


def test_the_start_is_described():
    assert describe().splitlines() == [
        "Place: upper level, 4.0 m from the ledge, facing the gates.",
        "Holding: nothing.",
        "In view, upper level: red cube key (2.0 m ahead), blue ball key (2.5 m left).",
        "In view, left bay: closed gate, apple.",
        "In view, right bay: closed gate.",
    ]


def test_what_is_out_of_sight_and_the_order_of_slots_leave_no_trace():
    assert describe(left_sensor=BLUE) == describe() == describe(slots=slice(None, None, -1))
    assert "left bay: blue sensor" in describe(position=(4, 0, 1.5), left_sensor=BLUE)
    assert describe(yaw=3 * math.pi).endswith("facing the back wall.\nHolding: nothing.\nIn view: nothing.")


def test_bearings_turn_with_the_avatar():
    assert "red cube key (2.0 m right), blue ball key (2.5 m ahead)" in describe(yaw=0.6 - math.tau)


def test_a_held_key_is_named_only_while_it_shows():
    assert "Holding: red cube key.\nIn view, upper level: blue" in describe(held=0, red_key=(1.9, 0, 2))
    assert "red" not in describe(held=0, red_key=(0.4, 0, 2))


def test_a_key_is_on_the_sensor_only_when_it_lies_there():
    assert "red cube key on the sensor (1.4 m ahead)" in describe(position=(6, 2, 0), red_key=(7.4, 2, 0.2))
    assert "red cube key (0.9 m ahead)" in describe(position=(6, 2, 0), red_key=(6.9, 2, 0.2))


def test_a_chat_alternates_and_has_no_empty_message():
    messages = llm.History(("a", "b", "c"), ("", "drop it")).messages()
    assert [message["role"] for message in messages] == ["user", "assistant", "user", "assistant", "user"]
    assert messages[0]["content"].endswith("\n\na\nYour command?")
    assert [message["content"] for message in messages[1:]] == [
        "...",
        "b\nYour command?",
        "drop it",
        "c\nYour command?",
    ]
    with pytest.raises(InputError, match="one more view"):
        llm.History(("a",), ("drop it",))


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [
        ("Turn left, then stop.", "Turn left, then stop."),
        ("ok drop it", "ok drop it"),
        ("左に曲がって", "左に曲がって"),
        ("\n drop \t it\r\nIt is the wrong key.", "drop it"),
        ("Sure!\nHere is my move:\n\n1. drop it\n2. move back", "drop it"),
        ('I would say "drop it", as it is blue.', "drop it"),
        ("The key is blue.\n**Command:**\n`drop it`", "drop it"),
        ('"drop it', "drop it"),
        ('pick up the "red" key', 'pick up the "red" key'),
        ("```text\ndrop it\n```", "drop it"),
        ("<think>\nCommand: jump?\n</think>\ndrop it", "drop it"),
        ("jump?</think>drop it", "drop it"),
        ("drop\x1b\ud800 it", "drop it"),
        ("go " * 100, ("go " * 67).strip()),
        ("<think>The key", ""),
        ("...", ""),
        ("[THINK]Command: jump?[/THINK]drop it", "drop it"),
        ("[THINK]The key", ""),
        ("<Thinking>jump</Thinking>\ndrop it", "drop it"),
        ("<|channel|>analysis<|message|>jump<|end|><|channel|>final<|message|>drop it", "drop it"),
        ("Sorry, I cannot assist with this.", ""),
        ("I can't see it, so turn left", "I can't see it, so turn left"),
    ],
    ids=range(22),
)
def test_the_sentence_is_found_in_a_reply(reply, sentence):
    assert replies.sentence_of(reply) == sentence
    assert replies.sentence_of(sentence) == sentence
