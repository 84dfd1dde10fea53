"""One run in a user's environment, with turns that end at sub-goals and a low level that learns by RL."""

import dataclasses
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import hrl_lang
from hrl_lang import InputError, llm, trees
from hrl_lang.agents import rollout
from hrl_lang.cli.main import main
from hrl_lang.config import TurnConfig
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.goals.task import GoalTask
from hrl_lang.training import data, metrics
from tests.hrl_lang import line
from tests.hrl_lang.line import END, Line

SETTINGS = line.SMALL | {"turn.until_reached": True, "low.w_rl": 1, "low.warm_up_share": 0, "low.discount": 0.5}
SETTINGS |= {"low.updates": 750, "high.updates": 300, "high.w_rl": 0}
SETTINGS |= {"low.batch": 4, "low.unroll": 8, "low.envs": 16, "high.batch": 8, "high.unroll": 4}
SETTINGS |= {"low.learning_rate": 0.004, "high.learning_rate": 0.01}  # At 0.01, the low level's values wander.
ENV, KEY = "--env=tests.hrl_lang.line:Line", jax.random.key(0)


class Unseen(Line):
    def render(self, state):
        return None


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("line")
    hrl_lang.save_demos(folder / "demos", map(line.demonstration, [-1, 0, 1] * 2), played_by="scripted")
    hrl_lang.train(folder / "run", env=Line(), demos=folder / "demos", config=SETTINGS)
    return folder / "run"


@pytest.fixture(scope="module")
def agent(run):
    return hrl_lang.load(run, Line())


def walk(policy, place, steps):
    """The user's own loop, in plain Python. Gives the place and the sentence after each step."""
    touched, log = False, []
    for _ in range(steps):
        place = min(END, max(-END, place + 2 * int(policy((place, {"touched": touched}))[0]) - 1))
        touched |= place == END
        log.append((place, policy.sentence))
    return log


def test_success_is_the_environments_own_although_it_pays_all_along(agent):
    result = hrl_lang.evaluate(agent, 64, seed=np.int64(1))
    assert result.success["Line"] > 0.9 and result.returns["Line"] < result.success["Line"]


def test_the_high_level_speaks_as_soon_as_a_sub_goal_is_reached(agent):
    out, back = [(place, "go right") for place in (2, 3)], [(place, "go left") for place in range(2, -4, -1)]
    assert walk(agent.policy(), 1, 8) == out + back


def test_telling_overrules_at_once_until_it_is_handed_back(agent):
    """No demonstration goes left before it has touched the right end, so the low level has learned that by RL."""
    policy = agent.policy()
    assert policy.sentence == "" and walk(policy, -1, 1) == [(0, "go right")]
    policy.tell("Go left")
    assert policy.sentence == "go left" and walk(policy, 0, 3) == [(place, "go left") for place in (-1, -2, -3)]
    policy.tell(None)
    assert walk(policy, 0, 1)[0][1] in Line.subgoal_sentences


def test_both_drivers_play_the_same_episode(agent):
    recording, key = hrl_lang.play(agent, seed=5), rollout.level_keys(agent.world, "Line", 5)[0]
    start, *places = (int(state.inner["place"]) for state in recording.states)
    by_hand = walk(agent.interactive(agent.world.make(), key), start, recording.steps)
    assert by_hand == [(place, recording.sentence_at(step)) for step, place in enumerate(places)]


def test_a_short_turn_is_discounted_by_its_length(agent):
    env = agent.hierarchy(agent.world.make())
    state = jax.jit(env.start)(KEY)
    state = state.replace(world=state.world.replace(inner={"place": jnp.int32(1), "touched": jnp.bool(False)}))
    state, outcome = jax.jit(env.advance)(state, agent.tokenizer.encode(["go right"])[0])
    assert (state.taken, state.world.time) == (2, 2)
    assert env.step_discount(state, 0.95) == pytest.approx(0.95 ** (2 / 8))
    assert outcome.reward == pytest.approx(-0.01 * (1 + 0.95 ** (1 / 8)))


def test_the_low_levels_value_is_the_discounted_distance_to_its_sub_goal(agent):
    env, low = GoalTask(Line(), agent.tracker(Line()), 8), agent.network("low")

    @jax.jit
    def values(places):
        states = jax.vmap(env.start)(jax.random.split(KEY, len(places)))
        states = states.replace(inner=states.inner | {"place": places}, goal=jnp.ones_like(places))
        bound = low.bind(agent.params["low"])
        seen = trees.index(jax.vmap(env.observe)(states), (slice(None), None))
        return bound.value(bound(low.blank_memory((1,)), seen, (places == 0)[:, None])[1])[:, 0]

    np.testing.assert_allclose(values(jnp.arange(3)), [0.25, 0.5, 1], atol=0.15)


