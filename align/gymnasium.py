"""Reward redistribution around a Gymnasium environment. Needs the `gymnasium` extra."""

import copy
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, SupportsFloat

import jax
import numpy as np

from align.errors import InputError, shown
from align.events import DeltaEvents, EventDefinition, FeatureEvents
from align.io.observations import CURE, EventFunction, as_row, column_names, is_discrete
from align.model import Model
from align.plumbing.checks import check_type
from align.plumbing.extras import needs_extra

with needs_extra("gymnasium"):
    import gymnasium

if TYPE_CHECKING:
    from align import rudder

__all__ = ["RedistributeReward"]


class RedistributeReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Pays each event as it happens, from the past alone, in place of the environment's reward.

    `info["original_reward"]` keeps the environment's own. A time limit belongs inside this wrapper, as
    `gymnasium.make` puts it, or the wrapper cannot see the episode end.

    Args:
        env: A single environment. `make_vec` takes `wrappers` to put round each of several.
        model: From `align.fit`, `align.minari.fit`, `align.load` or `align.rudder`.
        events: From the observations before and after a step to its event, or None. Without it, events are found
            as `align.minari.fit` or `align-rudder fit` found them, by the model's own definition.
        correction: Whether the last step, terminated or truncated, also pays the return less all that was paid,
            so that the episode's rewards sum to what they did before.
        observe_progress: Whether observations become `{"observation": ..., "progress": ...}`, with the sum paid so
            far. A sub-goal pays only once, and a learner without memory cannot otherwise tell that it has.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        model: "Model | rudder.Model",
        events: EventFunction | None = None,
        *,
        correction: bool = True,
        observe_progress: bool = False,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{shown(env)} is not a single Gymnasium environment; wrap each one before vectorising")
        if not callable(getattr(model, "step", None)):
            raise InputError(f"model is {shown(model)}; give what align.fit or align.load returns")
        if not (events is None or callable(events)):
            raise InputError(f"events is {shown(events)}; {CURE}")
        for name, switch in ("correction", correction), ("observe_progress", observe_progress):
            check_type(name, switch, bool | np.bool_, "True or False")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, model=model, events=events, correction=correction, observe_progress=observe_progress
        )
        gymnasium.Wrapper.__init__(self, env)
        if observe_progress:
            most = np.finfo(np.float32).max
            progress = gymnasium.spaces.Box(-most, most, (1,), np.float32)
            self.observation_space = gymnasium.spaces.Dict(observation=env.observation_space, progress=progress)
        self._model, self._events = model, events
        self._correction, self._observe_progress = correction, observe_progress
        self._definition = getattr(model, "definition", EventDefinition())
        self._empty: Any = model.init()
        self._under_way = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._carry, self._under_way = self._empty, True
        self._last_event: Hashable = None
        self._earned = self._paid = self._owed = 0.0
        if self._events is None:
            _check_suits(self._definition, observation)
            # A first state can be an event, and a reset has no reward, so the first step pays for it.
            self._owed = self._reward_for(None, observation)
        # Recorders want the same keys at a reset as at a step.
        return self._observe(observation), {**info, "original_reward": 0.0}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if not self._under_way:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset, and put Autoreset outside this")
        observation, original, terminated, truncated, info = self.env.step(action)
        reward, self._owed = self._owed + self._reward_for(self._before, observation), 0.0
        self._earned += float(original)
        self._paid += reward
        self._under_way = not (terminated or truncated)
        if self._correction and not self._under_way:
            reward += self._earned - self._paid
        return self._observe(observation), reward, terminated, truncated, {**info, "original_reward": original}

    def _observe(self, observation: Any) -> Any:
        self._before = copy.deepcopy(observation)  # An environment or a learner may write over it.
        if self._observe_progress:
            return {"observation": observation, "progress": np.array([self._paid], np.float32)}
        return observation

    def _reward_for(self, before: Any, after: Any) -> float:
        if self._events is not None:
            event = self._events(before, after)
        else:
            event = _defined_event(self._definition, before, after)
            if self._definition.collapse and event == self._last_event:
                return 0.0
        if event is None:
            return 0.0
        self._last_event = event
        self._carry, reward = _step(self._model, self._carry, self._model.encode([event])[0])
        return float(reward)


@jax.jit
def _step(model: "Model | rudder.Model", carry: Any, event_id: int) -> tuple[Any, jax.Array]:
    return model.step(carry, event_id)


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


def _defined_event(definition: EventDefinition, before: Any, after: Any) -> Hashable | None:
    """One step of what `definition` does to a whole episode. `before` is None at the start."""
    clusters = definition.clusters
    if clusters is None:
        return int(after)
    if isinstance(clusters, DeltaEvents):
        label = -1 if before is None else int(clusters.ids(as_row(before), as_row(after)))
    elif isinstance(clusters, FeatureEvents):
        label = int(clusters.ids(as_row(after)))
    else:
        label = int(clusters.label([after])[0])
    return None if label < 0 else clusters.names[label]
