"""A study as its participants meet it, in headless Chromium: shared computers, phones, proxies and bad networks."""

import dataclasses
import os
import shutil
import signal
import socket
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.web import lobby
from hrl_lang.web.episode import Episode
from hrl_lang.worlds.keygate import actions

pytestmark = pytest.mark.slow
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


@pytest.fixture(autouse=True)
def one_picture_a_turn(monkeypatch):
    picture = Episode.picture  # Drawing each step would take most of the time.
    monkeypatch.setattr(Episode, "picture", lambda self, progress: picture(self) if self.turn_is_over else None)


@pytest.fixture
def behind_nginx(serve, code_blocks, tmp_path, eventually):
    """A site, and the proxy in front of it, which is set up as the manual says."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = serve(url=f"https://127.0.0.1:{port}/study", strict=True, time_limit=4000)
    (location,) = (body for language, _, body in code_blocks("people.md") if language == "nginx")
    location = location.replace("8765", str(site.server.port))
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, location=location))
    certificate = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    )
    subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "These tests need nginx."
    with subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            eventually(lambda: (tmp_path / "nginx.pid").exists() or proxy.poll() is not None)
            yield site, proxy
        finally:
            proxy.kill()


def start(page, room=None, **players):
    for role, kind in players.items():
        page.check(f"[name={role}][value={kind}]")
    if room:
        page.fill("[name=room]", room)
    page.click("#lobby button")
    return page


def say(page, text):
    page.fill("#sentence", text)
    page.press("#sentence", "Enter")


def move(page):
    """Plays the episode's first turn."""
    expect(page.locator("#clock")).to_contain_text("waiting at step 0")
    page.click("#controls >> text=forward")
    expect(page.locator("#clock")).not_to_contain_text("step 0")
    expect(page.locator("#clock")).to_contain_text("waiting")


def finish(page):
    page.click("#finish")
    expect(page.locator("#fate")).to_have_text("Saved.")


def answer(page, button, choice):
    page.click(button)
    page.click(f"#answers >> text={choice}")


def expect_open_form(page):
    expect(page.locator("#consent")).to_be_visible()
    expect(page.locator("#agree")).not_to_be_checked()


def test_the_next_person_at_a_computer_is_not_recorded_as_the_last(serve, computer, hurry):
    site = serve()
    page = start(computer.visit(site.links["solo"], "ann"))
    move(page)
    finish(page)
    page.fill("#sentence", "ann's draft")
    answer(page, "#leave", "Leave and sign out")
    for _ in range(2):
        expect_open_form(page)
        assert page.input_value("#pseudonym") != "ann" and not page.input_value("#sentence")
        assert "ann" not in page.inner_text("body").split()
        page.reload()

    computer.consent(page, "Ann")
    expect(page.locator("#notice")).to_contain_text("That pseudonym is taken")
    computer.consent(page, "bob")
    move(start(page))
    finish(page)
    assert [episode.solver.name for episode in store.load(site.out).episodes] == ["ann", "bob"]

    assert main(["demos", "remove", str(site.out), "--person=bob", "--yes", f"--search={site.out}"]) == 0
    expect_open_form(page)
    expect(page.locator("#notice")).to_contain_text("withdrawn")
    expect(page.locator("#notice")).to_be_hidden()  # It is not there for the next person,
    page.reload()  # and does not come back.
    expect_open_form(page)
    assert "withdrawn" not in page.inner_text("body")
    assert page.input_value("#pseudonym") != "bob"
    assert [episode.solver.name for episode in store.load(site.out).episodes] == ["ann"]


