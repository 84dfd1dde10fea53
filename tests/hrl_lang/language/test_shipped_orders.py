"""What the shipped agent makes of a person's text."""

import jax
import numpy as np
import pytest

from hrl_lang import NotUnderstood
from hrl_lang.demos.recorder import Recorder


@pytest.mark.parametrize(
    "text",
    [
        *("uh, hang a left", "mvoe forwrd", "back up two feet", "left, no wait, right", "keep going", "grab it"),
        *("the red key, sorry, the blue one", "turn around and go forward", "could you put it on the orange pad?"),
        "move forward until you reach the shoes",
    ],
)
def test_the_low_level_hears_a_persons_own_words(shipped, text):
    assert shipped.understand(text) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("grab the key and jump down on the left", ["grab the key", "jump down on the left"]),
        ("drop it after turning left", ["turning left 90 degrees", "drop it"]),
        ("don't jump, turn left", ["turn left"]),
        ("stay still", []),
    ],
)
def test_a_compound_order_is_split_into_sentences_that_the_agent_was_trained_on(shipped, text, expected):
    assert shipped.understand(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "what not to do") for text in ("don't jump", "keep holding it", "go forward, no turning left")),
        ("don't, whatever happens, jump", "what not to do"),
        ("pick up the key, wait, then jump down", "taken back"),
        ("pick up the key, then actually jump down", "taken back"),
        ("grab the key and turn left, sorry, right", "taken back"),
        ("which colour is the sensor?", "question"),
        *((text, "not a command") for text in ("asdf", "unlock the door", "take it easy", "destroy the red key")),
        ("unlock the door, then jump", "'unlock the door' is not a command"),
    ],
)
def test_it_refuses_with_a_reason_and_goes_on_as_before(shipped, text, cause):
    policy = shipped.policy()
    policy.tell("turn left")
    with pytest.raises(NotUnderstood, match=cause) as caught:
        policy.tell(text)
    assert policy.sentence == "turn left" and len(caught.value.nearest) == 3
    with pytest.raises(NotUnderstood):
        shipped.follow(text, jax.random.key(0))


def test_a_gesture_gets_a_turn_and_what_follows_a_failure_is_given_up(shipped):
    seen, policy = Recorder(shipped.world, "KeyChoice", jax.random.key(0)).observation, shipped.policy()
    policy.tell("spin it, then grab the key, then jump down")
    for _ in range(100):  # Nothing that it does has any effect.
        policy(seen)
    assert policy.status == (["spin it"], "", [], ["grab the key", "jump down"])


def test_two_steps_are_done_in_turn_and_a_stopped_agent_keeps_its_key(shipped):
    episode = Recorder(shipped.world, "KeyChoice", jax.random.key(0))
    policy, statuses = shipped.policy(), []
    policy.tell("grab the key and jump down on the left")
    for _ in range(120):
        episode.step(policy(episode.observation))
        statuses += [policy.status] if policy.status not in statuses else []
    assert [(len(one.done), one.doing, len(one.remaining)) for one in statuses[:2]] == [
        (0, "grab the key", 1),
        (1, "jump down on the left", 0),
    ]
    policy.tell("stop")
    place = episode.state.scene.position
    for _ in range(8):
        episode.step(policy(episode.observation))
    scene = episode.state.scene
    assert scene.held >= 0 and scene.position[1] > 0 and scene.position[2] == 0 and np.allclose(scene.position, place)
