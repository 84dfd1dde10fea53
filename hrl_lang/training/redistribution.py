"""For an agent with sentences: aligns a few demonstrations, and moves its reward to the sub-goals that they share.

The changes of the environment's `event_features` are clustered into events. In the key and gate world those features
are four answers that we chose: holding a key, upstairs, an open gate in view, and both sensors in view. Each sub-goal
is named by what the Setter most often said at the time. By default only the next sub-goal is rewarded, and all the
rewards add up to 1. Without the correction the best policy could differ from the task's.
"""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PyTree

import align
from align.events import DeltaEvents, EventDefinition
from hrl_lang import files, trees
from hrl_lang.agents.agent import Agent
from hrl_lang.config import RedistributionConfig, SentencesConfig
from hrl_lang.demos import curation
from hrl_lang.demos.demonstrations import Demonstrations, Episode
from hrl_lang.envs import Environment, observations
from hrl_lang.envs.redistribution import RedistributeReward
from hrl_lang.errors import InputError

MODEL, NAMES = "alignment.json", "subgoals.json"
_VERSION = 1


class Subgoal(NamedTuple):
    event: str
    support: float  # The share of the demonstrations that have it at this place.
    sentence: str  # What the Setter most often had said when it happened. It is a name, and earns nothing.


class Line(struct.PyTreeNode):
    """Sub-goals in a fixed order. Only the next one counts, so the carry is just the number reached."""

    plan: align.Plan = struct.field(pytree_node=False)

    @classmethod
    def of(cls, model: align.Model, agreement: float) -> "Line":
        # Counting early events would let a player earn a repeated sub-goal by undoing and redoing its first occurrence.
        return cls(align.Plan.line(model.subgoals(agreement), model.alphabet, counts_early=False))

    def init(self) -> Int[Array, ""]:
        return jnp.int32(0)

    def step(self, reached: Int[Array, ""], event: Int[Array, ""]) -> tuple[Int[Array, ""], Float[Array, ""]]:
        is_event = np.equal.outer(self.plan.encode(self.plan.steps), np.arange(len(self.plan.alphabet)))
        counts = (jnp.arange(len(is_event)) < reached).astype(jnp.int32) @ is_event.astype(np.int32)
        carry, reward = self.plan.step(self.plan.after(counts), event)
        return jnp.sum(self.plan.done(carry), dtype=jnp.int32), jnp.asarray(reward)


@dataclasses.dataclass(frozen=True, eq=False)
class Subgoals:
    """The sub-goals that a run has found in its demonstrations."""

    agent: Agent
    model: align.Model
    named: list[Subgoal]

    def wrap(self, env: Environment) -> RedistributeReward:
        """Returns `env` with rewards for the sub-goals."""
        settings, observer = _settings(self.agent), env.event_observer
        model = Line.of(self.model, settings.agreement) if settings.in_order else self.model
        sense = None if observer is env else observer.observe
        return RedistributeReward(env, model, self._event, settings.correction, sense=sense, profile=True)

    def paid_along(self, observations: PyTree) -> Float[np.ndarray, " steps"]:
        """Returns the sub-goal reward of each step between an episode's observations."""
        model: Any = self.wrap(self.agent.world.make()).model
        events = jax.vmap(self._event)(trees.index(observations, slice(-1)), trees.index(observations, slice(1, None)))
        return np.asarray(jax.lax.scan(model.step, model.init(), events)[1])

    def _event(self, before: PyTree, after: PyTree) -> Int[Array, ""]:
        clusters = self.model.definition.clusters
        assert isinstance(clusters, DeltaEvents)
        env = self.agent.world.make()
        # The environment may have gained `event_features` after the run found its events in whole observations.
        read = _reader(env, set(clusters.features) == set(env.event_features(before) or ()))
        return clusters.ids(read(before), read(after))


