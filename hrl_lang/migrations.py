"""Reads older file formats. The rest of the library sees only the current ones.

Runs: version 1 and version 2 had one config for all kinds of agent, and version 2 stored a plan as counters.
Demonstration sets are still at version 1, and `align` reads its own files.

An old run resumes with its own settings and is not rewritten. If a checkpoint holds its episodes in an older form, the
weights and the optimizer go on, and the episodes start anew.
"""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import align
from hrl_lang import files
from hrl_lang.config import Settings, for_roles
from hrl_lang.envs import Environment, identity
from hrl_lang.goals import plan_file, sentences
from hrl_lang.goals.goals import TOLERANCE, Goal
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.readings import Patterns, Reading
from hrl_lang.goals.sequences import FINISH

_COUNTERS, _ORDER = "counters.json", "plan.json"
# For each setting that version 1 lacks, the value that gives its runs' behaviour, if the preset's might not.
_VERSION_1_VALUES = {
    **{"turn.steps": 8, "turn.until_reached": False, "turn.standing_orders": False, "demos.slow_share": 0.0},
    **for_roles("low", {"drills": 0, "w_bc": 1.0, "w_rl": 0.0}),
    **for_roles("low high flat", {"network.any_image_layout": False, "network.remembers_objects": False}),
}
# Settings whose defaults, in KeyChain or in the `quick` preset, differ from those of version 2.
_CHANGED_SINCE_2 = {
    *("demos.chain_share", "demos.episodes", "demos.on_task_share", "evaluation.curve_points"),
    *("high.warm_up_share", "high.updates", "high.batch", "high.envs"),
}
# For each older version, the fields that our own classes have gained since.
_NEWER_FIELDS: dict[int, dict[str, tuple[str, ...]]] = {
    1: {"Model": ("plan",), "RedistributeReward": ("profile", "reversals", "discount")},
    2: {"RedistributeReward": ("discount",)},
}


def run_header(version: int, fields: dict[str, Any], stored: Settings) -> tuple[dict[str, Any], Settings]:
    """A header's fields and settings, as today's version has them."""
    settings = {"demos.successes_only": False, **(_VERSION_1_VALUES if version == 1 else {}), **stored}
    if version >= 3:
        return fields, settings
    if checksum := fields.pop("env_fingerprint", None) or fields.get("env_checksum"):
        fields["env_checksum"] = [version, checksum]
    has_plan = stored["agent"] == "subgoals"
    # They did not note which settings the user chose. Where the presets have changed since, none is assumed.
    chosen = sorted(stored.keys() - _CHANGED_SINCE_2) if version == 2 and not has_plan else ["agent", "low.source"]
    return fields | {"overridden": chosen, "steps": None}, settings | ({"turn.until_reached": True} if has_plan else {})


def older_identity(fields: Mapping[str, Any], env: Environment | None) -> dict[str, Any]:
    """For an older run: the checksum of `env`, made as its version did. Version 1 left out classes and adapters."""
    if env is None or "env_checksum" not in fields:
        return {}
    version = fields["env_checksum"][0]

    def of_object(value: Any, summary: Callable[[Any], Any]) -> Any:
        name = type(value).__name__
        if not dataclasses.is_dataclass(value):
            return name if version == 1 else identity.of_object(value, summary)
        is_ours = type(value).__module__.startswith(("align.", "hrl_lang."))
        newer = (
            (_NEWER_FIELDS[version] | {"Hosted": ("ends_at_success", "is_watched")}).get(name, ()) if is_ours else ()
        )
        known = {field: part for field, part in identity.fields_of(value).items() if field not in newer}
        known |= {"keep_reward": bool(known["keep_reward"])} if "profile" in newer else {}
        return summary(known) if version == 1 else [name, summary(known)]

    return {"env_checksum": [version, identity.checksum(env, of_object)]}


def restorable(stored: Mapping[str, tuple[int, ...]], wanted: Mapping[str, tuple[int, ...]]) -> set[str]:
    """Returns the names of the `wanted` arrays to take from a checkpoint. Both arguments map names to shapes.

    Arrays that an older checkpoint lacks start afresh. So do the episodes in progress, if it has them in another form.
    """
    episodes_fit = all(wanted.get(name) == shape for name, shape in stored.items() if name.startswith("actors."))
    return {
        name
        for name in wanted
        if name.startswith(("params.", "optimizer.")) or (name in stored and (episodes_fit or "actors." not in name))
    }


def has_older_plan(run: Path) -> bool:
    return (run / _COUNTERS).exists()


def older_plan(run: Path, env: Environment) -> Plan:
    """Reads a plan of version 2, which has a sentence for each counter, and each counter's minimum for each step."""
    stored = files.read_header(run / _COUNTERS, "list of counters", 1, "restore it from a copy")
    with files.reading(run / _ORDER):
        order: Any = align.load(run / _ORDER)
        steps, edges, before = list(map(str, order.steps)), tuple(order.edges), order.strategies[0].before
    with files.reading(run / _COUNTERS):
        events = [f"{'+' if one['sign'] > 0 else '-'}{one['name']}" for one in stored["counters"]]
        goals, needs = [], []
        for step, (event, least) in enumerate(zip(steps, stored["needs"], strict=True)):
            at = events.index(event) if event != "finish" else None
            goals.append(FINISH if at is None else _goal(stored["counters"][at], least[at] + stored["units"][at], env))
            met = (
                i
                for i in range(step)
                if before[i, step] and goals[i].target <= least[events.index(steps[i])] + TOLERANCE
            )
            needs += [(0, i, step) for i in {(goals[i].event, goals[i].value): i for i in met}.values()]
        plan = Plan(tuple(goals), edges, (tuple(range(len(goals))),), tuple(needs), float(stored["task_return"]))
    renamed = run / plan_file.SENTENCES
    names = plan_file.read_sentences(renamed, len(plan.events))[0] if renamed.exists() else None
    return plan.renamed(sentences.for_steps(plan.goals, names))


def _goal(counter: dict[str, Any], level: float, env: Environment) -> Goal:
    name, part, value = counter["name"], counter["part"], counter["value"]
    if patterns := counter.get("patterns"):
        prototypes, thresholds, appears, least_length = patterns
        seen = Patterns(part, tuple(map(tuple, prototypes)), tuple(thresholds), tuple(appears), least_length)
        reading = Reading(name, "picture", name, patterns=seen)
    elif part is not None:
        reading = Reading(name, "observation", part, tuple(counter["entries"]), value)
    elif name == "door open" and env.parts_with_features:
        # MiniGrid's adapter had this flag. The cell ahead is an open door just if its kind and state add up to 4.
        side = env.observation_spec["image"].shape[0]
        ahead = 3 * (side * (side // 2) + side - 2)
        return Goal("", Reading(name, "observation", "image", (ahead, ahead + 3, 2)), "is", 4.0)
    else:
        reading = Reading(name, "feature", name)
    return Goal("", reading, "rises to" if counter["sign"] > 0 else "falls to", counter["sign"] * level)
