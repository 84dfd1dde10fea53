"""A plan as text and as pictures, with the evidence for it."""

import dataclasses
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import align
from hrl_lang import progress
from hrl_lang.agents.agent import Agent
from hrl_lang.envs.interface import as_image
from hrl_lang.envs.protocol import Environment, State
from hrl_lang.goals import plan_file
from hrl_lang.goals.agent import PlanAgent
from hrl_lang.goals.labels import Labels
from hrl_lang.goals.moments import Moments
from hrl_lang.goals.plan import Plan
from hrl_lang.training.evaluation import Evaluation

GRAPH, PICTURES = "plan.png", "pictures"
_GAP = 8  # Pixels between the pictures before and after.
_NOTABLE_LOSS = 0.1  # A share of the episodes.
_MOST_COLUMNS = 12  # Demonstrations, in the printed evidence.


@dataclasses.dataclass(frozen=True, repr=False)
class Findings:
    """What `hrl_lang.plan` gives. Print it, or read `steps`, `edges`, `routes` and `times`."""

    labels: Labels

    @property
    def steps(self) -> list[str]:
        return list(self.labels.plan.sentences)

    @property
    def edges(self) -> list[tuple[int, int]]:
        return list(self.labels.plan.edges)

    @property
    def routes(self) -> list[list[int]]:
        return list(map(list, self.labels.plan.routes))

    @property
    def times(self) -> list[list[int | None]]:
        """For each step and each successful demonstration, after how many actions it was reached, if it was."""
        return [[None if time < 0 else time for time in row] for row in self.labels.times.T.tolist()]

    def as_dict(self) -> dict[str, Any]:
        tests = [plan_file.when(goal) for goal in self.labels.plan.goals]
        return {"steps": self.steps, "edges": self.edges, "routes": self.routes, "when": tests, "times": self.times}

    def __repr__(self) -> str:
        plan, lengths = self.labels.plan, [len(own) - 1 for own in self.labels.reached]
        tests = [progress.printable(plan_file.when(goal)) for goal in plan.goals]
        columns = [*(["-" if time is None else str(time) for time in row] for row in self.times), [*map(str, lengths)]]
        evidence = [" ".join(f"{cell:>{len(str(max(lengths)))}}" for cell in row[:_MOST_COLUMNS]) for row in columns]
        shown = "each" if len(lengths) <= _MOST_COLUMNS else f"the first {_MOST_COLUMNS}"
        header = ["after", "counts when", f"reached at this step of {shown} of {len(lengths)} successes"]
        rows = table(plan, header, predecessors(plan), tests, evidence[:-1], footer=["", "its length", evidence[-1]])
        return "\n".join([*rows, *_routes(plan, np.bincount(self.labels.routes, minlength=len(plan.routes)))])


def announce(run: Path, init: str | None, agent: Agent) -> None:
    """Shows the plan, if there is one, before any time is spent on it. `init` is the run that it was taken from."""
    if isinstance(agent, PlanAgent):
        align.plots.save(graph(plan := agent.steps), run / GRAPH)
        where = f"It is drawn in {run / GRAPH}, and you can rename its sentences in {run / plan_file.SENTENCES}."
        title = f"The plan is that of {init}, and not found anew in the demonstrations:" if init else "The plan:"
        progress.note("\n".join([title, *table(plan, ["after"], predecessors(plan)), *_routes(plan), where]))


def predecessors(plan: Plan) -> list[str]:
    """For each step, the numbers of those that it waits for."""
    return [", ".join(str(i + 1) for i, j in plan.edges if j == step) for step in range(len(plan.goals))]


def percentages(result: Evaluation) -> list[list[str]]:
    """The columns `reached`, `kept` and `obeyed`. An evaluation of an earlier release has only the first."""
    columns = result.reached, result.kept, result.obeyed
    return [["-" if share is None else f"{share:.0%}" for share in own or [None] * len(columns[0])] for own in columns]