def test_a_person_keeps_one_name_and_gets_new_levels_through_an_absence_and_a_restart(
    serve, computer, hurry, monkeypatch, eventually
):
    site = serve()
    page = computer.visit(site.links["solo"])
    expect_open_form(page)
    name = page.input_value("#pseudonym")
    computer.consent(page)
    move(start(page))
    finish(page)

    def come_back():
        page.goto(site.links["solo"])
        expect_open_form(page)
        expect(page.locator("#pseudonym")).to_have_value(name)
        expect(page.locator("[name=returning]:checked")).to_have_count(0)

    with monkeypatch.context() as patch:
        patch.setattr(lobby, "GRACE_SECONDS", 0)
        page.goto("about:blank")
        eventually(lambda: not site.lobby.games)
    come_back()
    computer.consent(page, f"{name}x", returning=True)
    expect(page.locator("#notice")).to_contain_text("Check the spelling")
    computer.consent(page, name, returning=True)
    expect(start(page).locator("#clock")).to_contain_text("step 0")

    port = site.server.port
    site.stop()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator("#game button:enabled")).to_have_count(0)
    site = serve(port=port)
    come_back()
    computer.consent(page, returning=True)
    move(start(page))
    finish(page)
    demos = store.load(site.out)
    assert [episode.solver.name for episode in demos.episodes] == [name, name]
    assert not np.array_equal(*demos.frames.avatar[demos.starts[:2]])

    site.stop()  # Signing out needs no server.
    expect(page.locator("#offline")).to_be_visible()
    answer(page, "#sign-out", "Sign out")
    expect(page.locator("#closed")).to_contain_text("signed out")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_partners_keep_their_places_in_the_queue_and_in_the_game(serve, computer, new_computer, hurry):
    site, other = serve(), new_computer()
    setter = start(computer.visit(site.links["setter"], "ann"), room="Blue")
    expect(setter.locator("#waiting")).to_contain_text("Your room is blue")
    stranger = site.visit("solver", "stranger").join()
    setter.reload()
    expect(setter.locator("#waiting")).to_contain_text("Your room is blue")
    setter.click("text=Cancel")
    expect(setter.locator("[name=room]")).to_have_value("blue")
    expect(start(setter).locator("#waiting")).to_be_visible()

    solver = other.visit(site.links["solver"])
    other.consent(solver, "ann", returning=True)
    expect(solver.locator("#notice")).to_contain_text("in use on another page")
    other.consent(solver, "bob")
    setter.goto("about:blank")
    expect(start(solver, room="blue").locator("#waiting")).to_be_visible()
    setter.goto(site.links["setter"])
    move(solver)
    assert stranger.until(screen="waiting") and len(site.lobby.games) == 1

    for button, refusal in (("#discard", "Keep playing"), ("#leave", "Stay")):
        answer(solver, button, refusal)
    clock = solver.inner_text("#clock")
    solver.close()
    expect(setter.locator("#away")).to_be_visible()
    solver = other.visit(site.links["solver"])
    expect_open_form(solver)
    other.consent(solver, returning=True)
    expect(solver.locator("#clock")).to_have_text(clock)
    finish(solver)
    assert [person.name for person in store.load(site.out).episodes[0].people] == ["ann", "bob"]

    solver.goto("about:blank")
    expect(setter.locator("#result")).to_contain_text("Your partner has gone")
    solver.goto(site.links["solver"])
    for page in (setter, solver):
        page.click("#next")
    move(solver)
    answer(solver, "#discard", "Discard it")
    expect(setter.locator("#ending")).to_have_text("Episode discarded")
    answer(solver, "#leave", "Choose another game")
    expect(setter.locator("#lobby-news")).to_have_text("Your partner has left.")


def test_a_study_works_behind_https_with_a_prefix_and_pauses_when_the_network_is_cut(
    behind_nginx, new_computer, tmp_path, eventually
):
    site, proxy = behind_nginx
    computer = new_computer(ignore_https_errors=True)
    setter, solver = (start(computer.visit(site.links[seat], seat)) for seat in ("setter", "solver"))
    assert solver.url.startswith("https://") and "/study/solver#" in solver.url
    say(setter, "spin")
    expect(solver.locator("#order")).to_have_text("spin")
    (game,) = site.lobby.games
    record, lines = game.episode.record, [visitor.line for visitor in game.visitors]
    solver.keyboard.down("ArrowLeft")
    eventually(lambda: record.steps > 0)

    os.kill(proxy.pid, signal.SIGSTOP)  # Every socket stays open, and nothing passes.
    eventually(lambda: not game.moving and not game.keyboard.held)
    assert [visitor.line for visitor in game.visitors] == lines
    paused = record.steps
    say(setter, "into the void")
    expect(solver.locator("#offline")).to_be_visible()
    expect(solver.locator("#finish")).to_be_disabled()
    expect(setter.locator("#sentence")).to_have_value("into the void")
    solver.keyboard.up("ArrowLeft")
    assert record.steps == paused
    os.kill(proxy.pid, signal.SIGCONT)

    expect(solver.locator("#offline")).to_be_hidden()
    expect(solver.locator("#away")).to_be_hidden()
    solver.keyboard.down("ArrowRight")
    expect(setter.locator("#sentence")).to_have_value("")  # It did arrive, and must not be sent again.
    eventually(lambda: record.steps > paused + 16)
    solver.keyboard.up("ArrowRight")
    finish(solver)
    turns = store.load(site.out).frames.action[:, 2] - actions.IDLE[2]
    assert store.load(site.out).setter_sentences == ["spin", "into the void"]
    assert turns[0] > 0 and (turns[paused:] <= 0).all() and (turns[paused:] < 0).any()
    log = (tmp_path / "access.log").read_text()
    assert "/study/static/main.js" in log and " 404 " not in log and solver.url.split("#")[1] not in log


