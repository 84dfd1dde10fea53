import functools
import random

import jax
import numpy as np
import pytest

from hrl_lang import envs, trees
from hrl_lang.worlds.keygate.players import (
    amounts,
    criteria,
    drills,
    named_amounts,
    patterns,
    phrasebook,
    situations,
    solver,
)
from hrl_lang.worlds.keygate.players.grammar import Intent
from hrl_lang.worlds.keygate.players.solver import Command
from hrl_lang.worlds.keygate.view import view_of

WORLD = envs.make("KeyChoiceHard", "objects")


@jax.jit
@functools.partial(jax.vmap, in_axes=(0, 0, None, None))
def solved(key, side, situation, intent):
    start = criteria.arrange(WORLD, WORLD.start(key), situation, side, key)
    target = situations.any_key(WORLD.start(key))
    command = Command.of(intent, jax.numpy.where(intent == Intent.PICK_UP, -1, start.scene.key_colour[target]))

    def step(state, taken):
        return WORLD.advance(state, solver.act(view_of(state.scene), command, taken)[0])[0], state.scene

    return jax.lax.scan(step, start, np.arange(65))[1], target


@pytest.mark.parametrize(
    ("label", "intent"),
    [
        ("grab", Intent.PICK_UP),
        ("jump_down", Intent.JUMP_DOWN),
        ("go_to_sensor", Intent.GO_TO_SENSOR),
        ("use_sensor", Intent.USE_SENSOR),
    ],
)
def test_the_solver_meets_each_criterion_and_waiting_does_not(label, intent):
    keys, sides = jax.random.split(jax.random.key(0), 64), np.arange(64) % 2

    def rate(intent):
        paths, targets = jax.device_get(
            solved(keys, sides, criteria.SITUATIONS.index(criteria.situation_of(label)), intent)
        )
        return np.mean(
            [criteria.is_followed(label, "", trees.index(paths, at), targets[at], sides[at]) for at in range(64)]
        )

    assert rate(int(intent)) > 0.95 and rate(int(Intent.WAIT)) == 0


@pytest.mark.slow
def test_a_drill_turns_by_the_amount_and_then_stands_still():
    (demos,) = drills.collect(256, seed=0)
    turned = []
    for episode, start in zip(demos.episodes, demos.starts, strict=False):
        for said, end in zip(episode.utterances, [*(one.step for one in episode.utterances[1:]), 0], strict=True):
            if (
                said.text.startswith("turn to the right ")
                and said.text.count(" ") == 5
                and "degrees" in said.text
                and end
            ):
                notches = demos.frames.meant_action[start + said.step : start + end, 2] - 2
                turned.append((7.5 * -notches.sum(), float(said.text.split()[4]), notches[-1]))
    assert turned and all(did == pytest.approx(told, abs=7) and last == 0 for did, told, last in turned)


@pytest.mark.parametrize(
    ("text", "metres"),
    [
        ("forward three feet", 0.9144),
        ("back 1.5m", 1.5),
        ("go two and a half metres", 2.5),
        ("half a foot ahead", 0.1524),
        ("ahead twenty-five cm", 0.25),
        ("two feet, no, a yard", 0.9144),
        ("take a picture and go on", None),
    ],
)
def test_distances_are_read(text, metres):
    found = named_amounts.distance(text)
    assert (found and found.named) == pytest.approx(metres)


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("right forty five degrees", 45),
        ("left 90°", 90),
        ("turn one eighty", 180),
        ("a hundred and twenty degrees left", 120),
        ("turn left a little", 25),
        ("turn left and take a picture", None),
        ("face nine o'clock", None),
    ],
)
def test_angles_are_read(text, degrees):
    found = named_amounts.angle(text)
    assert (found and np.degrees(found.named)) == pytest.approx(degrees)


def test_the_words_of_a_drawn_angle_name_its_steps():
    rng = random.Random(0)
    drawn = [(amount.steps, patterns.spell(amount.pattern, rng, {})) for amount in map(amounts.angle, [rng] * 500)]
    read = [(steps, named) for steps, text in drawn if (named := named_amounts.angle(text))]
    assert len(read) > 400 and all(named.least <= np.radians(15 * steps) <= named.most for steps, named in read)


def test_without_drills_rewordings_point_only_to_what_a_setter_says_in_a_game():
    def plain(drilled):
        return " ".join(sentence for sentence, _ in phrasebook.pairs(500, random.Random(0), drilled))

    assert all(word in plain(True) and word not in plain(False) for word in (" then ", "degrees", " cm", "blue sensor"))
