import itertools
import json
import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest

import align
from experiments.benchmarks import generated_plans

CHECKS = [["open", *checks, "close"] for checks in itertools.permutations(["id", "credit", "fraud"])]
FETCH = align.fit_plan(
    [["saw", "axe", "leave"], ["axe", "saw", "leave"]], undoes={"drop saw": "saw", "drop axe": "axe"}
)


def named_edges(plan):
    return {(plan.steps[i], plan.steps[j]) for i, j in plan.edges}


def paid(plan, events):
    return (plan.redistribute(events, 0)[:-1] * len(plan.steps)).round(4).tolist()


def test_steps_in_a_free_order_are_all_needed():
    plan = align.fit_plan(CHECKS)
    assert named_edges(plan) == {edge for one in ("id", "credit", "fraud") for edge in [("open", one), (one, "close")]}
    assert {plan.score(events) for events in CHECKS} == {1}
    skipped, late = plan.check(["open", "id", "fraud", "close"]), plan.check(["open", "id", "fraud", "close", "credit"])
    assert (skipped.missing, skipped.out_of_order) == ([plan.steps.index("credit")], [])
    assert (late.missing, late.out_of_order) == ([], [4])
    assert skipped.score < late.score < 1


def test_a_missing_step_hides_no_reversal_and_a_redone_step_is_in_order():
    plan = align.Plan.line(["a", "b", "c"])
    assert plan.check(["c", "a"])[:2] == ([1], [2])
    assert plan.check(["b", "a", "b", "c", "a"])[:3] == ([], [], 1)


def test_a_step_is_listed_as_often_as_it_is_needed():
    plan = align.fit_plan([["wood"] * count + ["axe"] for count in (3, 5, 4)])
    assert plan.steps == ["wood", "wood", "wood", "axe"] and plan.edges == [(0, 1), (1, 2), (2, 3)]
    assert plan.check(["wood", "wood", "axe"]).missing == [2]


@pytest.mark.parametrize("odd", ["fedcba", "af", "abdef"])
def test_strays_and_an_odd_demonstration_change_nothing(noisy, odd):
    rng = np.random.default_rng(0)
    plan = align.fit_plan([*(noisy(rng, "abcdef", rate=0.5) for _ in range(11)), list(odd)])
    assert named_edges(plan) == set(itertools.pairwise("abcdef")) and len(plan.strategies) == 1 and not plan.undoes


def test_strategies_stay_apart():
    plan = align.fit_plan([["in", "key", "door", "out"]] * 3 + [["in", "rope", "wall", "up", "out"]] * 2)
    assert [len(route.steps) for route in plan.strategies] == [4, 5]
    assert plan.score(["in", "rope", "wall", "up", "out"]) == 1 > plan.score(["in", "key", "wall", "out"])
    assert plan.redistribute(["in", "rope", "wall", "up", "out"], 1)[-1] == pytest.approx(0, abs=1e-6)


WON, LOST = ["open", "inspect", "repair", "close"], ["open", "inspect", "wait", "drop"]


@pytest.mark.parametrize("failure", [LOST, LOST[:2]], ids=["as long", "stopping short"])
@pytest.mark.parametrize("first", [0, 1], ids=["anywhere", "after the opening"])
def test_noise_is_not_a_step_but_a_step_shared_with_failures_is(noisy, failure, first):
    rng = np.random.default_rng(0)
    good, bad = ([own[:first] + noisy(rng, own[first:], "xy", 3) for _ in range(100)] for own in (WON, failure))
    assert "x" in align.fit_plan(good).steps and align.fit_plan(good, bad).steps == WON


def test_an_event_without_a_place_is_a_step_only_if_failures_lack_it():
    good, bad = ([[*own[:at], "sign", *own[at:]] for at in range(4)] for own in (WON, LOST))
    assert align.fit_plan(good, bad).steps == WON and "sign" in align.fit_plan(good, [LOST]).steps
    busy = [["sign"] * at + own for at, own in enumerate(good)]
    assert align.fit_plan(busy, bad).steps == WON and "sign" in align.fit_plan(busy, [LOST]).steps


def test_parallel_and_redone_steps_stay_though_failures_share_them():
    assert align.fit_plan(CHECKS, [[*own[:-1], "reject"] for own in CHECKS]) == align.fit_plan(CHECKS)
    middles = [["test", "doc"], ["doc", "test"], ["test", "doc", "test"], ["doc", "test", "test", "test"]]
    good, bad = ([["open", *middle, end] for middle in middles] for end in ("ship", "drop"))
    assert sorted(align.fit_plan(good, bad).steps) == ["doc", "open", "ship", "test"]


