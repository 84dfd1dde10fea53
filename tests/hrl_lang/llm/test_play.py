import json
import sys

import jax
import numpy as np
import pytest

from experiments.wording.speakers import scripted
from hrl_lang import InputError, envs, llm, trees
from hrl_lang.agents import rollout
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Player
from hrl_lang.worlds.keygate import actions
from hrl_lang.worlds.keygate.description import describe
from hrl_lang.worlds.keygate.view import view_of


def test_the_descriptions_suffice_to_solve_every_task():
    result = llm.play(scripted, 10)
    assert list(result.success) == list(envs.TASKS) and min(result.success.values()) >= 0.7
    assert result.speaker == "scripted" and result.silent_turns == 0


def test_a_speaker_gets_the_whole_history_and_after_a_silence_its_sentence_stands(capsys):
    histories = []

    def speaker(history):
        histories.append(history)
        return "Command: turn left" if len(histories) == 2 else ""

    result = llm.play(speaker, 1, tasks="KeyChoice")
    assert (result.successes, result.turns, result.silent_turns) == ({"KeyChoice": 0}, 40, 39)
    assert histories[-1].sentences == ("", *["turn left"] * 38)
    assert histories[-1].views == tuple(history.views[-1] for history in histories)
    assert "39 of 40 replies" in capsys.readouterr().err

    repeated = []
    llm.play(lambda history: repeated.append(history) or "turn left" * bool(history.sentences), 1, tasks="KeyChoice")
    assert repeated == histories


def test_a_saved_episode_is_what_happened(tmp_path, shipped, split):
    result = llm.play(scripted, 1, tasks="KeyChoice", out=tmp_path)
    llm.play(scripted, 1, tasks="KeyChoice", out=tmp_path, name="again")
    demos = store.load(tmp_path)
    first, second = demos.episodes
    assert first.success and [said.step for said in first.utterances] == list(range(0, 8 * result.turns, 8))
    assert (first.setter, first.solver.kind) == (Player("agent", "scripted"), "agent")
    assert second.setter.name == "again"

    world, frames = envs.make("KeyChoice", "objects"), trees.index(demos.frames, slice(first.steps + 1))
    start, advance = jax.jit(world.start), jax.jit(world.advance)
    state = start(rollout.level_keys(shipped.world, "KeyChoice", 0, 2**30, 1)[0])
    for avatar, action, reward in zip(frames.avatar[:-1], frames.action, frames.reward, strict=False):
        np.testing.assert_allclose(state.scene.position, avatar[:3], atol=1e-3)
        state, outcome = advance(state, action.astype(np.int32))
        assert outcome.reward == reward
    assert outcome.terminated and np.array_equal(frames.action[-1], actions.IDLE)

    # The second command played a new level, and training can read both.
    assert not np.allclose(demos.frames.avatar[first.steps + 1], frames.avatar[0])
    corpora = split(demos)
    assert sum(len(corpus.turns.frame) for corpus in corpora) == len(first.utterances) + len(second.utterances)


def test_without_saving_it_plays_the_levels_of_eval(shipped):
    starts = []
    llm.play(lambda history: starts.append(history.views[0]) or scripted(history), 2, tasks="KeyChoiceHard", seed=3)
    start = jax.jit(lambda key: view_of(envs.make("KeyChoiceHard").start(key).scene))
    expected = [
        describe(jax.device_get(start(key))) for key in rollout.level_keys(shipped.world, "KeyChoiceHard", 3, count=2)
    ]
    assert list(dict.fromkeys(starts)) == expected


def test_a_speaker_must_return_text():
    with pytest.raises(InputError, match="not NoneType"):
        llm.play(lambda _: None, 1)


def _read_aloud(handler):
    texts = [message["content"] for message in handler.request_body["messages"]]
    views = (texts[0].rpartition("\n\n")[2], *texts[2::2])
    handler.say(f'Sure!\nCommand: "{scripted(llm.History(views, tuple(texts[1::2])))}"')


def test_the_command_plays_through_an_endpoint(serve, capsys):
    arguments = ["--model=mock", "--task=KeyChoice", "--episodes=2", '--options={"seed": 1}', "--json"]
    server = serve(_read_aloud)
    assert main(["llm", f"--url={server.url}", *arguments]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["success"] == {"KeyChoice": 1} and 0 < result["interval"]["KeyChoice"][0] < 0.5
    assert (result["speaker"], result["turns"], server.seen[0].body["seed"]) == ("mock", len(server.seen), 1)


def test_a_failing_endpoint_loses_no_finished_episode_and_leaks_no_key(serve, key, tmp_path, capsys):
    server = serve(*[f"turn left {key}"] * 41, lambda handler: handler.send(500, {"error": f"bad {key}"}))
    assert main(["llm", f"--url={server.url}", "--model=mock", "--retries=0", f"--out={tmp_path}"]) == 2
    out, err = capsys.readouterr()
    assert not out and "HTTP 500" in err.splitlines()[-1] and key not in err
    (episode,) = store.load(tmp_path).episodes
    assert (episode.steps, episode.success, episode.utterances[0].text) == (320, False, "turn left [key]")
    assert key not in repr(episode) + (tmp_path / store.HEADER).read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--url=URL", "--model is required"),
        ("--model=m", 'pip install ".[llm]"'),
        ("--model=m --options={}", "give its --url"),
        ("--model=m --task=Maze", "Unknown task 'Maze'"),
        ("--model=m --seed=-1", "seed must be"),
        ("--model=m --url=", "URL is not valid"),
        ("--model=m --url=http://[", "URL is not valid"),
        ("--model=m --url=URL --timeout=0", "time-out must be"),
        ("--model=m --url=URL --options=[1]", "JSON object"),
        ('--model=m --url=URL --options={"stream":true}', "cannot set 'stream'"),
        ("--model=m --url=URL --run=missing --out=new", "no run in missing"),
        ("--model=m --url=URL --out=.", "already holds other files"),
    ],
)
def test_a_mistake_gets_one_line_and_asks_nothing(line, message, serve, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "notes.txt").write_text("mine")
    server = serve("wait")
    assert main(["llm", *line.replace("URL", server.url).split()]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
    assert not server.seen and [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
