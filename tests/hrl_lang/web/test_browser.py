"""The pages in headless Chromium. The players are scripts, which press real keys and click real buttons."""

import asyncio
import json
import threading

import gymnasium
import numpy as np
import pytest
from playwright.sync_api import expect

import hrl_lang
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.envs import worlds
from hrl_lang.web.episode import Episode
from hrl_lang.web.game import Game
from hrl_lang.worlds.keygate import actions
from hrl_lang.worlds.keygate.players import menu
from hrl_lang.worlds.keygate.players.scripts import LivePair

pytestmark = pytest.mark.slow

# For each dimension, the key for each notch.
KEYS = {
    "forward": {1: "w", -1: "s"},
    "strafe": {1: "a", -1: "d"},
    "turn": {2: "ArrowLeft", 1: "z", -1: "x", -2: "ArrowRight"},
    "look": {1: "ArrowUp", -1: "ArrowDown"},
    "grab": {1: "e", -1: "q"},
    "reach": {1: "t", -1: "g"},
    "lift": {1: "r", -1: "f"},
    "roll": {1: "u", -1: "j"},
    "pitch": {1: "i", -1: "k"},
    "yaw": {1: "o", -1: "l"},
}
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>go</b>"


@pytest.fixture
def act(hurry, eventually, monkeypatch):
    """Plays one turn. The world stands until the keys are up, so a tap is one step on a machine of any speed."""
    released = threading.Event()
    monkeypatch.setattr(Game, "_await_picture_time", lambda _: asyncio.to_thread(released.wait, 60))

    def act(site, gesture):
        (game,) = site.lobby.games
        released.clear()
        gesture()
        eventually(lambda: game.moving and not game.keyboard.held)
        released.set()
        eventually(lambda: not game.moving)

    return act


def say(page, text):
    page.click("#sentence")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_two_pages_eat_the_apple_and_the_recording_trains(serve, visit, act, no_report, tmp_path, monkeypatch):
    picture = Episode.picture  # One a turn is enough, and drawing each step would take most of the time.
    monkeypatch.setattr(Episode, "picture", lambda self, progress: picture(self) if self.turn_is_over else None)
    site = serve(time_limit=4000, consent=MARKUP)
    setter, solver = (visit(site.links[seat], f"test-{seat}") for seat in ("setter", "solver"))
    for page in (setter, solver):
        page.click("text=Start >> visible=true")
    expect(solver.locator("#clock")).to_contain_text("step 0")
    (game,) = site.lobby.games
    record, scripts, heard = game.episode.record, LivePair(), None

    def obey():
        action = scripts.act(record.state)
        notches = zip(KEYS.values(), action - actions.IDLE, strict=True)
        solver.keyboard.press("+".join(keys[notch] for keys, notch in notches if notch) or "c")

    while not record.outcome.last:
        if (order := scripts.speak(record.state)) != heard:
            say(setter, order)
            expect(solver.locator("#order")).to_have_text(order)
            heard = order
        scripts.hear(record.state, order)
        act(site, obey)
    for page in (setter, solver):
        expect(page.locator("#result")).to_contain_text("Apple eaten")
        expect(page.locator("#fate")).to_have_text("Saved.")
        assert page.evaluate("new Set(view.getContext('2d').getImageData(0, 0, 480, 360).data).size") > 50
    for page in (setter, solver):
        page.click("#next")

    expect(setter.locator("#result")).to_be_hidden()
    say(setter, MARKUP)
    expect(solver.locator("#order")).to_have_text(MARKUP)
    act(site, lambda: solver.keyboard.press("w"))
    solver.reload()
    expect(solver.locator("#said bdi")).to_have_text(MARKUP)
    expect(solver.locator("#consent-text")).to_have_text(MARKUP)
    expect(solver.locator("main img")).to_have_count(0)
    solver.click("#finish")
    expect(setter.locator("#result")).to_be_visible()  # Until then, the hidden text is the first episode's.
    expect(setter.locator("#fate")).to_have_text("Saved.")

    assert [episode.success for episode in store.load(site.out).episodes] == [True, False]
    cloning = ["--preset=debug", "--config.high.w_rl=0", f"--demos={site.out}"]
    assert main(["train", f"--out={tmp_path / 'run'}", *cloning]) == 0
    trained_on = json.loads((tmp_path / "run" / "run.json").read_text())["demos"]
    assert (trained_on["episodes"], trained_on["players"]) == (2, ["person"])