def advice(plan: Plan, result: Evaluation) -> str:
    """Names the step at which most episodes are lost, along the route that they follow best. Empty if few are."""
    reached = np.array(result.reached)
    if not len(reached) or min(result.success.values(), default=0) > 1 - _NOTABLE_LOSS:
        return ""
    route = max(plan.routes, key=lambda steps: reached[list(steps)].mean())
    before = {at: min((reached[i] for i, j in plan.edges if j == at and i in route), default=1) for at in route}
    if before[step := max(route, key=lambda at: before[at] - reached[at])] - reached[step] < _NOTABLE_LOSS:
        return ""
    return (
        f"The chain breaks at step {step + 1}, {plan.sentences[step]!r}: {before[step] - reached[step]:.0%} of the "
        "episodes get that far and no further. More demonstrations of this step would help most."
    )


def table(plan: Plan, header: Sequence[str], *columns: Sequence[str], footer: Sequence[str] = ()) -> list[str]:
    """A line for each step, with its number and its sentence before the `columns`."""
    sentences = [f"{number:4}. {progress.printable(text)}" for number, text in enumerate(plan.sentences, 1)]
    rows = [["", *header], *zip(sentences, *columns, strict=True), *([["", *footer]] if footer else [])]
    return progress.aligned(rows)


def graph(plan: Plan) -> Figure:
    """Draws all routes in one graph, so that each step has the same number as in the printed table."""
    return align.plots.plan(align.Plan((align.Route(plan.sentences, plan.edges),), plan.sentences))


def evidence(labels: Labels, env: Environment, moments: Moments) -> Figure:
    """A row for each step: where it was reached along each demonstration and, if there is one, a picture of it."""
    plan, lengths = labels.plan, np.array([len(own) - 1 for own in labels.reached])
    figure = Figure((9, min(1 + 1.3 * len(plan.goals), 100)), layout="constrained")
    rows = figure.subplots(len(plan.goals), 2, squeeze=False, width_ratios=(2, 1 if moments else 1e-3))
    for step, (times, (timeline, picture)) in enumerate(zip(labels.times.T, rows, strict=True)):
        numbers, goal = np.arange(1, len(lengths) + 1), plan.goals[step]
        timeline.hlines(numbers, 0, lengths, color="#d5d9e2")
        timeline.plot(times[times >= 0], numbers[times >= 0], "o", color="#2f6fde", markersize=4, clip_on=False)
        timeline.set(xlim=(0, lengths.max()), ylim=(len(lengths) + 0.5, 0.5), yticks=[], ylabel="demos")
        title = f"{step + 1}. {goal.sentence}  ({plan_file.when(goal)})"
        timeline.set_title(title, loc="left", fontsize=10, parse_math=False)
        timeline.spines[["top", "right"]].set_visible(False)
        picture.set_axis_off()
        if step in moments:
            picture.imshow(side_by_side(env, moments[step]))
            picture.set_title("before and after, on a new level", fontsize=8, color="#5a6070")
    rows[-1, 0].set_xlabel("step of the demonstration")
    return figure


def side_by_side(env: Environment, states: Sequence[State]) -> Image.Image:
    images = [as_image(env.render_video(state), 96, 160) for state in states]
    sheet = Image.new("RGB", (len(images) * (images[0].width + _GAP) - _GAP, images[0].height), "white")
    for place, image in enumerate(images):
        sheet.paste(image, (place * (images[0].width + _GAP), 0))
    return sheet


def png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), format="png")
    return file.getvalue()


def _routes(plan: Plan, counts: Sequence[int] | np.ndarray = ()) -> list[str]:
    """Returns a line for each route, or no lines if there is just one route."""
    lines = [f"Route {at}: steps {', '.join(str(step + 1) for step in own)}" for at, own in enumerate(plan.routes, 1)]
    lines = [f"{line}, in {count} demonstrations" for line, count in zip(lines, counts, strict=False)] or lines
    return lines if len(lines) > 1 else []
