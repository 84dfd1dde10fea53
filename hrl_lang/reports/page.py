"""A finished run's report: one HTML file that needs nothing else."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2

import align
from hrl_lang import files
from hrl_lang.agents.agent import Agent
from hrl_lang.reports import curves, episodes, plan
from hrl_lang.subgoals import alignment, stored
from hrl_lang.training import folder, metrics, settings
from hrl_lang.training.evaluation import Evaluation

_MAX_FRAMES = 400  # A longer episode is sped up, since drawing it could take longer than the training did.


def is_due(run: Path) -> bool:
    """Whether there is no report, or the sentences were renamed after it."""
    report, sentences = run / folder.REPORT, run / stored.SENTENCES
    return not report.exists() or (sentences.exists() and sentences.stat().st_mtime > report.stat().st_mtime)


def write(run: Path, agent: Agent) -> None:
    header, rows, result = folder.read_header(run), metrics.read(run), folder.read_evaluation(run)
    recordings = [episodes.record(agent, task, result.seed) for task in agent.world.tasks]
    if subgoals := alignment.read(run, agent):
        recordings = [episodes.with_payments(recording, subgoals) for recording in recordings]
    unused = settings.unused(agent.config, agent.world.unused)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hrl_lang", "reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["data_url"] = _data_url
    page = templates.get_template("report.html.jinja").render(
        name=run.resolve().name,
        header=header.fields,
        config=agent.config,
        settings={key: value for key, value in agent.config.settings.items() if key not in unused},
        result=result,
        curves={"success": curves.success_by_task(rows), "losses": curves.cloning_losses(rows)},
        plan=agent.guide and _plan(run, agent, result, recordings[0].can_draw),
        subgoals=subgoals.named if subgoals else [],
        episodes=[(one, _animation(one), one.paid and curves.payments(one)) for one in recordings],
    )
    files.write_bytes(run / folder.REPORT, page.encode())


def _plan(run: Path, agent: Agent, result: Evaluation, can_draw: bool) -> dict[str, Any]:
    align.plots.save(graph := plan.graph(agent), run / plan.GRAPH)
    pictures = plan.write_pictures(run, agent, result.seed) if can_draw else {}
    return {
        "graph": curves.svg(graph),
        "steps": list(zip(agent.subgoals, plan.predecessors(agent), result.reached, strict=True)),
        "pictures": {sentence: pictures[sentence] for sentence in agent.sentences if sentence in pictures},
    }


def _animation(recording: episodes.Recording) -> bytes | None:
    return recording.gif(speed=math.ceil(recording.steps / _MAX_FRAMES)) if recording.can_draw else None


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