@pytest.mark.filterwarnings("ignore:left out")
def test_a_table_the_command_and_a_model_use_failures_alike(noisy, command):
    rng = np.random.default_rng(0)
    cases = [noisy(rng, own, "xy", 3) for own in [WON, LOST] * 30]
    rows = [(case, event, float(event == "close")) for case, own in enumerate(cases) for event in own]
    table = pd.DataFrame(rows, columns=["case", "activity", "reward"])
    table.to_csv("log.csv", index=False)
    assert [list(route.steps) for route in align.fit_plan(table).strategies] == [WON]
    assert json.loads(command("plan", "log.csv", "--json").out)["steps"] == WON
    assert align.fit(table, refinements=0).plan.steps == WON
    assert len(align.fit_plan(table, min_return=0).strategies) == 2


@pytest.mark.parametrize(("step", "rework"), [("review", "revise"), ("+review", "-review")])
def test_an_event_undoes_nothing_if_a_success_does_not_repeat_the_step(step, rework):
    middles = [[step]] * 6 + [[step, rework, step]] * 3 + [[step, rework]]
    demos = [["submit", *middle, "approve"] for middle in middles]
    plan = align.fit_plan(demos)
    assert not plan.undoes and {plan.score(events) for events in demos} == {1}


def test_memory_stays_small_with_many_unique_events():
    demos = [["open", "call", f"note {case}", "call", "close"] for case in range(3000)]
    tracemalloc.start()
    steps, peak = align.fit_plan(demos).steps, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert steps == ["open", "call", "call", "close"] and peak < 10e6  # A count for each note and case is 36 MB.


def test_undoing_is_found_from_recurrence_and_from_opposite_changes():
    fumbled = [["key", *["drop", "key"] * times, "door"] for times in (1, 2, 1)]
    plan = align.fit_plan(fumbled)
    assert (plan.steps, plan.undoes) == (["key", "door"], {"drop": "key"})
    assert align.fit_plan([["+log", "+planks -log"]]).undoes == {"-log": "+log", "+log -planks": "+planks -log"}
    assert not align.fit_plan([["+key", "-key"]]).undoes
    assert not align.fit_plan([["+log", *events] for events in fumbled], find_undoes=False).undoes
    assert not align.fit_plan([["key", "door"], ["key", "door"], ["key", "door", "key"]]).undoes


def test_undoing_a_step_subtracts_its_reward():
    assert paid(FETCH, ["saw", "drop saw", "drop saw", "saw", "axe", "leave", "drop axe"]) == [1, -1, 0, 1, 1, 1, -1]
    assert FETCH.check(["saw", "drop saw", "axe", "leave"]).missing == [FETCH.steps.index("saw")]
    assert FETCH.score(["saw", "axe", "leave", "drop saw"]) == 1


def test_an_event_undoes_a_step_after_the_next_one_if_the_demonstrations_then_repeat_it(tmp_path):
    demos = [["repair", "test", *["fail", "repair", "test"] * times, "return"] for times in (0, 0, 1, 1, 2)]
    align.fit_plan(demos).save(tmp_path / "plan.json")
    plan = align.load(tmp_path / "plan.json")
    assert {plan.score(events) for events in demos} == {1}
    assert plan.check(["repair", "test", "fail", "return"]).missing == [plan.steps.index("repair")]
    assert plan.check(["repair", "test", "fail", "repair", "return"]).out_of_order == [plan.steps.index("test")]


def test_a_late_undoing_is_harmless_if_a_demonstration_does_not_repeat_the_step():
    demos = [["key", "door", "drop", "key", "gold"], ["key", "door", "drop", "gold"]]
    demos += [["key", "door", "gold"]] * 30
    assert align.fit_plan(demos, undoes={"drop": "key"}).score(demos[1]) == 1


def test_an_early_event_counts_in_its_turn():
    assert paid(FETCH, ["leave", "saw", "axe"]) == [0, 1, 2]
    assert paid(align.Plan.line("abc", counts_early=False), ["b", "a", "b", "c"]) == [0, 1, 1, 1]


def test_ready_goes_back_when_a_step_is_undone():
    carry, due = FETCH.init(), []
    for event in FETCH.encode(["saw", "axe", "drop saw", "saw", "leave", "drop saw"]):
        carry, _ = FETCH.step(carry, event)
        due.append(list(itertools.compress(FETCH.steps, FETCH.ready(carry))))
    assert due == [["axe"], ["leave"], ["saw"], ["leave"], [], []]


