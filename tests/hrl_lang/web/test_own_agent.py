"""A user's world and agent in the browser: recording, commanding, overruling and taking over."""

import asyncio
import logging
import socket
import struct
import threading

import pytest
from playwright.sync_api import expect

import hrl_lang
from hrl_lang.demos import store
from hrl_lang.envs import worlds
from hrl_lang.examples import tea
from hrl_lang.goals import play
from hrl_lang.reports import page as report
from hrl_lang.training.folder import read_evaluation
from hrl_lang.web.game import Game

pytestmark = [pytest.mark.slow, pytest.mark.optimised]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tea")
    hrl_lang.save_demos(folder / "demos", map(tea.demonstrate, range(10)), played_by="scripted")
    hrl_lang.train(folder / "run", env=tea.Tea(), demos=folder / "demos")
    return folder / "run"


@pytest.fixture(scope="module")
def agent(run):
    return hrl_lang.load(run, tea.Tea())


@pytest.fixture
def clock(monkeypatch):
    """The world takes a step only when the test allows one."""
    allowed = threading.Semaphore(0)

    async def wait(_):
        while not allowed.acquire(blocking=False):
            await asyncio.sleep(0.005)

    monkeypatch.setattr("hrl_lang.web.game._PICTURES_PER_STEP", 1)
    monkeypatch.setattr(Game, "_await_picture_time", wait)
    yield allowed.release
    allowed.release(10**6)


@pytest.fixture
def watching(serve, visit, agent, clock):
    """A page that has seen the agent's first step."""
    site = serve(agent=agent, tasks=(), name="tea")
    page = visit(site.links["setter"], "ann")
    page.click("#lobby button")  # With a run, the lobby offers its agent in both roles.
    expect(page.locator("#pairing")).to_have_text("Setter: the agent · Solver: the agent")
    clock(1)
    expect(page.locator("#clock")).to_contain_text("step 1 ")
    return site, page, next(iter(site.lobby.games))


def test_an_order_is_heard_at_once_ends_on_its_own_goal_and_is_stored(watching, clock, eventually):
    site, page, game = watching
    own = page.inner_text("#order")
    expect(page.locator("#sentences [aria-current]")).to_have_text(own)
    other = next(one for one in ("get cup", "get leaves") if one != own)
    page.click(f"#sentences >> text={other}")
    expect(page.locator("#pairing")).to_contain_text("overruling")
    assert page.evaluate("document.activeElement.id") == "view"  # So Enter does not click it again.
    clock(10**4)
    expect(page.locator("#understood")).to_have_text(f"Done: “{other}”.")
    expect(page.locator("#clock")).to_contain_text("waiting")
    expect(page.locator("#sentences .done", has_text=other)).to_be_visible()
    ended = game.episode.record.steps

    page.click("#hand-back")
    expect(page.locator("#fate")).to_have_text("Saved.")
    expect(page.locator("#tally")).to_have_text("It succeeded. Successes so far: 1 of 1.")
    rows = page.locator("#said b").all_inner_texts()
    assert rows[:4] == ["Agent", "You", "You", "Agent"] and page.inner_text("#said .change i") == "handed back"
    demos = store.load(site.out)
    said = demos.episodes[0].utterances
    assert [(one.step, one.overrules) for one in said[:3]] == [(0, False), (1, True), (ended, False)]
    has = play.observed(demos, tea.Tea())[other.removeprefix("get ")]
    assert has[ended] and not has[ended - 1]


def test_the_world_waits_for_typing_and_an_order_that_never_ran_is_not_stored(watching, clock, eventually):
    site, page, game = watching
    page.fill("#sentence", "make the tea")
    eventually(lambda: game._typing)
    clock(1)
    expect(page.locator("#clock")).to_contain_text("waiting at step 1 ")
    page.press("#sentence", "Enter")
    expect(page.locator("#understood")).to_contain_text("then get tea.")
    page.click("#hand-back")
    expect(page.locator("#hand-back")).to_be_hidden()
    assert page.evaluate("document.activeElement.id") == "view"
    clock(10**4)
    expect(page.locator("#fate")).to_contain_text("It was not recorded")
    assert not list(site.out.glob("*.npz"))


