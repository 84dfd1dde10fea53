import io
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from hrl_lang.demos import curation, roster, store
from hrl_lang.demos.demonstrations import Player
from hrl_lang.envs import worlds
from hrl_lang.web import lobby
from hrl_lang.web.episode import Episode
from hrl_lang.web.keyboard import Keyboard
from hrl_lang.worlds.keygate import actions, interface, layout
from hrl_lang.worlds.keygate.players import menu
from hrl_lang.worlds.keygate.players.scripts import LivePair

pytestmark = pytest.mark.usefixtures("hurry")
TURN_LEFT = [entry.sentence for entry in menu.COMMANDS].index("turn left")


def finish(page, site):
    page.send("finish")
    page.until(fate="saved")
    assert curation.validate(site.out)[1] == []
    return store.load(site.out)


def play_a_turn(page):
    page.tap()
    page.until(step=8, moving=False)


def test_keys_delayed_by_a_network_failure_are_dropped(serve, eventually):
    site = serve(strict=True)
    solver = site.visit("solver").join(setter="scripted")
    solver.until(screen="game")
    (game,) = site.lobby.games
    eventually(lambda: not game.visitors[0].is_present)  # A script that is not read answers no beat.
    solver.tap("ArrowLeft")
    solver.until("catch_up")
    solver.send("catch_up")
    solver.tap("ArrowRight")
    solver.until(step=8, moving=False)
    turns = finish(solver, site).frames.action[:, 2] - actions.IDLE[2]
    assert turns[0] < 0 and (turns <= 0).all()


def test_two_people_are_recorded_with_their_words_moves_and_consent(serve):
    site = serve(consent="I agree.")
    setter, solver = site.pair()
    setter.send("say", text=" Go ON ")
    solver.until(order=" Go ON ")
    play_a_turn(solver)
    solver.send("say", text="here?")
    assert setter.until(said=[["setter", False, " Go ON "], ["solver", False, "here?"]])["order"] == " Go ON "
    assert Image.open(io.BytesIO(setter.last["picture"])).size == (480, 360)

    demos = finish(setter, site)
    (episode,) = demos.episodes
    assert [(u.step, u.role, u.text) for u in episode.utterances] == [(0, "setter", " Go ON "), (8, "solver", "here?")]
    assert [(p.name, p.consent) for p in episode.people] == [("test-setter", "I agree."), ("test-solver", "I agree.")]
    forward = demos.frames.action[:, 0] - 1
    strides = np.linalg.norm(np.diff(demos.frames.avatar[:, :2], axis=0), axis=1)
    assert forward[0] == 1
    np.testing.assert_allclose(strides, actions.STRIDE * forward[:-1], atol=1e-5)

    setter.send("next")
    assert setter.until(ready=True)["ending"] == "finished"
    solver.send("next")
    setter.until(step=0, ending=None, said=[])


@pytest.mark.parametrize("solver", ["agent", "scripted"])
@pytest.mark.parametrize("setter", ["agent", "scripted"])
def test_machines_reach_the_apple_in_every_pairing_and_are_not_recorded_alone(setter, solver, serve, monkeypatch):
    monkeypatch.setattr(Episode, "picture", lambda *_: None)
    site = serve(time_limit=320)
    page = site.visit("setter").join(setter, solver)
    for _ in range(2):  # An agent fails now and then.
        if page.until(fate="empty")["ending"] == "won":
            break
        page.send("next")
        page.until(ending=None)
    else:
        pytest.fail("No apple in two levels.")
    assert not list(site.out.glob("*.npz"))


@pytest.mark.parametrize(
    ("solver", "order"), [("agent", ("say", {"text": "turn left"})), ("scripted", ("choose", {"entry": TURN_LEFT}))]
)
def test_a_person_commands_a_machine_one_turn_at_a_time(solver, order, serve):
    site = serve()
    page = site.visit("setter").join("person", solver, goal="errands")
    page.until(screen="game")
    page.send(order[0], **order[1])
    page.until(step=8, moving=False)
    demos = finish(page, site)
    (episode,) = demos.episodes
    assert (episode.steps, episode.goal, episode.solver.kind) == (8, "errands", solver)
    assert episode.utterances[0].text == "turn left"
    assert demos.frames.avatar[-1, 3] - demos.frames.avatar[0, 3] > math.radians(20)