def test_numpy_and_jax_agree_and_the_sum_is_the_share_done():
    pairs = np.random.default_rng(0).integers(-1, 7, (8, 30, 2))

    def step(carry, pair):
        carry, reward = FETCH.step(carry, *pair)
        return carry, (reward, FETCH.ready(carry))

    rewards, ready = jax.device_get(jax.jit(jax.vmap(lambda one: jax.lax.scan(step, FETCH.init(), one)[1]))(pairs))
    for episode, own in enumerate(pairs):
        carry = FETCH.init()
        for time, pair in enumerate(own):
            carry, (reward, due) = step(carry, pair)
            assert isinstance(due, np.ndarray) and due.tolist() == ready[episode, time].tolist()
            assert reward == pytest.approx(rewards[episode, time])
        assert rewards[episode].sum() == pytest.approx(FETCH.done(carry).mean(), abs=1e-6)


def test_ten_demonstrations_recover_the_order():
    assert np.mean([recall for recall, _ in generated_plans.recovery()]) >= 0.95


def test_plans_are_saved_alone_and_in_models(tmp_path):
    FETCH.save(path := tmp_path / "plan.json")
    assert align.load(path) == FETCH
    for change, message in [({"version": 2}, "newer"), ({"alphabet": ["saw"]}, "damaged")]:
        (tmp_path / "bad.json").write_text(json.dumps(json.loads(path.read_text()) | change))
        with pytest.raises(align.InputError, match=message):
            align.load(tmp_path / "bad.json")
    align.fit(CHECKS).save(path)
    assert align.load(path).plan == align.fit_plan(CHECKS)


def test_bad_input_gives_a_clear_error():
    for call, message in [
        (lambda: align.fit_plan([["a"], ["b"], ["c"]]), "share no step"),
        (lambda: align.fit_plan([["a"] * 1001]), "over the limit"),
        (lambda: align.fit_plan([["a"], ["a"] * 50_001]), "events in one episode"),
        (lambda: align.fit_plan(CHECKS, min_return=1), "has no effect"),
        (lambda: align.fit_plan(CHECKS, undoes={"id": "reopen"}), "no demonstration has"),
        (lambda: FETCH.step(0, 0), "carry"),
        (lambda: FETCH.step(FETCH.init(), 0.5), "integer id"),
    ]:
        with pytest.raises(align.InputError, match=message):
            call()


def test_the_commands_learn_from_successes_and_check_every_case(command, write, tmp_path):
    cases = [*CHECKS * 10, ["open", "id", "reject"]]
    log = write("log.csv", "case,event\n" + "".join(f"{n},{one}\n" for n, own in enumerate(cases) for one in own))
    summary = json.loads(command("plan", log, "--success=close", "--out=p.json", "--json", "--plot=p.png").out)
    assert len(summary["steps"]) == 5 and len(summary["edges"]) == 6 and (tmp_path / "p.png").exists()
    rows = command("check", log, "--plan=p.json").out.splitlines()
    assert rows[:2] == ["episode,score,missing,out_of_order", "0,1.0,,"]
    assert rows[-1] == "60,0.4,credit | fraud | close,"
    assert "never happens" in command("plan", log, "--success=closed", status=1).err
    assert "also an input" in command("check", log, "--plan=p.json", "--out=p.json", status=1).err
    assert "is not a plan" in command("check", log, f"--plan={log}", status=1).err
    assert "not a model" in command("fit", log, "--out=p.json", status=1).err


def test_xes_and_csv_give_one_plan(command, write):
    event = '<event><string key="concept:name" value="{}"/></event>'.format
    traces = ("<trace>" + "".join(map(event, own)) + "</trace>" for own in CHECKS)
    xes = write("log.xes", "<log>" + "".join(traces) + "</log>")
    log = write("log.csv", "case,event\n" + "".join(f"{n},{one}\n" for n, own in enumerate(CHECKS) for one in own))
    assert command("plan", xes, "--json").out == command("plan", log, "--json").out


def test_fit_mentions_shared_steps_that_are_not_subgoals(command, write):
    log = write("log.csv", "case,event\n" + "".join(f"{n},{one}\n" for n, own in enumerate(CHECKS) for one in own))
    printed = command("fit", log).out
    assert all(step in printed for step in CHECKS[0])