def find(run: Path, agent: Agent, demos: Demonstrations | None, seed: int) -> None:
    """Aligns `redistribution.demos` successes, chosen by `seed`, and stores the result in the run."""
    settings, env = _settings(agent), agent.world.make()
    chosen = _successes(demos, agent, settings.demos, seed)
    seen = jax.jit(jax.vmap(lambda frame: frame.observe(env.event_observer)))(chosen.frames)
    names = tuple(env.event_features(trees.index(seen, 0)) or ()) if settings.named_features else ()
    tables = np.split(np.asarray(jax.jit(jax.vmap(_reader(env, bool(names))))(seen)), chosen.starts[1:-1])

    clusters = align.events.cluster_deltas(tables, names=names)
    timed = [EventDefinition(clusters)(table) for table in tables]
    model = align.fit([list(events.values()) for events in timed], strategies=1, progress=False)
    model = dataclasses.replace(model, definition=EventDefinition(clusters.numbered_as(model.alphabet)))
    subgoals = _named(model, settings.agreement, timed, chosen.episodes)
    if not subgoals:
        raise InputError("The demonstrations agree on no event; lower redistribution.agreement, or give others.")
    model.save(run / MODEL)
    files.write_header(run / NAMES, "sub-goal list", _VERSION, {"subgoals": [one._asdict() for one in subgoals]})


def read(run: Path, agent: Agent) -> Subgoals | None:
    """Returns the run's stored sub-goals, or None for a run without redistribution."""
    if not agent.config.values.get("redistribution.demos"):
        return None
    header = files.read_header(run / NAMES, "sub-goal list", _VERSION, "restore it from a copy")
    with files.reading(run / NAMES):
        if not isinstance(model := align.load(run / MODEL), align.Model):
            raise ValueError(f"{MODEL} holds no alignment model")
        return Subgoals(agent, model, [files.checked(Subgoal(**one)) for one in header["subgoals"]])


def _settings(agent: Agent) -> RedistributionConfig:
    assert isinstance(agent.config, SentencesConfig)
    return agent.config.redistribution


def _successes(demos: Demonstrations | None, agent: Agent, count: int, seed: int) -> Demonstrations:
    episodes = demos.episodes if demos else []
    other_tasks = set(agent.world.playable) - set(agent.world.tasks)
    fitting = [number for number, one in enumerate(episodes) if one.success and one.task not in other_tasks]
    if demos is None or len(fitting) < count:
        raise InputError(
            f"redistribution.demos is {count}, but {len(fitting)} demonstrations succeed in "
            f"{', '.join(agent.world.tasks)}; lower it, or supply more."
        )
    return curation.select(demos, sorted(np.random.default_rng(seed).permutation(fitting)[:count].tolist()))


def _reader(env: Environment, named: bool) -> Callable[[PyTree], Float[Array, " features"]]:
    return functools.partial(_features, env) if named else _whole


def _features(env: Environment, observation: PyTree) -> Float[Array, " features"]:
    if (named := env.event_features(observation)) is None:
        return _whole(observation)
    return jnp.stack([jnp.asarray(value, jnp.float32) for value in named.values()])


def _whole(observation: PyTree) -> Float[Array, " features"]:
    return ravel_pytree(observations.flat(observation))[0].astype(jnp.float32)


def _named(model: align.Model, agreement: float, timed: list[dict], episodes: Sequence[Episode]) -> list[Subgoal]:
    """Returns the sub-goals, each named by the sentence that was most often the latest when its event happened."""
    heard: dict[object, collections.Counter] = collections.defaultdict(collections.Counter)
    for events, episode in zip(timed, episodes, strict=True):
        for step, event in events.items():
            heard[event].update([text for said_at, text in episode.transcript if said_at <= step][-1:])
    strategy = model.strategies[0]
    return [
        Subgoal(str(event), support, max(heard[event], key=heard[event].__getitem__, default=""))
        for column in strategy.columns(agreement)
        for event, support in [(strategy.consensus[column], strategy.support[column])]
    ]