@pytest.mark.parametrize("setter", ["agent", "scripted"])
def test_a_machine_commands_a_person(setter, serve):
    site = serve()
    page = site.visit("solver").join(setter, "person")
    order = page.until(screen="game")["order"]
    play_a_turn(page)
    (episode,) = finish(page, site).episodes
    assert order and episode.utterances[0].text == order
    assert (episode.setter.kind, episode.solver.name) == (setter, "test-solver")


def test_a_person_overrules_the_high_level_and_hands_back(serve):
    site = serve(tasks=("KeyGateChoiceHard",))
    page = site.visit("setter").join("agent", "agent")
    page.until(screen="game")
    page.send("say", text="Look UP")
    taken = page.until(order="Look UP", moving=False)["step"] - 8
    page.send("turn")
    assert page.until(step=taken + 16, moving=False)["order"] == "Look UP"
    page.send("hand_back")
    page.until(overruling=False, moving=True)
    page.until(step=taken + 17)

    (episode,) = finish(page, site).episodes
    (number,) = [number for number, said in enumerate(episode.utterances) if said.overrules]
    assert [(said.step, said.role) for said in episode.utterances[number : number + 2]] == [
        (taken, "setter"),
        (taken + 16, "setter"),
    ]
    assert (episode.setter, episode.overruler.name) == (Player("agent", "shipped"), "test-setter")


def test_one_person_records_alone_until_the_steps_run_out(serve, monkeypatch):
    monkeypatch.setattr(Episode, "picture", lambda *_: None)  # Drawing 320 would take most of the time.
    site = serve(time_limit=320)
    page = site.visit("solo").join()
    page.until(screen="game")
    page.send("say", text="look up")
    page.send("keys", held=["ArrowUp"])
    assert page.until(fate="saved")["ending"] == "time"
    (episode,) = store.load(site.out).episodes
    assert episode.setter == episode.solver and (episode.steps, episode.success) == (320, False)


def test_pairs_meet_by_room_and_play_apart(serve):
    site = serve(games=2)
    setters = {room: site.visit("setter", f"setter-{room}").join(room=room) for room in "ab"}
    for room in "ba":
        solver = site.visit("solver", f"solver-{room}").join(room=room.upper())
        solver.until(screen="game")
        setters[room].send("say", text=room)
        play_a_turn(solver)
    assert "taken" in site.visit("solo").join().until("notice")["text"]
    finish(setters["a"], site)
    recorded = [
        (e.setter.name, e.solver.name, *(u.text for u in e.utterances)) for e in finish(setters["b"], site).episodes
    ]
    assert recorded == [("setter-a", "solver-a", "a"), ("setter-b", "solver-b", "b")]


def test_a_page_that_comes_back_finds_its_game(serve):
    site = serve()
    setter, solver = site.pair()
    play_a_turn(solver)
    solver.close()
    setter.until(partner_away=True)
    again = site.open("solver", key=solver.last["welcome"]["key"])
    assert again.until(screen="game")["step"] == 8 and again.last["picture"]
    setter.until(partner_away=False)

    site.open("solver", key=solver.last["welcome"]["key"]).until(screen="game")
    again.until("closed", code=lobby.REPLACED)
    site.open("setter", key=solver.last["welcome"]["key"]).until(screen="consent")


def test_a_page_that_stays_away_frees_its_partner_and_its_game(serve, monkeypatch, eventually):
    monkeypatch.setattr(lobby, "GRACE_SECONDS", 0)
    site = serve()
    setter, solver = site.pair()
    solver.close()
    setter.until(screen="lobby")
    eventually(lambda: not site.lobby.games)


@pytest.mark.parametrize("farewell", [[], ["leave"]])
def test_a_tab_closed_at_once_loses_no_finished_episode_and_a_restart_goes_on(farewell, serve):
    for count in (1, 2):
        site = serve()
        page = site.visit("solo", returning=count > 1).join()
        page.until(screen="game")
        play_a_turn(page)
        for kind in ["finish", *farewell]:
            page.send(kind)
        page.close()
        site.stop()
        assert len(store.load(site.out).episodes) == count


