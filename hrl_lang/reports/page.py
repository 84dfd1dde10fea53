"""A finished run's report: one HTML file that needs nothing else."""

import base64
import math
from pathlib import Path

import jinja2

from hrl_lang import files
from hrl_lang.agents import agent as agents
from hrl_lang.reports import curves, episodes
from hrl_lang.training import config as configs
from hrl_lang.training import metrics, subgoals
from hrl_lang.training.run import read_evaluation

FILE = "report.html"
_MAX_FRAMES = 400  # A longer episode is sped up, since drawing it could take longer than the training did.


def write(run: Path, agent: agents.Agent) -> None:
    header, rows, result = agents.read_header(run), metrics.read(run), read_evaluation(run)
    recordings = [episodes.record(agent, task, result.seed) for task in agent.tasks] if agent.foreign is None else []
    if plan := subgoals.read(run, agent):
        recordings = [episodes.with_payments(recording, plan) for recording in recordings]
    speaks_elsewhere = agent.foreign is not None and "high" in agent.params
    unused = tuple(f"{role}." for role in ("low", "high", "flat") if role not in agent.params)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hrl_lang", "reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["data_url"] = _data_url
    page = templates.get_template("report.html.jinja").render(
        name=run.resolve().name,
        header=header,
        config=agent.config,
        settings={key: value for key, value in configs.flatten(agent.config).items() if not key.startswith(unused)},
        result=result,
        curves=rows and {"success": curves.success_by_task(rows), "losses": curves.cloning_losses(rows)},
        transcript=episodes.transcribe(agent, result.seed) if speaks_elsewhere else [],
        subgoals=plan.subgoals if plan else [],
        episodes=[(one, _animation(one), one.paid and curves.payments(one)) for one in recordings],
    )
    files.write_bytes(run / FILE, page.encode())


def _animation(recording: episodes.Recording) -> bytes:
    return episodes.to_gif(recording, speed=math.ceil(recording.steps / _MAX_FRAMES))


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
