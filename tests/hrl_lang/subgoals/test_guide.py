"""Plans from counters alone, with no network: what is due, and when the agent goes back."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hrl_lang.agents.guide import FORBIDDEN, Progress
from hrl_lang.subgoals import planning, stored

import hrl_lang
from hrl_lang import InputError, envs
from hrl_lang.demos import importing
from hrl_lang.demos.store import Demonstrations, Player
from hrl_lang.language.menu import Menu

ITEMS = "wood", "rope", "has_axe", "inventory/rawOre"
WOOD, ROPE, AXE, ORE = np.eye(4, dtype=np.int32)
MAKE = AXE - 2 * WOOD - ROPE


class Workshop(envs.Environment):
    action_spec = envs.ActionSpec((2,))
    start = advance = observe = None

    def event_features(self, observation):
        return dict(zip(ITEMS, observation, strict=True))


def demos_of(*episodes, reward=1):
    singles = []
    for changes in episodes:
        seen = np.cumsum([0 * WOOD, *(row for change in changes for row in (change, 0 * WOOD))], axis=0)
        played = hrl_lang.Demonstration(seen, [0] * (len(seen) - 1), [0] * (len(seen) - 2) + [reward])
        singles.append(importing.convert(played, 0, Player("scripted")))
    return Demonstrations.join(singles)


EPISODES = [WOOD, WOOD, ROPE, MAKE, ORE], [ROPE, WOOD, -WOOD, WOOD, WOOD, MAKE, ORE], [WOOD, ROPE, WOOD, MAKE, ORE]


@pytest.fixture(scope="module")
def guide():
    return planning.find(demos_of(*EPISODES), Workshop())


def progress_after(guide, *changes):
    order = [ITEMS.index(counter.name) for counter in guide.counters]
    changes = np.array([0 * WOOD, *changes])[:, order]
    return Progress(jnp.float32(changes.sum(0)), jnp.int32([*(changes > 0).sum(0), 0]))


def due(guide, *changes):
    flags = jax.jit(type(guide).due)(guide, progress_after(guide, *changes))
    return {sentence for sentence, flag in zip(stored.default_menu(guide).sentences, flags, strict=True) if flag}


def test_the_plan_has_each_needed_rise_and_ends_with_the_task(guide):
    assert sorted(guide.plan.steps[:3]) == ["+rope", "+wood", "+wood"]
    assert guide.plan.steps[3:] == ["+has_axe", "+inventory/rawOre", "finish"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([], {"get wood", "get rope"}),
        ([WOOD, ROPE], {"get wood"}),
        ([WOOD, ROPE, WOOD], {"get axe"}),
        ([WOOD, ROPE, WOOD, -WOOD], {"get wood"}),
        ([WOOD, ROPE, WOOD, -WOOD, WOOD], {"get axe"}),
        ([WOOD, ROPE, WOOD, MAKE], {"get raw ore"}),
        ([WOOD, ROPE, WOOD, MAKE, -AXE], {"get wood", "get rope"}),
        ([WOOD, ROPE, WOOD, MAKE, -AXE, WOOD, WOOD, ROPE], {"get axe"}),
        ([WOOD, ROPE, WOOD, MAKE, ORE], {"finish the task"}),
    ],
)
def test_what_is_lost_is_due_again_and_what_is_spent_is_not(guide, changes, expected):
    assert due(guide, *changes) == expected


def test_waste_is_a_setback_and_a_recipe_is_not(guide):
    stocked = WOOD, ROPE, WOOD
    before = progress_after(guide, *stocked)
    assert guide.setback(before, progress_after(guide, *stocked, -2 * WOOD)).sum() == 2
    assert guide.setback(before, progress_after(guide, *stocked, MAKE)).sum() == 0
    assert guide.interrupts(before, progress_after(guide, *stocked, -WOOD), guide.events.index("+has_axe"))
    assert not guide.interrupts(before, before, guide.events.index("+has_axe"))


def test_only_a_stalled_turn_lets_the_high_level_skip_a_step(guide):
    progress = progress_after(guide, WOOD, ROPE, WOOD)
    allowed = [np.array(guide.events)[guide.preference(progress, stalled) > FORBIDDEN] for stalled in (False, True)]
    assert [one.tolist() for one in allowed] == [["+has_axe"], ["+has_axe", "+inventory/rawOre"]]


def test_steps_are_labelled_with_the_sub_goal_that_they_lead_to_and_a_failure_loses_its_tail(guide):
    turns = planning.hindsight(
        Demonstrations.join([demos_of(EPISODES[0]), demos_of([ROPE], reward=0)]), Workshop(), guide
    )
    labels = [(guide.events[token - 1], steps) for token, steps in zip(turns.sentence, turns.steps, strict=True)]
    won = [("+wood", 1), ("+wood", 2), ("+rope", 2), ("+has_axe", 2), ("+inventory/rawOre", 2), ("finish", 1)]
    assert labels == [*won, ("+rope", 1)] and turns.first.sum() == 2


@pytest.mark.parametrize(
    ("demos", "message"),
    [(demos_of(EPISODES[0], reward=0), "No demonstration is a success"), (demos_of([0 * WOOD]), "event_features")],
)
def test_without_a_plan_the_cause_is_named(demos, message):
    with pytest.raises(InputError, match=message):
        planning.find(demos, Workshop())


def test_the_files_give_the_same_guide_back(guide, tmp_path):
    stored.write(tmp_path, guide, stored.default_menu(guide))
    assert stored.read_guide(tmp_path) == guide and stored.read_menu(tmp_path, guide) == stored.default_menu(guide)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sentences_are_renamed_in_a_file_as_editors_save_it(guide, tmp_path, encoding):
    stored.write(tmp_path, guide, stored.default_menu(guide))
    text = (path := tmp_path / stored.SENTENCES).read_text().replace(": get axe", " :  forge la hâche ")
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert stored.read_menu(tmp_path, guide).sentences[2] == "forge la hâche"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("get axe", "Get the wood!", "stands for two steps"),
        ("get axe", "", "has no words"),
        ("3: get axe", "", "give a sentence for each"),
        ("3: get axe", "get axe", "line 11"),
        ("3: get axe", "2: get axe", "a new number"),
    ],
)
def test_an_unsound_renaming_is_refused(guide, tmp_path, old, new, message):
    stored.write(tmp_path, guide, stored.default_menu(guide))
    (path := tmp_path / stored.SENTENCES).write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        stored.read_menu(tmp_path, guide)


def test_a_menu_forgives_spelling_and_refuses_other_meanings():
    menu = Menu(("get wood", "get key a", "get key"))
    assert menu.encode(["  Get some WOOD.", "get key a", "get a key", "", "drop wood"])[:, 0].tolist() == [
        1,
        2,
        3,
        0,
        0,
    ]
    with pytest.raises(InputError, match="does not know 'drop wood'; say one of 'get wood'"):
        menu.encode_whole("drop wood")
