import pytest
from PIL import Image

import hrl_lang


def test_orders_are_followed_in_turn_and_shown_as_a_video(shipped, tmp_path):
    recording = hrl_lang.command(shipped, "turn left", "turn right", steps=[3, 6])
    yaws = [float(state.scene.yaw) for state in recording.states]
    assert recording.transcript == [(0, "turn left"), (3, "turn right")] and recording.steps == 9
    assert yaws[3] > yaws[0] > yaws[9]
    assert recording._repr_html_().startswith('<img alt="An episode" src="data:image/gif')
    recording.save(tmp_path / "new" / "orders.gif")
    with Image.open(tmp_path / "new" / "orders.gif") as gif:
        assert gif.n_frames == 10


def test_training_again_gives_the_finished_agent(debug_run):
    assert hrl_lang.train(debug_run, "debug").tokenizer.model == hrl_lang.load(debug_run).tokenizer.model


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda agent: hrl_lang.play("KeyChoice"), "must be an agent"),
        (lambda agent: hrl_lang.play(agent, "FourRooms"), "Unknown task"),
        (lambda agent: hrl_lang.command(agent), "one sentence or more"),
        (lambda agent: hrl_lang.command(agent, ["go", "stop"]), "must be a string"),
        (lambda agent: hrl_lang.command(agent, "go", steps=[1, 2]), "for all or for each"),
        (lambda agent: agent.follow("go", 0), "jax.random.key"),
        (lambda agent: hrl_lang.command(agent, "go", steps=1.5), "whole number"),
        (lambda agent: hrl_lang.evaluate(agent, 0), "at least 1"),
    ],
)
def test_mistakes_are_named(shipped, call, message):
    with pytest.raises(hrl_lang.InputError, match=message):
        call(shipped)
