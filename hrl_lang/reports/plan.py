"""An agent's plan as text and as a graph, and a picture of each of its sub-goals."""

import dataclasses
import io
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import align
from hrl_lang import files, progress, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.envs.interface import as_image
from hrl_lang.envs.protocol import Environment, State
from hrl_lang.reports.episodes import first_state
from hrl_lang.subgoals import stored

GRAPH = "plan.png"
_GAP = 8  # Pixels between the pictures before and after.


def announce(run: Path, agent: Agent) -> None:
    """Shows the plan before any time is spent on it."""
    align.plots.save(graph(agent), run / GRAPH)
    where = f"It is drawn in {run / GRAPH}, and you can rename its sentences in {run / stored.SENTENCES}."
    progress.note("\n".join(["The demonstrations show this plan:", *lines(agent), where]))


def predecessors(agent: Agent) -> list[str]:
    """For each step, the numbers of those that it waits for."""
    edges = sorted(agent.plan.edges) if agent.plan else []
    return [", ".join(str(i + 1) for i, j in edges if j == step) for step in range(len(agent.subgoals))]


def lines(agent: Agent, reached: list[float] | None = None) -> list[str]:
    """With `reached`, each has its share of episodes in place of its predecessors."""
    sentences = [progress.printable(sentence) for sentence in agent.subgoals]
    notes = (
        [f"{share:4.0%}" for share in reached] if reached else [one and f"after {one}" for one in predecessors(agent)]
    )
    width = max(map(len, sentences))
    return [
        f"{at:4}. {text:<{width}}  {note}".rstrip()
        for at, (text, note) in enumerate(zip(sentences, notes, strict=True), 1)
    ]


def graph(agent: Agent) -> Figure:
    assert agent.plan
    route = dataclasses.replace(agent.plan.strategies[0], steps=tuple(agent.subgoals))
    return align.plots.plan(align.Plan((route,), agent.sentences))


def write_pictures(run: Path, agent: Agent, seed: int) -> dict[str, bytes]:
    """By sentence, the world just before and after the agent first reaches it. Demonstrations cannot be drawn."""
    assert agent.guide
    env, pictures = agent.world.make(), {}
    for subgoal, states in _moments(agent, env, seed).items():
        pictures[agent.sentences[subgoal]] = picture = _side_by_side(env, states)
        (run / stored.PICTURES).mkdir(exist_ok=True)
        files.write_bytes(run / stored.PICTURES / f"{subgoal + 1}.png", picture)
    return pictures


def _moments(agent: Agent, env: Environment, seed: int) -> dict[int, list[State]]:
    assert agent.guide
    subgoals, keys = agent.guide.step_subgoals, rollout.level_keys(agent.world, agent.world.tasks[0], seed)
    moments: dict[int, list[State]] = {}
    earlier = None
    for steps in rollout.play(env, agent.pure_policy(env), keys):
        for subgoal in set(subgoals) - moments.keys():
            # In the order of time, the first has only just happened.
            if len(found := np.argwhere((np.asarray(steps.happened)[..., subgoals.index(subgoal)] & steps.running).T)):
                time, episode = found[0].tolist()
                previous = steps.state if time else earlier
                before = first_state(env, keys[episode]) if previous is None else _state(previous, episode, time - 1)
                moments[subgoal] = [before, _state(steps.state, episode, time)]
        if len(moments) == len(agent.sentences):
            break
        earlier = steps.state
    return moments


def _side_by_side(env: Environment, states: list[State]) -> bytes:
    images = [as_image(env.render_video(state), 96, 160) for state in states]
    sheet = Image.new("RGB", (len(images) * (images[0].width + _GAP) - _GAP, images[0].height), "white")
    for place, image in enumerate(images):
        sheet.paste(image, (place * (images[0].width + _GAP), 0))
    sheet.save(png := io.BytesIO(), format="png")
    return png.getvalue()


_state = jax.jit(lambda states, episode, time: trees.index(states, (episode, time)))
