"""Each argument of each public function refuses values of the wrong type with `InputError`."""

import inspect
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure

import align
import align.gymnasium
import align.minari
from align import events, plots, rudder

DEMOS, TABLES, IDS = [["key", "door"], ["door"]], [np.eye(2)], np.zeros(2, np.int32)
SAMPLES = Path(__file__).with_name("samples")
# The values that are wrong for each kind of argument.
NUMBER = ["x", [1, 2], object()]
COUNT = [*NUMBER, 1.5]
TEXT = [3, ["x"], object()]
PATH = [*TEXT, None]
LIST = [3, object(), {"a": 1}]
NESTED = [*LIST, "x", [3], None]
OBJECT = [3, "x", [1]]
SCORING = {"scoring": TEXT, "prior": OBJECT, "gaps": OBJECT, "refinements": COUNT, "progress": OBJECT}
FIT = {"demos": NESTED, "returns": [*LIST, "x", ["x", "y"]]}
OPTIONS = SCORING | {"strategies": COUNT} | dict.fromkeys(["min_return", "minority_share", "pay_equally_above"], NUMBER)
CLUSTERS = {"demos": NESTED, "max_events": COUNT, "method": TEXT}
LEARNING = {"discount": NUMBER, "rate": NUMBER, "passes": COUNT}
PICTURE = {"analysis": OBJECT, "names": OBJECT, "threshold": NUMBER}
RUDDER = dict.fromkeys(["cells", "updates", "batch_size", "seed"], COUNT) | {"learning_rate": NUMBER}
SWITCHES = ["correction", "observe_progress", "keep_reward", "profile"]
WRAPPER = dict.fromkeys(["env", "model", "events", *SWITCHES], OBJECT) | {"discount": NUMBER}
WRONG = {
    align.fit: FIT | OPTIONS | {"misspelt": [1]},
    align.fit_plan: {"demos": NESTED, "failures": NESTED, "undoes": OBJECT, "find_undoes": OBJECT}
    | {"min_return": NUMBER},
    align.reward_model: dict.fromkeys(["model", "correction", "profile"], OBJECT) | {"discount": NUMBER},
    align.reward_terms: dict.fromkeys(["correction", "keep_reward"], OBJECT) | {"discount": NUMBER},
    align.analyze: FIT | OPTIONS,
    align.align_sequences: SCORING | {"sequences": NESTED},
    align.load: {"path": PATH},
    align.read: {"path": PATH, "encoding": TEXT}
    | {f"{name}_column": TEXT for name in ("episode", "event", "step", "reward")},
    align.prefix_scores: {"pssm": NESTED, "events": [*LIST, "x", None, [0.5]]},
    align.Gaps: dict.fromkeys(["open", "extend", "ends"], NUMBER),
    align.Matrix: {"events": LIST, "scores": NESTED},
    align.Model.subgoals: {"threshold": NUMBER},
    align.Strategy.subgoals: {"threshold": NUMBER},
    align.Strategy.columns: {"threshold": NUMBER},
    events.collapse_repeats: {"events": LIST},
    events.successor_representation: LEARNING | {"trajectories": NESTED},
    events.cluster_states: CLUSTERS | LEARNING | {"rollouts": NESTED, "preference": NUMBER, "goals": [*LIST, "x"]},
    events.cluster_features: CLUSTERS | {"rollouts": NESTED, "names": OBJECT, "discount": NUMBER},
    events.cluster_deltas: CLUSTERS | {"names": OBJECT, "max_share": NUMBER, "min_count": NUMBER},
    events.cluster_images: {"demos": NESTED, "features": OBJECT},
    events.patches: {"frame": NESTED},
    events.resnet18: {"frame": NESTED},
    plots.alignment: PICTURE,
    plots.guide_tree: {"analysis": OBJECT, "names": OBJECT},
    plots.plan: {"plan": OBJECT},
    plots.profile: {"analysis": OBJECT},
    plots.scoring_matrix: {"analysis": OBJECT},
    plots.rewards: {"events": LIST, "paid": NESTED},
    plots.save: {"figure": OBJECT, "path": PATH},
    plots.save_all: PICTURE | {"folder": PATH},
    rudder.fit: RUDDER | {"episodes": NESTED, "returns": NESTED, "progress": OBJECT},
    rudder.load: {"path": PATH},
    align.minari.read: {"dataset": PATH, "events": OBJECT},
    align.minari.fit: {"dataset": PATH, "events": OBJECT},
    align.gymnasium.RedistributeReward: WRAPPER,
}
METHODS = {
    "encode": {"events": [*LIST, "key"]},
    "score": {"events": [*LIST, "key"]},
    "redistribute": {"events": [*LIST, "key"], "episode_return": [*NUMBER, None]},
    "redistribute_all": {"episodes": NESTED, "returns": NESTED},
    "rewards": {"event_ids": [*LIST, ["key"], None]},
    "step": {"carry": OBJECT, "event_id": COUNT},
    "save": {"path": PATH},
}


@pytest.fixture(scope="module")
def right():
    """A sound value for each argument that has no default."""
    analysis = align.analyze(DEMOS)
    values = dict.fromkeys(["demos", "sequences", "episodes", "trajectories"], DEMOS)
    values |= {"returns": [1, 2], "episode_return": 1, "events": DEMOS[0], "event_id": 0, "paid": [1, 1, 0]}
    values |= {
        "analysis": analysis,
        "model": analysis.model,
        "figure": Figure(),
        "env": gymnasium.make("FrozenLake-v1"),
    }
    return values | {"pssm": np.eye(2), "scores": np.eye(2), "path": "x.png", "folder": "x", "dataset": "x-v0"}


def check(function, wrong, right):
    parameters = inspect.signature(function).parameters.values()
    needed = [one.name for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD]
    for name, values in wrong.items():
        for value in values:
            with pytest.raises(align.InputError):
                function(**{one: right[one] for one in needed if one != name} | {name: value})
                pytest.fail(f"{name}={value!r} was accepted")


@pytest.mark.parametrize("function", WRONG, ids=lambda function: f"{function.__module__}.{function.__qualname__}")
def test_functions(function, right, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner = {"Model": right["model"], "Strategy": right["model"].strategies[0]}.get(function.__qualname__.split(".")[0])
    own = {events.cluster_features: {"demos": TABLES}, events.cluster_deltas: {"demos": TABLES}}
    own[events.cluster_images] = {"demos": [np.zeros((2, 8, 8, 3))]}
    own[align.prefix_scores] = {"events": IDS}
    check(types.MethodType(function, owner) if owner else function, WRONG[function], right | own.get(function, {}))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("kind", ["profile", "rudder"])
def test_methods(kind, name, right):
    model = right["model"] if kind == "profile" else rudder.load(SAMPLES / "v1_rudder.json")
    check(getattr(model, name), METHODS[name], right | {"carry": model.init()})


def test_the_table_has_every_public_function_and_argument():
    modules = align, events, plots, rudder, align.minari, align.gymnasium
    public = [getattr(module, name) for module in modules for name in module.__all__]
    for function in filter(inspect.isfunction, public):
        assert set(inspect.signature(function).parameters) - set(WRONG[function]) <= {"options", "learning", "title"}
