"""What a live study keeps when a write fails, the server restarts, or a person withdraws."""

import asyncio
import dataclasses
import random
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from hrl_lang.cli.main import main
from hrl_lang.demos import curation, roster, store
from hrl_lang.demos.demonstrations import Demonstrations, Player, Utterance
from hrl_lang.web import guard, lobby
from hrl_lang.web.episode import Episode

# For each line, runs the command in a fork, which the system kills, with no clean-up, after that much CPU time.
KILLED_COMMAND = """
import os, signal, sys
from hrl_lang.cli import lineage, main
from hrl_lang.demos import frames, listing

list(frames.formats())
for seconds in sys.stdin:
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        signal.setitimer(signal.ITIMER_PROF, float(seconds))
        os._exit(main.main(sys.argv[1:]))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(autouse=True)
def quick(hurry, monkeypatch):
    monkeypatch.setattr(Episode, "picture", lambda *_: None)


def play(page, text="go", fate="saved"):
    page.until(screen="game", ending=None)
    page.send("say", text=text)
    page.tap()
    page.until(step=8, moving=False)
    page.send("finish")
    page.until(fate=fate)
    return page


def remove(site, name):
    return ["demos", "remove", str(site.out), f"--person={name}", "--yes", f"--search={site.out}"]


def everything_under(folder):
    content = b""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content += path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
    return content


def test_no_episode_begins_until_the_disk_takes_the_last(serve, full, tmp_path):
    site = serve()
    full.append(site.out)
    page = play(site.visit("solo").join(), fate="delayed")
    page.send("next")
    assert page.until(ready=True)["held"]
    assert "cannot record" in site.visit("setter").join().until("notice")["text"]
    full.clear()
    page.until(step=0, ending=None)
    assert len(store.load(site.out).episodes) == 1 and not list((tmp_path / "state").rglob("*.npz"))


def test_a_refused_episode_outlasts_the_server_and_is_saved_once_wherever_the_set_goes(serve, full, tmp_path):
    site = serve()
    full.append(site.out)
    play(site.visit("solo").join(), "kept", fate="delayed").close()
    site.stop()
    (spare,) = (tmp_path / "state").rglob("*.npz")
    content, moved = spare.read_bytes(), shutil.move(site.out, tmp_path / "larger disk")
    for _ in range(2):  # The second time is as after a kill between saving the copy and deleting it.
        spare.write_bytes(content)
        serve(out=moved)
        assert store.load(moved).setter_sentences == ["kept"] and not spare.exists()


def test_a_set_that_is_renamed_under_the_server_leaves_its_episode_to_the_next_in_that_place(serve, tmp_path):
    site = serve()
    page = site.visit("solo").join()
    shutil.move(site.out, tmp_path / "renamed")
    play(page, "kept", fate="delayed").close()
    site.stop()
    serve()
    assert store.load(site.out).setter_sentences == ["kept"] and not list((tmp_path / "state").rglob("*.npz"))


def test_stopping_waits_for_disk_space_if_no_folder_has_any(serve, full, tmp_path, eventually, capsys):
    site = serve()
    full.append(tmp_path)
    play(site.visit("solo").join(), fate="delayed").close()
    stopping = asyncio.run_coroutine_threadsafe(site.server.close(), site.network.loop)
    eventually(lambda: "only in memory" in capsys.readouterr().err)
    assert not stopping.done()
    full.clear()
    eventually(stopping.done)
    serve()
    assert len(store.load(site.out).episodes) == 1


def test_a_withdrawal_reaches_episodes_under_way_and_those_that_wait(serve, full, tmp_path, monkeypatch, eventually):
    monkeypatch.setattr(lobby, "_WATCH_SECONDS", 3600)  # The saver must not rely on a sign-out.
    site = serve()
    early, late = (site.visit("solo", name).join() for name in ("leaver-1", "leaver-2"))
    assert main(remove(site, "leaver-1")) == 0
    play(early, fate="withdrawn")
    full.append(site.out)
    play(late, fate="delayed")
    eventually(lambda: list((tmp_path / "state").rglob("*.npz")))
    assert main(remove(site, "leaver-2")) == 0
    assert b"leaver" not in everything_under(tmp_path)
    late.until(fate="withdrawn")


def test_a_set_without_a_roster_still_knows_its_people(serve):
    site = serve()
    play(site.visit("solo", "ann").join())
    site.stop()
    (site.out / roster.FILE).unlink()
    page = serve().open("solo")
    page.send("consent", name="Ann", returning=False)
    assert "taken" in page.until("notice")["text"]


@pytest.mark.slow
def test_a_removal_that_is_killed_at_random_moments_loses_nobody_elses_episode(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(guard.RateLimit, "take", lambda _: True)
    site, rng = serve(), random.Random(0)
    stayer, leaver = (play(site.visit("solo", name).join(), name) for name in ("stayer", "leaver"))
    sample, expected = curation.select(store.load(site.out), [0]), ["stayer"]

    def episode_of(name, number):
        player, said = Player("person", name, "I agree."), (Utterance(0, 0.0, "setter", f"{name} {number}"),)
        record = dataclasses.replace(sample.episodes[0], setter=player, solver=player, utterances=said)
        return dataclasses.replace(sample, episodes=[record])

    for number in range(30):  # Shards of theirs alone, and shared ones.
        names = ["leaver", "other"][: 1 + number % 2]
        store.append(site.out, Demonstrations.join(episode_of(name, number) for name in names), {})
        expected += [f"{name} {number}" for name in names[1:]]

    leaver.send("next")
    leaver.until(ending=None)
    command = [sys.executable, "-W", "ignore", "-c", KILLED_COMMAND, *remove(site, "leaver")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runner:
        budget, left = 0.04, []
        while "leaver" in roster.read(site.out).names:
            print(rng.uniform(0.9 * budget, budget), file=runner.stdin, flush=True)
            expected.append(f"stayer {len(left)}")
            stayer.send("next")
            play(stayer, expected[-1])
            assert int(runner.stdout.readline()) in (0, -signal.SIGPROF)
            sentences = store.load(site.out).setter_sentences
            assert [text for text in sentences if "leaver" not in text] == expected
            # Later only after a kill that came too early to change anything.
            budget *= 1.1 if len(sentences) - len(expected) in left[-1:] else 1
            left.append(len(sentences) - len(expected))
    assert len(set(left) - {0, 31}) >= 2, f"Too few kills came in mid-removal: {left}"
    assert "withdrawn" in leaver.until("notice")["text"]
    assert b"leaver" not in everything_under(tmp_path) and not list(tmp_path.rglob("*.partial"))
    assert curation.validate(site.out)[1] == []