def test_a_person_takes_the_keys_hands_back_and_keeps_the_episode(watching, clock, eventually):
    site, page, _ = watching
    page.keyboard.down("ArrowLeft")
    expect(page.locator("#hint")).to_contain_text("You are moving the body")
    clock(4)  # The first finds that the agent's turn has ended.
    expect(page.locator("#clock")).to_contain_text("step 4 ")
    page.keyboard.up("ArrowLeft")
    page.click("#hand-back")
    expect(page.locator("#hand-back")).to_be_hidden()
    clock(10**4)
    expect(page.locator("#fate")).to_have_text("Saved.")
    demos = store.load(site.out)
    (episode,) = demos.episodes
    assert (episode.driven, episode.overruler.name, episode.success) == ((1, 2, 3), "ann", True)
    assert demos.frames.action[1:4].tolist() == [[0, -1]] * 3


def test_recording_shows_the_mission_repeats_a_held_key_and_counts_successes(serve, visit):
    site = serve(agent=None, world=worlds.open_world({}, "gymnasium:MiniGrid-Fetch-5x5-N2-v0"), tasks=())
    page = visit(site.links["solo"], "ann")
    expect(page.locator("#lobby-title")).to_contain_text("may say")
    page.click("#lobby button")
    expect(page.locator("#words")).to_contain_text(" a ")
    for step in 1, 2, 3:
        page.keyboard.down("ArrowLeft")  # As a keyboard repeats it.
        expect(page.locator("#clock")).to_contain_text(f"step {step} ")
        page.wait_for_timeout(150)
    page.keyboard.up("ArrowLeft")
    page.click("#finish")
    expect(page.locator("#tally")).to_have_text("It did not succeed. Successes so far: 0 of 1.")
    expect(page.locator("#fate")).to_have_text("Saved.")
    page.locator("#view").press("Enter")
    expect(page.locator("#clock")).to_contain_text("step 0 ")


def test_tea_has_a_legend_and_plain_keys_which_move_it_from_the_start(serve, visit, hurry):
    page = visit(serve(agent=None, world=worlds.open_world({}, tea.Tea()), tasks=(), out=None).links["solo"])
    page.click("#lobby button")
    expect(page.locator("#game")).to_be_visible()
    expect(page.locator("#briefing")).to_contain_text("the cup (white)")
    expect(page.locator("#controls button").first).to_have_text("↑up")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#clock")).not_to_contain_text("step 0 ")


def test_the_report_fits_a_phone(run, new_computer):
    sentences = run / "sentences.txt"
    original = sentences.read_text()
    sentences.write_text(original.replace("get cup", "walk over to the white cup and pick it up carefully"))
    report.write(run, hrl_lang.load(run, tea.Tea()), read_evaluation(run))
    sentences.write_text(original)
    page = new_computer(viewport={"width": 390, "height": 800}).visit((run / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("[alt='The plan as a graph']").bounding_box()["width"] <= 390
    lines = "cell => { const all = new Range(); all.selectNode(cell.firstChild); return all.getClientRects().length }"
    assert {cell.evaluate(lines) for cell in page.locator(".plan td:nth-child(n+4)").all()} == {1}


def test_a_dropped_connection_logs_no_traceback(serve, agent, caplog, eventually):
    site = serve(agent=agent, tasks=(), out=None)
    host = f"127.0.0.1:{site.server.port}"
    request = (
        f"GET /solo/socket HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\nConnection: Upgrade\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    for is_reset in [False, True] * 10:
        with socket.create_connection(("127.0.0.1", site.server.port)) as line:
            line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_reset, 0))
            line.sendall(request.encode())
    site.visit("solo")
    site.stop()
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
