"""Reward redistribution around a Gymnasium environment. Needs the `gymnasium` extra."""

import copy
import functools
from collections.abc import Hashable
from typing import Any, SupportsFloat

import numpy as np

from align import host, rudder
from align.errors import InputError, shown
from align.events import DeltaEvents, EventDefinition, FeatureEvents
from align.io import specs
from align.io.observations import CURE, EventFunction, column_names, is_discrete
from align.model import Model
from align.paying import reward_model, reward_terms
from align.plans.plan import Plan
from align.plans.reversals import ByEntries, ByState
from align.plumbing.checks import check_type
from align.plumbing.extras import needs_extra

with needs_extra("gymnasium"):
    import gymnasium

__all__ = ["RedistributeReward"]


_IMMUTABLE = frozenset({int, float, str, bool, np.int64, np.int32, np.float64})


class RedistributeReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Adds a plan's shaping reward at each step, and subtracts it again when a step is undone or the episode ends.

    This is potential-based shaping (Ng et al., 1999), so the best policy at `discount` does not change. The sum is
    multiplied by 20, which changes no policy either, and without which PPO gains little from shaping.

    `info["original_reward"]` keeps the environment's own. A time limit belongs inside this wrapper, as
    `gymnasium.make` puts it, or the wrapper cannot see the episode end.

    A step also counts as undone when the observation goes back to where it was before the step. `env.spec.to_json()`
    holds the model and the import path of `events`, so Minari can rebuild the environment if `events` is defined at the
    top level of a module.

    Args:
        env: A single environment. `make_vec` takes `wrappers` to put round each of several.
        model: From `align.fit_plan`, `align.fit`, `align.minari.fit`, `align.load` or `align.rudder`.
        events: From the observations before and after a step to its event, or None. It is called once a step. Without
            it, events are found as `align.minari.fit` or the command line found them, by the model's own definition.
        discount: The learner's discount. Below 1, a time limit stays a truncation, so the learner must bootstrap.
            At 1, a time limit takes the shaping reward back and counts as terminated.
        correction: True pays the paper's reward: a model's profile, and at the last step the return less all that was
            paid. False takes nothing back at the end, and so can change the best policy. Neither multiplies by 20.
        observe_progress: Whether observations become `{"observation": ..., "progress": ...}`, where the progress is
            the net shaping reward so far.
        keep_reward: Whether the environment's reward is paid as it comes; by default, unless `correction` is true.
        profile: Pay a model's profile in place of its plan.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        model: Plan | Model | rudder.Model,
        events: EventFunction | None = None,
        *,
        discount: float = 1.0,
        correction: bool | None = None,
        observe_progress: bool = False,
        keep_reward: bool | None = None,
        profile: bool = False,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{shown(env)} is not a single Gymnasium environment; wrap each one before vectorising")
        model, events = specs.model_from(model), specs.events_from(events)
        self._model = reward_model(model, correction, profile, discount)
        if not (events is None or callable(events)):
            raise InputError(f"events is {shown(events)}; {CURE}")
        self._terms = reward_terms(correction, keep_reward, discount)
        switches = {"observe_progress": observe_progress, "keep_reward": self._terms.keeps_reward, "profile": profile}
        for name, switch in switches.items():
            check_type(name, switch, bool | np.bool_, "True or False")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            model=specs.of_model(model),
            events=specs.of_events(events),
            discount=float(discount),
            correction=None if correction is None else bool(correction),
            **{name: bool(switch) for name, switch in switches.items()},
        )
        gymnasium.Wrapper.__init__(self, env)
        if observe_progress:
            most = np.finfo(np.float32).max
            progress = gymnasium.spaces.Box(-most, most, (1,), np.float32)
            self.observation_space = gymnasium.spaces.Dict(observation=env.observation_space, progress=progress)
        self._discount, self._observe_progress = float(discount), observe_progress
        self._definition = getattr(model, "definition", EventDefinition()) if events is None else None
        self._events = events or functools.partial(host.defined_event, getattr(self._definition, "clusters", None))
        self._collapse = self._definition is not None and self._definition.collapse
        self._step = host.step_of(self._model)
        self._ids: dict[Hashable, int] = {}
        self._reversals: ByState | ByEntries | None = None
        self._under_way = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._carry: Any = None
        self._last_event: Hashable = None
        if isinstance(self._model, Plan):
            if self._reversals is None or seed is not None:  # What follows a seed must not depend on what came before.
                self._reversals = ByState() if isinstance(observation, int | np.integer) else ByEntries()
            self._reversals.start(observation)
        self._unpaid = self._paid = self._owed = 0.0
        self._under_way = True
        if self._definition is not None:
            _check_suits(self._definition, observation)
            # A first state can be an event, and a reset has no reward, so the first step pays for it.
            self._owed = self._pay(self._events(None, observation), -1)
        self._before = _copy(observation)
        # Recorders want the same keys at a reset as at a step.
        return self._observe(observation), {**info, "original_reward": 0.0}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if not self._under_way:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset, and put Autoreset outside this")
        observation, original, terminated, truncated, info = self.env.step(action)
        before, reward, self._owed = self._before, self._owed, 0.0
        # An environment or a learner may write over an observation.
        self._before = observation if type(observation) in _IMMUTABLE else _copy(observation)
        reverse = self._reversals.reversed_by(observation) if self._reversals else -1
        reward += self._pay(self._events(before, observation), reverse)
        if self._terms.keeps_reward:
            reward += float(original)
        self._under_way = not (terminated or truncated)
        if truncated and self._terms.settles_at_limit:
            terminated, truncated = True, False
        if self._terms.settles:
            self._unpaid += float(original) - reward  # The potential is its negative.
            reward += (1 if terminated else 1 - self._discount) * self._unpaid
        reward *= self._terms.gain
        if self._observe_progress:
            observation = self._observe(observation)
        return observation, reward, terminated, truncated, {**info, "original_reward": original}

    def _observe(self, observation: Any) -> Any:
        if self._observe_progress:
            return {"observation": observation, "progress": np.array([self._paid], np.float32)}
        return observation

    def _pay(self, event: Hashable, reverse_id: int) -> float:
        event_id, reward = self._id(event), 0.0
        if event is not None:
            if self._collapse and event == self._last_event:
                event_id = -1
            self._last_event = event
        if event_id >= 0 or reverse_id >= 0:
            self._carry, reward = self._step(self._carry, event_id, reverse_id)
            self._paid += reward
        if self._reversals:
            self._reversals.note(event_id, reverse_id, reward)
        return reward

    def _id(self, event: Hashable) -> int:
        if event is None:
            return -1
        if type(event) not in _IMMUTABLE:
            return int(self._model.encode([event])[0])
        if event not in self._ids:
            if len(self._ids) >= host.MAX_REMEMBERED:
                self._ids.clear()
            self._ids[event] = int(self._model.encode([event])[0])
        return self._ids[event]


def _copy(observation: Any) -> Any:
    """`deepcopy`, but quick for the usual observations."""
    if type(observation) is dict:
        return {key: _copy(value) for key, value in observation.items()}
    if isinstance(observation, np.ndarray):
        return observation.copy()
    return observation if type(observation) in _IMMUTABLE else copy.deepcopy(observation)


def _check_suits(definition: EventDefinition, observation: Any) -> None:
    clusters = definition.clusters
    if not isinstance(clusters, DeltaEvents | FeatureEvents):
        if not is_discrete(observation):
            raise InputError(f"the model does not say how these observations become events; {CURE}")
        return
    columns = column_names(observation)
    if len(columns) != (width := clusters.prototypes.shape[1]):
        raise InputError(f"the model was fitted on states of {width} numbers, and these have {len(columns)}; {CURE}")
    if isinstance(observation, dict) and clusters.features not in (columns, ()):
        raise InputError(f"the model was fitted on {shown(clusters.features)}, not on {shown(columns)}; {CURE}")