def test_a_failed_save_is_announced_and_blocks_the_next_episode(serve, visit, full, hurry):
    site = serve()
    page = start(visit(site.links["solo"], "ann"))
    move(page)
    full.append(site.out)
    page.click("#finish")
    page.click("#next")
    expect(page.locator("#fate")).to_contain_text("Not saved yet")
    expect(page.locator("#delay")).to_contain_text("waits until the server can record")
    full.clear()
    expect(page.locator("#clock")).to_contain_text("step 0")
    assert len(store.load(site.out).episodes) == 1


def test_commanding_the_agent(serve, visit, eventually):
    site = serve(out=None, tasks=("KeyGateChoiceHard",))
    page = visit(site.links["setter"])
    expect(page.locator("#rules")).to_contain_text("The keys are the coloured balls, cubes and cylinders")
    start(page, setter="agent", solver="agent").click("#menu >> text=look up")
    expect(page.locator("#said .overrules bdi")).to_have_text("look up")
    expect(page.locator("#pairing")).to_contain_text("Setter: you, overruling the agent")
    say(page, too_long := "zq " * 40)
    expect(page.locator("#notice")).to_contain_text("is not a command")
    expect(page.locator("#sentence")).to_have_value(too_long)

    page.click("#finish")
    page.click("#next")
    expect(page.locator("#pairing")).to_contain_text("Setter: the agent")
    expect(page.locator("#hint")).to_contain_text("waits while there is text in the box")
    expect(page.locator("#clock")).to_contain_text("waiting at step 0")
    page.fill("#sentence", "")
    expect(page.locator("#clock")).not_to_contain_text("step 0")

    page.click("#run")
    expect(page.locator("#run")).to_have_text("Keep going")
    expect(page.locator("#clock")).to_contain_text("waiting")
    clock, (game,) = page.inner_text("#clock"), site.lobby.games
    page.close()  # Where nothing is recorded there is no form, and a new tab goes straight back.
    eventually(lambda: not game.visitors[0].is_present)
    expect(visit(site.links["setter"]).locator("#clock")).to_have_text(clock)


def test_an_agents_own_sentences_are_offered_and_its_refusal_is_shown(serve, visit, shipped, hurry):
    sentences = ("turn left", "<b>stop</b>")
    agent = dataclasses.replace(shipped, sentences=sentences)
    page = start(visit(serve(agent=agent, out=None).links["setter"]), solver="agent")
    expect(page.locator("#sentences button")).to_have_text(sentences)
    expect(page.locator("#menu")).to_be_hidden()
    say(page, "dance")
    expect(page.locator("#notice")).to_contain_text("'dance' is not followed")
    page.click("#sentences >> text=turn left")
    expect(page.locator("#order")).to_have_text("turn left")
    expect(page.locator("#sentence")).to_have_value("dance")


def test_a_lost_level_is_announced_and_ends_a_machines_orders(serve, visit, hurry):
    site = serve(out=None)
    page = start(visit(site.links["solver"]), setter="scripted")
    expect(page.locator("#clock")).to_contain_text("step 0")
    page.keyboard.down("w")
    expect(page.locator("#result")).to_contain_text("This level is lost")
    expect(page.locator("#cause")).to_contain_text("no key down here")
    (game,) = site.lobby.games
    assert game.episode.record.steps <= 48

    page = start(visit(site.links["solo"]))
    page.click("#controls >> text=wait")
    expect(page.locator("#lost")).to_be_hidden()
    page.keyboard.down("w")
    expect(page.locator("#lost")).to_contain_text("This level is lost")
    page.keyboard.up("w")
    expect(page.locator("#result")).to_be_hidden()


def test_signing_out_leaves_nothing_in_any_tab_and_its_question_waits_for_an_answer(serve, computer, new_computer):
    site = serve()
    computer.visit(site.links["solo"], "earlier").close()
    page = start(computer.visit(site.links["setter"], "ann"), room="secret")
    partner = start(new_computer().visit(site.links["solver"], "bob"), room="secret")
    other_tab = computer.visit(site.links["setter"])
    expect(other_tab.locator("#pseudonym")).to_have_value("ann")

    page.click("#sign-out")
    answer(partner, "#leave", "Choose another game")
    expect(page.locator("#lobby-news")).to_have_text("Your partner has left.")
    page.click("#answers >> text=Sign out")
    for tab in page, other_tab:
        expect_open_form(tab)
        expect(tab.locator("[name=returning][value=no]")).to_be_checked()
        assert not {"ann", "earlier", "secret"} & {*tab.text_content("body").split(), tab.input_value("#pseudonym")}
    assert page.evaluate("localStorage.length") == 0 and not page.input_value("[name=room]")

    partner.click("#sign-out")
    site.stop()
    expect(partner.locator("#offline")).to_be_visible()
    expect(partner.locator("#question")).to_be_visible()
