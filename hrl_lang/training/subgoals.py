"""Joins the two methods: finds sub-goals in a few demonstrations, and pays the learner for reaching them."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PyTree

import align
from align.events import DeltaEvents, EventDefinition
from hrl_lang import files, trees
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import curation
from hrl_lang.demos.frames import Frames
from hrl_lang.demos.store import Demonstrations, Episode
from hrl_lang.envs import Environment
from hrl_lang.envs.keygate import view
from hrl_lang.envs.keygate.env import KeyGateState
from hrl_lang.envs.redistribution import InOrder, RedistributeReward
from hrl_lang.errors import InputError

MODEL, NAMES = "alignment.json", "subgoals.json"
_VERSION = 1


class Subgoal(NamedTuple):
    event: str
    support: float  # The share of the demonstrations that have it at this place.
    sentence: str  # What the Setter most often had said when it happened. It is a name, and earns nothing.


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """What a run has found in its demonstrations."""

    agent: Agent
    model: align.Model
    subgoals: list[Subgoal]

    def paying(self, world: Environment) -> RedistributeReward:
        settings = self.agent.config["redistribution"]
        payer = InOrder.of(self.model, settings["agreement"]) if settings["in_order"] else self.model
        # `objects` holds only what the camera could see, so an agent that sees pixels is paid for the same events.
        sense = _objects if self.agent.foreign is None and self.agent.config["env"]["observation"] == "pixels" else None
        correction = settings["correction"]
        return RedistributeReward(world, payer, self._event, correction, keep_reward=not correction, sense=sense)

    def paid_along(self, observations: PyTree) -> Float[np.ndarray, " steps"]:
        """What each step between an episode's observations earns for sub-goals."""
        payer: Any = self.paying(self.agent.world()).model
        events = jax.vmap(self._event)(trees.index(observations, slice(-1)), trees.index(observations, slice(1, None)))
        return np.asarray(jax.lax.scan(payer.step, payer.init(), events)[1])

    def _event(self, before: PyTree, after: PyTree) -> Int[Array, ""]:
        clusters = self.model.definition.clusters
        assert isinstance(clusters, DeltaEvents)
        return clusters.ids(_summary(self.agent, before), _summary(self.agent, after))


def find(run: Path, agent: Agent, demos: Demonstrations | None, seed: int) -> None:
    """Aligns `redistribution.demos` successes, chosen by `seed`, and stores the result in the run."""
    settings = agent.config["redistribution"]
    chosen = _successes(demos, agent, settings["demos"], seed)
    frames = chosen.frames
    seen = view.along(jax.vmap(Frames.scene)(frames)) if isinstance(frames, Frames) else frames.observation
    rows = np.asarray(jax.vmap(lambda observation: _summary(agent, observation))(seen))
    tables = np.split(rows, chosen.starts[1:-1])

    clusters = align.events.cluster_deltas(tables, names=view.STATUS if agent.foreign is None else ())
    timed = [EventDefinition(clusters)(table) for table in tables]
    model = align.fit([list(events.values()) for events in timed], strategies=1, progress=False)
    model = dataclasses.replace(model, definition=EventDefinition(clusters.numbered_as(model.alphabet)))
    subgoals = _named(model, settings["agreement"], timed, chosen.episodes)
    if not subgoals:
        raise InputError("The demonstrations agree on no event; lower redistribution.agreement, or give others.")
    model.save(run / MODEL)
    files.write_header(run / NAMES, "sub-goal list", _VERSION, {"subgoals": [one._asdict() for one in subgoals]})


def read(run: Path, agent: Agent) -> Plan | None:
    """None for a run without redistribution."""
    if not agent.config["redistribution"]["demos"]:
        return None
    header = files.read_header(run / NAMES, "sub-goal list", _VERSION, "restore it from a copy")
    with files.reading(run / NAMES):
        return Plan(agent, align.load(run / MODEL), [files.checked(Subgoal(**one)) for one in header["subgoals"]])


def _successes(demos: Demonstrations | None, agent: Agent, count: int, seed: int) -> Demonstrations:
    episodes = demos.episodes if demos else []
    fitting = [n for n, one in enumerate(episodes) if one.success and (agent.foreign or one.task in agent.tasks)]
    if demos is None or len(fitting) < count:
        raise InputError(
            f"redistribution.demos is {count}, but {len(fitting)} demonstrations succeed in {', '.join(agent.tasks)}; "
            "lower it, or supply more."
        )
    return curation.select(demos, sorted(np.random.default_rng(seed).permutation(fitting)[:count].tolist()))


def _objects(state: KeyGateState) -> PyTree:
    return view.features(view.view_of(state.scene))


def _summary(agent: Agent, observation: PyTree) -> Float[Array, " features"]:
    return view.status(observation) if agent.foreign is None else ravel_pytree(observation)[0].astype(jnp.float32)


def _named(model: align.Model, agreement: float, timed: list[dict], episodes: Sequence[Episode]) -> list[Subgoal]:
    """A sub-goal's sentences are those that stood whenever its event happened."""
    heard: dict[object, collections.Counter] = collections.defaultdict(collections.Counter)
    for events, episode in zip(timed, episodes, strict=True):
        said = sorted((one for one in episode.utterances if one.role == "setter"), key=lambda one: one.step)
        for step, event in events.items():
            heard[event].update([one.text for one in said if one.step <= step][-1:])
    strategy = model.strategies[0]
    return [
        Subgoal(str(event), support, max(heard[event], key=heard[event].__getitem__, default=""))
        for column in strategy.columns(agreement)
        for event, support in [(strategy.consensus[column], strategy.support[column])]
    ]