def test_demonstrations_are_cut_into_turns_where_the_agent_would_speak(run, agent):
    demos = store.load(run.with_name("demos")).fitted(agent.world)
    silent = [dataclasses.replace(one, utterances=one.utterances[:1]) for one in demos.episodes]

    def corpus_of(episodes, turn):
        chosen = data.TrainingSet(Demonstrations(episodes, demos.frames), selections=[[0, 1], []])
        return data._corpora(dataclasses.replace(agent, config=dataclasses.replace(agent.config, turn=turn)), chosen)[0]

    for episodes in (demos.episodes, silent):
        assert corpus_of(episodes, TurnConfig(5, True)).turns.steps[:3].tolist() == [4, 5, 1]
    batch = corpus_of(demos.episodes, TurnConfig(5)).read(range(1), 1, 12, motor=True)
    assert batch.valid.all() and batch.sentence.shape[1] == 12


def test_the_report_and_watch_have_a_captioned_video(run, tmp_path, capsys):
    assert "data:image/gif" in (run / "report.html").read_text()
    assert main(["watch", f"--run={run}", ENV, f"--out={tmp_path}/line.gif"]) == 0
    assert "0  go right" in capsys.readouterr().out
    with Image.open(tmp_path / "line.gif") as gif:
        assert gif.n_frames >= 9 and gif.height > 216


def test_an_environment_that_cannot_draw_gets_a_transcript(run, tmp_path, capsys):
    assert main(["watch", f"--run={run}", f"--env={__name__}:Unseen", f"--out={tmp_path}/line.gif"]) == 0
    out, err = capsys.readouterr()
    assert "go left" in out and "no `render` method" in err and not list(tmp_path.iterdir())


def test_orders_and_follow_work_there(agent):
    recording = hrl_lang.command(agent, "go right", "go left", steps=[4, 9])
    assert recording.success and recording.steps == 10 and recording.transcript == [(0, "go right"), (4, "go left")]
    assert agent.follow("go left", KEY, steps=5)[0][-1] == -END


def test_a_language_model_reads_the_observation_and_the_agents_own_sentences(run, tmp_path):
    histories = []

    def speaker(history):
        histories.append(history)
        return "go left" if "touched: True" in history.views[-1] else "go right"

    result = llm.play(speaker, 2, run=run, env=Line(), out=tmp_path)
    assert result.success == {"Line": 1} and result.turns == 4
    assert "go right\ngo left" in histories[0].messages()[0]["content"]
    assert [len(one.utterances) for one in store.load(tmp_path).fitted(hrl_lang.load(run, Line()).world).episodes] == [
        2,
        2,
    ]


def test_a_stopped_run_opens_at_its_latest_checkpoint_and_says_so(run, agent, tmp_path, capsys):
    stopped = shutil.copytree(run, tmp_path / "run")
    for name in ("high.npz", "low.npz", "evaluation.json"):
        (stopped / name).unlink()
    jax.tree.map(np.testing.assert_array_equal, hrl_lang.load(stopped, Line()).params, agent.params)
    assert "high network is opened at update 300 of 300" in capsys.readouterr().err

    shutil.rmtree(stopped / "checkpoints" / "high")
    assert list(hrl_lang.load(stopped, Line()).params) == ["low"] and "no high level yet" in capsys.readouterr().err
    shutil.rmtree(stopped / "checkpoints")
    with pytest.raises(InputError, match=r"no low\.npz yet"):
        hrl_lang.load(stopped, Line())


def test_a_finished_run_that_lacks_a_file_or_a_setting_is_made_whole(run, agent, tmp_path):
    broken = shutil.copytree(run, tmp_path / "run")
    (broken / "high.npz").unlink()
    header = json.loads((broken / "run.json").read_text())
    del header["config"]["evaluation"]["stop_at"]
    (broken / "run.json").write_text(json.dumps(header))
    (broken / metrics.FILE).write_bytes((run / metrics.FILE).read_bytes()[:-20])
    hrl_lang.train(broken, env=Line(), demos=run.with_name("demos"), config=SETTINGS)
    jax.tree.map(np.testing.assert_array_equal, hrl_lang.load(broken, Line()).params, agent.params)
    assert "data:image/gif" in (broken / "report.html").read_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda policy: policy(np.zeros(5)), "where the environment has"),
        (lambda policy: policy((0.5, {"touched": False})), "int32 cannot hold"),
        (lambda policy: policy.tell("don't go left"), "what not to do"),
        (lambda policy: policy.tell("go left?"), "question"),
        (lambda policy: policy.tell(3), "must be a string"),
        (lambda policy: policy.tell("left " * 40), "too long"),
    ],
)
def test_a_policy_names_a_mistake(agent, call, message):
    with pytest.raises(InputError, match=message):
        call(agent.policy())
