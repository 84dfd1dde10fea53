import dataclasses
import json
import re

import numpy as np
import pytest
from PIL import Image

import hrl_lang
from experiments.subgoals import recording
from experiments.subgoals.crafting import TwoRoutes
from hrl_lang import InputError
from hrl_lang.cli.main import main
from hrl_lang.goals import plan_file
from hrl_lang.goals.plan import Plan
from hrl_lang.training import request

ENV = TwoRoutes()


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    path = tmp_path_factory.mktemp("routes") / "demos"
    hrl_lang.save_demos(path, recording.successes(ENV, ENV.play, 10, 0, noise=0.25), played_by="scripted")
    return path


@pytest.fixture(scope="module")
def found(demos):
    return hrl_lang.plan(demos, ENV, demos.with_name("plan.json"))


@pytest.fixture
def edited(demos, found, tmp_path):
    """`edited(change)`: a copy of the plan's file, after `change(steps)`."""

    def edit(change):
        document = json.loads(demos.with_name("plan.json").read_text())
        change(document["steps"])
        (tmp_path / "mine.json").write_text(json.dumps(document), encoding="utf-16")
        return tmp_path / "mine.json"

    return edit


def test_the_file_has_the_printed_numbers_and_the_picture_shows_each_step(demos, found, capsys):
    arguments = ["plan", f"--demos={demos}", "--env=experiments.subgoals.crafting:TwoRoutes"]
    assert main(arguments) == 0
    printed = capsys.readouterr().out
    steps = json.loads(demos.with_name("plan.json").read_text())["steps"]
    assert len(steps) == 5 and all(f"{step['number']}. {step['say']}" in printed for step in steps)
    assert "Route 2: steps 3, 4, 5, in 5 demonstrations" in printed
    assert main([*arguments, "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert shown["steps"] == found.steps and shown["edges"] == [[0, 1], [1, 4], [2, 3], [3, 4]]
    assert [time is None for time in shown["times"][0]] == [time is not None for time in shown["times"][2]]
    colours = {colour for _, colour in Image.open(demos.with_name("plan-evidence.png")).convert("RGB").getcolors(2**24)}
    assert (235, 232, 224) in colours  # The world's floor.


def test_an_unedited_file_gives_the_same_plan(demos, found, tmp_path):
    asked = request.settle(tmp_path, None, None, demos, env=ENV, plan=demos.with_name("plan.json"))
    assert asked.plan == found.labels.plan and asked.config.agent == "subgoals"


def test_steps_can_be_renamed_deleted_added_and_given_other_predecessors(demos, edited, tmp_path):
    def change(steps):
        steps[0]["say"] = "nimm das Seil, <schnell>"
        steps[1]["after"] = []
        del steps[3]
        steps.insert(3, {"number": 4.5, "say": "line up", "when": "offsets 8 is 0", "after": [2]})
        steps[4]["after"].append(4.5)

    plan = request.settle(tmp_path, None, None, demos, env=ENV, plan=edited(change)).plan
    assert plan.sentences == ("nimm das Seil, <schnell>", "get hook", "get plank", "line up", "get prize")
    assert plan.routes == ((0, 1, 3, 4), (2, 3, 4)) and (0, 1) not in plan.edges and {(2, 4), (3, 4)} <= {*plan.edges}
    assert None not in hrl_lang.plan(demos, ENV, plan=edited(change)).times[3]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"say": "Get the rope!"}, "stands for two steps"),
        ({"number": 1}, "two steps have the number 1"),
        ({"after": [5]}, "after 5, which is not above it"),
        ({"when": "hook goes up"}, "write one such as"),
        ({"when": "hok rises to 1"}, "reads 'hok', which this environment lacks; the nearest are 'hook'"),
        ({"when": "hook happens"}, "use 'happens' for success"),
        ({"aftre": [1]}, "in entry 2 of the steps, aftre"),
    ],
)
def test_a_mistake_in_the_file_is_named(edited, fields, message):
    with pytest.raises(InputError, match=f"mine.json: .*{message}"):
        plan_file.read(edited(lambda steps: steps[1].update(fields)), ENV)


def test_a_step_that_waited_for_a_deleted_one_waits_for_its_predecessors_and_no_others(found, tmp_path):
    goals = found.labels.plan.goals
    plan = Plan(goals, ((1, 2), (2, 3), (3, 4)), (tuple(range(5)),))
    plan_file.write_new(path := tmp_path / "plan.json", plan)
    path.write_text("\n".join(line for line in path.read_text().splitlines() if not re.search('"number": [34]', line)))
    assert plan_file.read(path, ENV).edges == ((1, 2),)


def test_deleting_the_last_line_works_and_a_broken_line_is_named(demos, found, tmp_path):
    lines = demos.with_name("plan.json").read_text().splitlines()
    (tmp_path / "mine.json").write_text("\r\n".join(lines[:9] + lines[10:]), encoding="utf-8-sig")
    assert list(plan_file.read(tmp_path / "mine.json", ENV).sentences) == found.steps[:-1]
    (tmp_path / "mine.json").write_text("\n".join([*lines[:6], lines[6].replace(",", "", 1), *lines[7:]]))
    with pytest.raises(InputError, match=r"mine\.json, line 7"):
        plan_file.read(tmp_path / "mine.json", ENV)


def test_a_step_that_no_demonstration_reaches_is_refused(demos, edited, tmp_path):
    path = edited(lambda steps: steps[1].update(when="hook rises to 2"))
    with pytest.raises(InputError, match="No demonstration reaches step 2, 'get hook'"):
        request.settle(tmp_path, None, None, demos, env=ENV, plan=path)


def test_a_users_edits_are_never_overwritten(found, edited):
    path = edited(lambda steps: steps.pop(0))
    before = path.read_bytes()
    with pytest.raises(InputError, match="already holds something else"):
        plan_file.write_new(path, found.labels.plan)
    assert path.read_bytes() == before


def test_one_long_pause_does_not_inflate_the_turn_length(found):
    labels = found.labels
    paused = [np.pad(labels.reached[0], [(5000, 0), (0, 0)]), *labels.reached[1:]]
    usual, now = (
        one.suggested_settings()["turn.steps"] for one in (labels, dataclasses.replace(labels, reached=paused))
    )
    assert usual <= now < 2 * usual
