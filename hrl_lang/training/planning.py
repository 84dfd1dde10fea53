"""The part of a request that concerns a plan: whether there is one, where it comes from, and which learner it gets."""

import zlib
from pathlib import Path
from typing import Any

from hrl_lang import progress
from hrl_lang.agents.agent import Agent
from hrl_lang.config import GoalsConfig, OffPolicyConfig
from hrl_lang.demos import verdicts
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.goals import find, labels, plan_file
from hrl_lang.goals.agent import PlanAgent
from hrl_lang.goals.plan import Plan
from hrl_lang.training import choice, folder
from hrl_lang.training.settings import Draft

_FEWER_EPISODES = {"evaluation.episodes": OffPolicyConfig().evaluation.episodes}  # The preset has V-trace's.


def plan_for_new_run(
    run: Path, draft: Draft, world: World, demos: Demonstrations, fields: dict[str, Any]
) -> tuple[Plan, int] | None:
    """Returns the plan in `demos` and the random steps spent on it, or None for a begun, narrated or flat run."""
    wants_flat = any(key.startswith(("agent", "flat.", "redistribution.")) for key in draft.overrides)
    if (run / folder.HEADER).exists() or demos.is_narrated or wants_flat:
        return None
    try:
        return find.find(verdicts.until_success(demos), world.make())
    except find.NoPlan as error:
        has_success = any(episode.success for episode in demos.episodes)
        learner = draft.overrides.get("learner") or choice.choose(world.make(), fields["success_rule"], None).learner
        if has_success and learner == "off_policy":
            progress.note(f"The plan has only one step, since {error.cause}. For more, {error.cure}.")
            return find.ONE_STEP, 0
        progress.note(f"The agent will be flat, since {error.cause}. For one with sub-goals, {error.cure}.")
        return None


def adopt(
    run: Path,
    draft: Draft,
    world: World,
    demos: Demonstrations | None,
    source: Agent | None,
    path: Path | None,
    found: tuple[Plan, int] | None,
    fields: dict[str, Any],
) -> Plan | None:
    """Returns the agent's plan, if it has one. Adds horizons that suit it to `draft`, and its origin to `fields`."""
    if source and isinstance(source, PlanAgent) != (draft["agent"] == "subgoals"):
        has, cure = ("a", "use") if isinstance(source, PlanAgent) else ("no", "drop")
        raise InputError(f"The run to start from has {has} plan; {cure} --preset=subgoals.")
    if path and (source or draft["agent"] != "subgoals"):
        why = "the run to start from brings its own" if source else f"the agent is {draft['agent']}"
        raise InputError(f"--plan has no effect, since {why}; drop it.")
    if demos is None or draft["agent"] != "subgoals":
        return None
    env, fields["given_plan"] = world.make(), None
    if isinstance(source, PlanAgent):
        if fields["init"] and not (run / folder.HEADER).exists():
            progress.note(_changes(source.steps, demos, env))
        if isinstance(source.config, OffPolicyConfig):  # More cloning would undo what its actor has learned.
            low = source.config.low
            draft.suggest(
                {"low.cloning_updates": 0, "low.updates": max(low.updates - low.cloning_updates, low.updates // 2)}
            )
            draft.suggest(_FEWER_EPISODES)
        return source.steps
    if path:
        plan = labels.measured(plan_file.read(path, env), find.successes(demos), env)
        if folder.has_plan(run) and folder.read_plan(run, env).sentences != plan.sentences:
            progress.note(f"A run keeps its own sentences. To rename them, edit {run / plan_file.SENTENCES}.")
        fields["given_plan"] = zlib.crc32(repr(plan.renamed([""] * len(plan.goals))).encode())
    elif folder.has_plan(run):
        plan, fields["random_steps"] = folder.read_plan(run, env), folder.read_header(run).fields.get("random_steps", 0)
    else:
        plan, fields["random_steps"] = found or find.find(demos, env)
    _choose_learner(run, draft, env, plan, fields)
    labelled = labels.Labels.of(plan, demos, env)
    if draft["learner"] == "off_policy":
        draft.suggest(_FEWER_EPISODES)
        draft.suggest(labelled.off_policy_settings([at for at, one in enumerate(demos.episodes) if one.success]))
    else:
        draft.suggest(labelled.suggested_settings())
    return plan


def _changes(kept: Plan, demos: Demonstrations, env: Environment) -> str:
    """Describes how the plan of `demos` differs from `kept`, which stays because the weights know only its steps."""
    try:
        found = find.find(demos, env)[0]
    except find.NoPlan as error:
        return f"These demonstrations alone would give no plan, since {error.cause}."

    def steps(plan: Plan) -> dict[tuple, str]:
        tests = [(goal.reading.name, goal.test, None if goal.is_threshold else goal.value) for goal in plan.goals]
        return {(test, tests[:at].count(test)): plan.sentences[at] for at, test in enumerate(tests)}

    old, new = steps(kept), steps(found)
    changes = [f"adds {new[step]!r}" for step in new if step not in old]
    changes += [f"drops {old[step]!r}" for step in old if step not in new]
    pairs = [{(names[i], names[j]) for i, j in plan.edges} for plan, names in ((kept, [*old]), (found, [*new]))]
    if not (changes := changes or (["has another order"] if pairs[0] != pairs[1] else [])):
        return "The plan of these demonstrations has the same steps, in the same order."
    return f"The plan of these demonstrations {', '.join(changes)}. To learn that one, train without --init."


def _choose_learner(run: Path, draft: Draft, env: Environment, plan: Plan, fields: dict[str, Any]) -> None:
    """Sets the learner in `draft`. A resumed run keeps its own, and a setting that only one learner has selects it."""
    rule, given = fields.get("success_rule"), draft.overrides.keys()
    ours, theirs = (kind().settings.keys() for kind in (OffPolicyConfig, GoalsConfig))
    if (run / folder.HEADER).exists():
        draft.suggest({"learner": folder.read_header(run).settings.get("learner", "vtrace")})
    elif given & (ours ^ theirs) or "learner" in given:
        draft.suggest({"learner": "off_policy" if given & (ours - theirs) else "vtrace"})
        fields["learner_reason"] = str(choice.Choice(draft["learner"], "the settings ask for it"))
    else:
        chosen = choice.choose(env, rule, plan)
        draft.suggest({"learner": chosen.learner})
        fields["learner_reason"] = str(chosen)
    if draft["learner"] == "off_policy" and (why := choice.obstacle(env, rule)):
        raise InputError(f"The off-policy learner cannot be used, since {why}; set learner to vtrace.")