@pytest.mark.parametrize(("changes", "ending"), [({"out": None}, "finish"), ({}, "discard")])
def test_nothing_is_kept_without_a_folder_or_against_a_persons_will(changes, ending, serve, tmp_path):
    site = serve(**changes)
    page = site.visit("solo").join()
    page.until(screen="game")
    play_a_turn(page)
    page.send(ending)
    page.until(fate="unrecorded")
    site.stop()
    assert not list(tmp_path.rglob("*.npz"))


def test_a_tap_counts_once_and_mouse_movement_is_spread_over_steps_in_bins():
    keyboard = Keyboard(interface.CONTROLS, 10)
    keyboard.hold(["KeyW"])
    keyboard.hold([])
    keyboard.aim(math.radians(22), math.radians(-6))
    taken = []
    while keyboard.busy:
        taken.append((keyboard.take() - actions.IDLE)[:4].tolist())
    assert taken == [[1, 0, 2, -1], [0, 0, 1, 0]]


def test_in_a_turn_based_world_each_key_is_one_step_and_no_agent_is_needed(serve):
    site = serve(agent=None, world=worlds.open_world({}, "gymnasium:MiniGrid-Empty-5x5-v0"), tasks=())
    assert "no such player" in site.visit("setter").join("person", "agent").until("notice")["text"]
    page = site.visit("solo").join()
    page.until(screen="game")
    for step, code in enumerate(["ArrowUp", "ArrowUp", "ArrowRight", "ArrowUp"], 1):
        page.tap(code)
        page.until(step=step)
    page.send("say", text="nearly there")
    page.tap("ArrowUp")
    assert page.until(fate="saved")["ending"] == "won" and page.last["picture"]
    demos = store.load(site.out)
    assert demos.frames.action[:-1, 0].tolist() == [2, 2, 1, 2, 2]
    assert (demos.episodes[0].success, demos.episodes[0].transcript) == (True, [(4, "nearly there")])


def test_a_world_that_cannot_draw_is_described(serve):
    page = serve(agent=None, world=worlds.open_world({}, "FourRooms"), tasks=()).visit("solo").join()
    assert page.until(screen="game")["description"].startswith("observation: [") and "picture" not in page.last


def test_keys_count_for_nothing_while_the_partner_is_away_and_a_sentence_is_taken_once(serve):
    site = serve()
    setter, solver = site.pair()
    setter.send("say", text="go", number=7)
    solver.until(order="go")
    setter.close()
    solver.until(partner_away=True)
    solver.tap("ArrowLeft")
    solver.send("say", text="hello?")
    solver.until(said=[["setter", False, "go"], ["solver", False, "hello?"]])
    setter = site.open("setter", key=setter.last["welcome"]["key"])
    setter.until("taken", numbers=[7])
    setter.send("say", text="go", number=7)
    setter.until("taken", numbers=[7])
    play_a_turn(solver)
    demos = finish(solver, site)
    assert demos.setter_sentences == ["go"] and (demos.frames.action[:, 2] == actions.IDLE[2]).all()


def test_the_script_does_not_give_a_level_up_because_a_person_turns_round(shipped):
    state = shipped.world.make("KeyChoice").start(jax.random.key(0))
    below = state.scene.replace(position=state.scene.position.at[2].set(0))
    pair = LivePair()
    pair.hear(state.replace(scene=below), "pick up the key")
    assert pair.speak(state.replace(scene=below.replace(yaw=below.yaw + 5 * math.pi))).startswith("pick up")


def test_people_see_the_apples_leaf_and_agents_do_not(shipped):
    env = shipped.world.make("KeyChoice")
    state = env.start(jax.random.key(0))
    x, y, _ = layout.APPLES[int(state.scene.apple_present.argmax())]
    scene = state.scene.replace(position=jnp.array([x - 2.5, y, 0]), yaw=0.0, gate_opening=jnp.ones(2))
    near = state.replace(scene=scene)
    live, plain = env.render_live(near, near, 1.0), interface.first_person(scene, *interface.LIVE_SIZE)
    added = np.asarray(live, int)[np.abs(np.asarray(live, int) - plain).max(axis=-1) > 30]
    assert np.sum(added[:, 1] > 2 * added[:, 0]) > 100 and "goal" in env.briefing.rules


@pytest.mark.parametrize("name", ["J\u030c", "\u0391\u0342", "H\u0331 \u00a8"])
def test_tidying_a_pseudonym_is_idempotent(name):
    assert roster.tidy(roster.tidy(name)) == roster.tidy(name)
