"""A run's report: one HTML file that needs nothing else, and beside it a video."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2

import align
from hrl_lang import files
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.goals import moments, plan_file
from hrl_lang.goals.agent import PlanAgent
from hrl_lang.reports import curves, episodes, plan
from hrl_lang.training import folder, metrics, redistribution, request
from hrl_lang.training.evaluation import Evaluation

VIDEO = "episode.gif"
_HOSTED_LEVELS = 2  # How many levels of a hosted environment are played to find pictures of the plan's steps.
# A longer episode is sped up, since drawing it could take longer than the training did.
_MAX_FRAMES, _MAX_HOSTED_FRAMES = 480, 64  # In all videos together.


def is_due(run: Path) -> bool:
    """Whether there is no report, or the sentences were renamed after it."""
    report, sentences = run / folder.REPORT, run / plan_file.SENTENCES
    return not report.exists() or (sentences.exists() and sentences.stat().st_mtime > report.stat().st_mtime)


def steps_taken(run: Path, result: Evaluation | None) -> str:
    """All the steps of the environment that a run took, in words."""
    training, evaluating = metrics.steps_taken(metrics.read(run))
    random = folder.read_header(run).fields.get("random_steps", 0)
    parts = {
        "in training": training,
        "of random play": random,
        "in evaluations": evaluating + (result.steps if result else 0),
    }
    return ", ".join(f"{count:,} {what}" for what, count in parts.items() if count or what == "in training")


def against_cloning(rows: list[dict[str, Any]], result: Evaluation | None) -> str:
    """Returns a comparison with cloning alone. It is empty unless the agent was evaluated before its first RL step."""
    cloned = [rate for row in rows if not row["env_steps"] for name, rate in row.items() if name.startswith("success/")]
    if not (cloned and result and result.success and any("reached/1" in row for row in rows)):
        return ""
    text = f"Cloning alone succeeded in {cloned[-1]:.0%} of its episodes."
    if max(result.success.values()) > cloned[-1]:
        return text
    return f"{text} Training did no better, and the run keeps the weights that did best."


def summary(run: Path, agent: Agent) -> str:
    """What `hrl-lang train` prints at its end."""
    lines = [(result := folder.read_evaluation(run)).table()]
    if isinstance(agent, PlanAgent):
        lines += [
            "",
            *plan.table(agent.steps, ["reached", "done as announced", "done on command"], *plan.percentages(result)),
        ]
        lines += ["", advice] if (advice := plan.advice(agent.steps, result)) else []
    lines += ["", note] if (note := against_cloning(metrics.read(run), result)) else []
    video = [f"Video: {run / VIDEO}"] if (run / VIDEO).exists() else []
    return "\n".join([*lines, "", f"Steps: {steps_taken(run, result)}", *video, f"Report: {run / folder.REPORT}"])


def write(run: Path, agent: Agent, result: Evaluation | None) -> None:
    """`result` is None for a run that was stopped before its agent could play."""
    header, rows = folder.read_header(run), metrics.read(run)
    recordings = _recordings(agent, result) if result else []
    if subgoals := redistribution.read(run, agent):
        recordings = [episodes.with_payments(recording, subgoals) for recording in recordings]
    frames = (_MAX_HOSTED_FRAMES if agent.world.make().is_hosted else _MAX_FRAMES) / max(1, len(recordings))
    videos = [one.gif(speed=math.ceil(one.steps / frames)) if one.can_draw else None for one in recordings]
    if videos and videos[0]:
        files.write_bytes(run / VIDEO, videos[0])
    unused = request.unused(agent.config, agent.world, bool(header.fields["demos"]))
    untrained = tuple(f"{role}." for role in agent.config.optional_roles if all(row["stage"] != role for row in rows))
    page = template("report").render(
        name=run.resolve().name,
        header=header.fields,
        config=header.settings,
        settings={
            key: value for key, value in header.settings.items() if not (key in unused or key.startswith(untrained))
        },
        result=result,
        is_finished=folder.is_finished(run),
        has_passed=any(row.get("passed") for row in rows),
        steps=steps_taken(run, result),
        against_cloning=against_cloning(rows, result),
        curves={
            "success": curves.success_by_task(rows, isinstance(agent, PlanAgent)),
            "losses": curves.cloning_losses(rows),
        },
        plan=_plan(run, agent, result, any(videos) and agent.world.make().can_replay)
        if result and isinstance(agent, PlanAgent)
        else None,
        subgoals=subgoals.named if subgoals else [],
        episodes=[
            (one, video, one.paid and curves.payments(one)) for one, video in zip(recordings, videos, strict=True)
        ],
    )
    files.write_bytes(run / folder.REPORT, page.encode())


def template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hrl_lang", "reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["data_url"] = _data_url
    return templates.get_template(f"{name}.html.jinja")


def _recordings(agent: Agent, result: Evaluation) -> list[episodes.Recording]:
    """Records the first level of each task, and the first that the agent failed."""
    levels = [(task, level) for task in agent.world.tasks for level in sorted({0, result.first_failure.get(task, 0)})]
    return [episodes.record(agent, task, result.seed, level) for task, level in levels]


def _plan(run: Path, agent: PlanAgent, result: Evaluation, can_draw: bool) -> dict[str, Any]:
    align.plots.save(graph := plan.graph(agent.steps), run / plan.GRAPH)
    env, pictures = agent.world.make(), {}
    count = _HOSTED_LEVELS if env.is_hosted else agent.episodes_at_once
    keys = rollout.level_keys(agent.world, agent.world.tasks[0], result.seed, count=count)
    played = rollout.play(env, agent.pure_policy(env), keys)
    for step, states in sorted(moments.in_play(played, len(agent.subgoals)).items()) if can_draw else ():
        pictures[agent.subgoals[step]] = picture = plan.png(plan.side_by_side(env, states))
        (run / plan.PICTURES).mkdir(exist_ok=True)
        files.write_bytes(run / plan.PICTURES / f"{step + 1}.png", picture)
    columns = agent.subgoals, plan.predecessors(agent.steps), *plan.percentages(result)
    return {
        "graph": curves.svg(graph),
        "steps": list(zip(*columns, strict=True)),
        "advice": plan.advice(agent.steps, result),
        "routes": agent.steps.routes,
        "has_chooser": "high" in agent.params,
        "pictures": pictures,
    }


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
