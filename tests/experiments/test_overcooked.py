import csv
import os
from pathlib import Path

import numpy as np
import pytest

import hrl_lang
from experiments.overcooked import games, kitchen, sentences
from hrl_lang import InputError

# Scripted. Blue fetches three onions and fills the pot, waits, and serves the soup. Green stands in its corner.
BLUE = "left interact right up interact " + "left left interact right up interact " * 2
BLUE += "left down interact right up " + "stay " * 16 + "interact down right down interact"
MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def write_games(path, held_in_turn=("onion", "") * 3 + ("dish", "soup", "")):
    rows, (x, y), facing, held, coming = [], (1, 1), "up", "", list(held_in_turn)
    for step, action in enumerate(BLUE.split()):
        served = action == "interact" and held == "soup"
        rows.append(["cramped_room", 0, step, x, y, facing, held, action, 3, 1, "up", "", "stay", int(served)])
        if action in MOVES:
            facing, (to_x, to_y) = action, np.add((x, y), MOVES[action])
            x, y = (to_x, to_y) if 1 <= to_x <= 3 and 1 <= to_y <= 2 and (to_x, to_y) != (3, 1) else (x, y)
        held = coming.pop(0) if action == "interact" else held
    cooks = [f"{name}_{cook}" for cook in (0, 1) for name in ("x", "y", "facing", "holding", "action")]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["layout", "game", "step", *cooks, "soups"], *rows])
    return path


@pytest.fixture(scope="module")
def env():
    return kitchen.make()


def test_a_game_is_replayed_labelled_and_given_with_the_cooks_exchanged(env, tmp_path):
    played, exchanged = games.demonstrations(write_games(tmp_path / "games.csv"), env)
    assert len(played.actions) == len(BLUE.split()) - 16 and played.rewards.sum() == played.rewards[-1] == 20
    np.testing.assert_array_equal(played.actions, exchanged.actions[:, ::-1])
    said = [text for text in played.sentences.values() if text != "wait"]
    assert list(dict.fromkeys(said)) == [f"blue {sentences.CLAUSES[number]}" for number in (0, 3, 1, 2, 4)]
    assert exchanged.sentences[0] == "fetch an onion"


def test_a_game_that_does_not_replay_is_refused(env, tmp_path):
    with pytest.raises(InputError, match="game 0 does not replay in cramped_room, from its step 2 on"):
        list(games.demonstrations(write_games(tmp_path / "games.csv", ("dish",) * 9), env))


@pytest.mark.slow
@pytest.mark.skipif("HRL_LANG_TEST_DATA" not in os.environ, reason="HRL_LANG_TEST_DATA does not name the public data")
def test_peoples_games_replay_with_all_their_soups(env):
    replays = games.replays(Path(os.environ["HRL_LANG_TEST_DATA"], "overcooked", "games.csv.gz"), env)
    assert [rewards.sum() / 20 for _, _, rewards in replays] == [22, 22, 14, 18, 19, 11, 17, 17]


@pytest.mark.slow
def test_the_launcher_writes_its_table_and_a_run_that_can_be_watched(env, launch, no_report, tmp_path):
    flags = [f"--games={write_games(tmp_path / 'games.csv')}", f"--out={tmp_path}", "--cloning=4", "--method=cloning"]
    launch("overcooked.run", *flags)
    (row,) = csv.DictReader((tmp_path / "overcooked.csv").read_text().splitlines())
    assert (row["layout"], row["method"], row["seed"]) == ("cramped_room", "cloning", "0") and float(row["soups"]) < 2
    assert hrl_lang.play(hrl_lang.load(tmp_path / "cramped_room-cloning-0", env)).steps == 400
