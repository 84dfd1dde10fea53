"""Gymnasium environments, stepped on the host from inside compiled code. Needs the `gymnasium` extra.

A state is a seed and the actions so far, so it nests and can be checkpointed. The host keeps a live instance for each
episode. If an episode has none and cannot be replayed, its next step is a truncation.

Collecting, evaluating and checkpointing therefore need no second version for the host. The call is an `io_callback`,
which JAX neither drops nor repeats.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from align.plumbing.extras import needs_extra
from hrl_lang import trees
from hrl_lang.envs import host_calls, observations
from hrl_lang.envs import names as naming
from hrl_lang.envs.adapters import minigrid, simulator, spaces
from hrl_lang.envs.adapters.foreign import within
from hrl_lang.envs.adapters.pool import Pool
from hrl_lang.envs.adapters.simulator import Instance, Judge, Simulator, Step, Trial
from hrl_lang.envs.adapters.workers import Workers
from hrl_lang.envs.interface import Briefing, Controls, Status
from hrl_lang.envs.protocol import UNREPORTED, Environment, Outcome, Picture, Spec, no_outcome
from hrl_lang.errors import InputError, check_count

with needs_extra("gymnasium"):
    import gymnasium

__all__ = ["from_gymnasium"]

_DEFAULT_TIME_LIMIT = 1000
Features = Callable[[PyTree], dict[str, Any]]


def from_gymnasium(
    make: str | Callable[..., gymnasium.Env],
    time_limit: int | None = None,
    event_features: Features | None = None,
    image_features: Callable[[Array], Array] | None = None,
    *,
    success: Judge | None = None,
    names: Mapping[str, Any] | None = None,
) -> Environment:
    """Adapts a registered id, or a function that makes an instance.

    Actions may be `Discrete`, `MultiDiscrete`, `MultiBinary` or a bounded `Box`. An exception in your code comes back
    as an `InputError` with its message and line.

    A trial of about 200 steps shows whether a seed and actions always give the same episode. If so, episodes are
    replayed from their actions, to resume a run and to draw them. If not, a resumed run starts new episodes, and videos
    are drawn as they are played. A `reset` that ignores its seed but draws from `np_random`, as Meta-World's does, is
    seeded through that generator.

    Args:
        make: The id or the function. If the function takes `render_mode`, it gets that for pictures.
        time_limit: Without it, the environment's own holds, or 1,000 steps if it has none.
        event_features: The optional method of that name. MiniGrid comes with goals of its own.
        image_features: The optional method of that name.
        success: A function from the five values that `step` returns to whether the episode has now succeeded.
        names: For an observation that is one vector, a name for each slice or entry that has one.
    """
    if not isinstance(make, str) and not callable(make):
        raise InputError("Many instances are needed, so give an id or a function that makes one, not an instance.")
    if event_features is not None and not callable(event_features):
        raise InputError("event_features must be a function from an observation to a dict of scalars.")
    if image_features is not None and not callable(image_features):
        raise InputError("image_features must be a function from a frame to an array, such as align.events.resnet18.")
    simulator.check_judge(success)
    limit = None if time_limit is None else check_count("time_limit", time_limit)
    trial = Trial.of(Simulator(simulator.maker(make) if isinstance(make, str) else make, limit, success))
    host = Host(trial, event_features, image_features, names)
    return Hosted(host, host.time_limit or _DEFAULT_TIME_LIMIT)


class History(struct.PyTreeNode):
    seed: Int[Array, ""]
    time: Int[Array, ""]
    actions: Num[Array, "time_limit action"]
    over: Bool[Array, ""]


class HostedState(struct.PyTreeNode):
    history: History
    observation: PyTree  # Blank until the first step, since `AutoReset` starts far more episodes than it plays.
    reported: Int[Array, ""]


class Hosted(Environment):
    pool: "Host" = struct.field(pytree_node=False)
    time_limit: int = struct.field(pytree_node=False)
    # The host must know of every end, or it would keep an instance for each episode that is cut off.
    ends_at_success: bool = struct.field(pytree_node=False, default=False)
    is_watched: bool = struct.field(pytree_node=False, default=False)  # Whether it uses instances that can render.

    @property
    def label(self) -> str:
        return self.pool.label

    @property
    def trial(self) -> Trial:
        return self.pool.trial

    def workers(self, count: int, rng: np.random.Generator) -> Workers:
        return Workers(self.trial, count, rng)

    @property
    def is_hosted(self) -> bool:
        return True

    @property
    def own_time_limit(self) -> int | None:
        return self.pool.time_limit

    def with_time_limit(self, steps: int) -> Environment:
        return self.replace(time_limit=min(steps, self.pool.time_limit or steps))

    def until_success(self) -> Environment:
        return self.replace(ends_at_success=True)

    @property
    def can_replay(self) -> bool:
        return self.trial.can_replay

    def watched(self) -> Environment:
        return self if self.can_replay else self.replace(is_watched=True)

    @property
    def action_spec(self) -> Spec:
        return self.pool.action_spec

    def start(self, key: PRNGKeyArray) -> HostedState:
        actions = jnp.zeros((self.time_limit, *self.action_spec.shape), self.sample_action(key).dtype)
        history = History(jax.random.bits(key, dtype=jnp.uint32), jnp.int32(0), actions, jnp.bool(False))
        return HostedState(history, jax.tree.map(jnp.asarray, self.pool.blank), jnp.int32(UNREPORTED))

    def advance(self, state: HostedState, action: Num[Array, " action"]) -> tuple[HostedState, Outcome]:
        before = state.history
        history = before.replace(actions=before.actions.at[before.time].set(within(self.action_spec, action)))
        like = self.pool.blank, no_outcome(), np.int32(0), np.False_
        observation, outcome, reported, is_lost = host_calls.call(self._step, like, history, before.over)
        observation = trees.select(is_lost, state.observation, observation)
        history = history.replace(time=before.time + 1, over=outcome.last)
        after = HostedState(history, observation, jnp.maximum(state.reported, reported))
        return trees.select(before.over, state, after), outcome

    def observe(self, state: HostedState) -> PyTree:
        def first(seed: np.ndarray) -> PyTree:
            return self._playing.first_observation(int(seed))

        begun = state.history.time > 0
        return trees.select(
            begun, state.observation, host_calls.call(first, self.pool.blank, state.history.seed, begun)
        )

    def reported_success(self, state: HostedState) -> Int[Array, ""]:
        return state.reported

    @property
    def reports_success(self) -> bool:
        return any(step.success is not None for step in self.trial.steps)

    @property
    def foreign_code(self) -> list[Any]:
        return [*simulator.layers(self.trial.instances[0].env), self.trial.simulator.judge, self.pool.event_features]

    @property
    def named_entries(self) -> dict[str, tuple[int, int]]:
        return self.pool.names

    def event_features(self, observation: PyTree) -> dict[str, Any] | None:
        return self.pool.event_features(observation) if self.pool.event_features else None

    @property
    def parts_with_features(self) -> tuple[str, ...] | None:
        return minigrid.PARTS if self.pool.is_minigrid else None

    @property
    def subgoal_sentences(self) -> tuple[str, ...]:
        return minigrid.SENTENCES if self.pool.is_minigrid else ()

    def subgoals_reached(self, before: PyTree, after: PyTree) -> Bool[Array, " subgoals"]:
        return (minigrid.subgoals_reached if self.pool.is_minigrid else super().subgoals_reached)(before, after)

    @property
    def categories(self) -> dict[str, list[range]]:
        return spaces.categories(self.pool.observation_space)

    def image_features(self, frame: Array) -> Array:
        return (self.pool.image_features or super().image_features)(frame)

    def render(self, state: HostedState) -> Picture | None:
        return self._show(state, Instance.render)

    def describe(self, state: HostedState) -> str:
        def in_words(instance: Instance) -> str:
            return (minigrid if minigrid.has_own_view(instance.env) else observations).describe(
                instance.raw_observation
            )

        return self._show(state, in_words) or super().describe(state)

    def play_status(self, state: HostedState) -> Status:
        def words(instance: Instance) -> str:
            return " ".join(part for part in jax.tree.leaves(instance.raw_observation) if isinstance(part, str))

        return Status(words=self._show(state, words) or "")

    @property
    def keyboard_controls(self) -> Controls:
        names = self.pool.action_names
        return Controls.of([(name, 0, at) for at, name in enumerate(names)]) if names else self.action_spec.controls()

    @property
    def briefing(self) -> Briefing:
        return Briefing(rules=f"You are playing {self.label}.")

    def import_observations(self, parts: dict[str, np.ndarray]) -> PyTree:
        return observations.conform(spaces.one_hot(self.pool.observation_space, parts), self.pool.blank)

    def import_actions(self, actions: Num[np.ndarray, "steps action"]) -> Num[np.ndarray, "steps action"]:
        return actions - spaces.first_action(self.pool.action_space).astype(actions.dtype)

    def export_action(self, action: Num[np.ndarray, " action"]) -> Any:
        return spaces.to_action(self.pool.action_space, action)

    @property
    def _playing(self) -> Pool:
        return self.pool.drawing if self.is_watched else self.pool.playing

    def _step(self, history: History) -> tuple[PyTree, Outcome, int, bool]:
        """Takes the action at `history.time`. It runs on the host."""
        actions = np.asarray(history.actions[: history.time + 1])

        def outcome_of(step: Step) -> Any:
            terminated = step.terminated or (self.ends_at_success and bool(step.success))
            truncated = (step.truncated or len(actions) == self.time_limit) and not terminated
            return Outcome(step.reward, terminated, truncated)  # type: ignore[arg-type]

        step = self._playing.step(int(history.seed), actions, lambda step: outcome_of(step).last)
        taken = step or Step(self.pool.blank, 0.0, False, True, None)
        return taken.observation, outcome_of(taken), UNREPORTED if taken.success is None else taken.success, not step

    def _show(self, state: HostedState, look: Callable[[Instance], Any]) -> Any:
        history = jax.device_get(state.history)
        return self.pool.drawing.show(int(history.seed), history.actions[: history.time], look)


class Host:
    """What all copies of one hosted environment share: its description, and its instances."""

    def __init__(
        self,
        trial: Trial,
        features: Features | None,
        image_features: Callable[[Array], Array] | None,
        names: Mapping[str, Any] | None,
    ) -> None:
        self.trial, first = trial, trial.instances[0]
        self.action_space, self.observation_space = first.env.action_space, first.env.observation_space
        self.action_spec, self.action_names = spaces.action_spec(self.action_space), simulator.action_names(first.env)
        self.label = first.env.spec.id if first.env.spec else type(first.env.unwrapped).__name__
        self.blank = jax.tree.map(np.zeros_like, trial.steps[0].observation)
        self.names = naming.checked(names, self.blank)
        self.time_limit = trial.simulator.time_limit or simulator.own_time_limit(first.env)
        self.is_minigrid = features is None and minigrid.has_own_view(
            first.env
        )  # The user's own features replace ours.
        self.event_features = minigrid.event_features if self.is_minigrid else features
        self.image_features = image_features
        self.playing = Pool(trial, functools.partial(trial.simulator.instance, first), list(trial.instances))
        self.drawing = Pool(trial, functools.partial(trial.simulator.drawing, first), [])

    def fingerprint(self) -> list[Any]:
        """Returns, for `identity`, the wrappers, the options, and the results of a fixed series of actions."""
        env = self.trial.instances[0].env
        options = {
            name: value for name, value in (env.spec.kwargs if env.spec else {}).items() if name != "render_mode"
        }
        seen = [(step.observation, None if np.isnan(step.reward) else step.reward) for step in self.trial.steps]
        # Rounded, since another processor may differ in the last digits.
        rounded = [np.round(np.asarray(leaf, float), 1) + 0 for leaf in jax.tree.leaves(seen)]
        layers = [type(layer).__name__ for layer in simulator.layers(env)]
        return [layers, options, rounded if self.trial.is_reproducible else []]