@pytest.mark.parametrize("device", ["keyboard", "buttons"])
def test_every_bin_of_every_dimension_can_be_reached(device, serve, visit, act):
    site = serve(time_limit=4000)
    page = visit(site.links["solo"], "test-solo")
    page.click("text=Start >> visible=true")
    say(page, "everything")
    expect(page.locator("#order")).to_have_text("everything")
    caps = {"ArrowLeft": "←", "ArrowRight": "→", "ArrowUp": "↑", "ArrowDown": "↓"}
    wanted = [(dimension, notch, key) for dimension, keys in enumerate(KEYS.values()) for notch, key in keys.items()]
    for *_, key in wanted:
        button = page.locator(f"#controls kbd:text-is('{caps.get(key, key.upper())}')")
        act(site, button.click if device == "buttons" else lambda key=key: page.keyboard.press(key))
    page.click("#finish")
    expect(page.locator("#fate")).to_have_text("Saved.")
    notches = store.load(site.out).frames.action - actions.IDLE[None]
    made = [(dimension, notches[step, dimension]) for step, dimension in np.argwhere(notches)]
    assert made == [(dimension, notch) for dimension, notch, _ in wanted]


def test_dragging_looks_around(serve, visit, eventually):
    site = serve(out=None)
    page = visit(site.links["solo"])
    expect(page.locator("#recording")).to_have_text("Not recorded")
    page.click("text=Start >> visible=true")
    expect(page.locator("#clock")).to_contain_text("step 0")
    (game,) = site.lobby.games
    record, start = game.episode.record, game.episode.record.state.scene
    page.drag_and_drop("#view", "#view", source_position={"x": 300, "y": 300}, target_position={"x": 200, "y": 250})
    eventually(lambda: record.state.scene.yaw > start.yaw + 0.3 and record.state.scene.pitch > start.pitch + 0.1)


def test_the_menu_overrules_and_a_dropped_connection_comes_back(serve, visit):
    site = serve(out=None, tasks=("KeyGateChoiceHard",))
    page = visit(site.links["setter"])
    page.check("[name=setter][value=agent]")
    page.check("[name=solver][value=scripted]")
    page.click("text=Start >> visible=true")
    expect(page.locator("#menu button")).to_have_count(len({entry.button for entry in menu.COMMANDS}))
    page.select_option("#variant", label="blue key")
    page.click("text=look at the key")
    expect(page.locator("#said .overrules bdi")).to_have_text("look at the blue key")

    (game,) = site.lobby.games
    with page.expect_websocket():
        site.network.loop.call_soon_threadsafe(game.visitors[0].line.hang_up, 1011, "")
    expect(page.locator("#offline")).to_be_hidden()
    page.click("#hand-back")
    expect(page.locator("#hand-back")).to_be_hidden()


def test_minigrid_goes_from_the_keyboard_to_training_video_browser_and_policy(serve, visit, tmp_path):
    name = "MiniGrid-Empty-5x5-v0"
    env, run = f"gymnasium:{name}", tmp_path / "run"
    site = serve(agent=None, world=worlds.open_world({}, env), tasks=())
    page = visit(site.links["solo"], "test-solo")
    page.click("text=Start >> visible=true")
    for _ in range(2):
        expect(page.locator("#clock")).to_contain_text("step 0 of 100")
        for key in ("ArrowUp", "ArrowUp", "ArrowRight", "ArrowUp", "ArrowUp"):
            page.keyboard.press(key)
        expect(page.locator("#result")).to_contain_text("Solved")
        expect(page.locator("#fate")).to_have_text("Saved.")
        page.click("#next")

    settings = [
        "--preset=debug",
        "--config.flat.w_rl=0",
        "--config.flat.updates=300",
        "--config.flat.learning_rate=0.02",
    ]
    assert main(["train", f"--out={run}", f"--env={env}", f"--demos={site.out}", *settings]) == 0
    assert main(["watch", f"--run={run}", f"--env={env}", f"--out={tmp_path / 'a.gif'}"]) == 0
    assert (tmp_path / "a.gif").exists()
    agent = hrl_lang.load(run, env)
    page = visit(serve(agent=agent, tasks=(), out=None).links["setter"])
    page.check("[name=setter][value=agent]")
    page.click("text=Start >> visible=true")
    expect(page.locator("#result")).to_contain_text("Solved")

    game, policy, over = gymnasium.make(name), agent.policy(), False
    observation, _ = game.reset(seed=0)
    while not over:
        observation, reward, *ends, _ = game.step(policy(observation))
        over = any(ends)
    assert reward > 0.9


def test_a_wrong_link_says_so(serve, visit):
    expect(visit(serve().links["setter"][:-1]).locator("#closed")).to_contain_text("This link is not valid")
