"""The live instances behind a hosted environment: one for each episode in play, and those that are free again."""

import collections
import threading
from collections.abc import Callable

import numpy as np
from jaxtyping import PyTree

from hrl_lang.envs.adapters.simulator import Instance, Step, Trial

_MAX_LIVE = 1024  # Beyond this, the episode that has waited longest is taken to be abandoned.
Moment = tuple[int, bytes]  # An episode's seed, and its actions so far.


class Pool:
    """Assigns instances to episodes. An episode without one is replayed, if the trial showed replay to be exact."""

    def __init__(self, trial: Trial, make: Callable[[], Instance], free: list[Instance]) -> None:
        self._trial, self._make, self._free, self._lock = trial, make, free, threading.RLock()
        self._live = collections.OrderedDict[Moment, Instance]()
        self._ended: dict[Instance, Moment] = {}  # A free instance can still render its final state.
        self._firsts: dict[int, PyTree] = {}  # By seed, until the second step.
        self._levels = max(instance.resets for instance in trial.instances)  # Levels used, if all share one series.

    def first_observation(self, seed: int) -> PyTree:
        with self._lock:
            if seed not in self._firsts:
                self._keep((seed, b""), self._started(seed))
            return self._firsts[seed]

    def step(self, seed: int, actions: np.ndarray, ends: Callable[[Step], bool]) -> Step | None:
        """Takes the last of `actions`. Returns None if the episode is lost, such as one from an earlier process."""
        with self._lock:
            if (instance := self._take(seed, actions[:-1])) is None:
                return None
            step = instance.step(actions[-1])
            if (is_over := ends(step)) or len(actions) > 1:
                self._firsts.pop(seed, None)
            if is_over:
                self._free.append(instance)
                self._ended[instance] = seed, actions.tobytes()
            else:
                self._keep((seed, actions.tobytes()), instance)
            return step

    def show(self, seed: int, actions: np.ndarray, look: Callable[[Instance], object]) -> object:
        """Calls `look` on an instance at this point of an episode. Returns None if it cannot be reproduced."""
        with self._lock:
            moment = seed, actions.tobytes()
            if found := self._live.get(moment) or next((one for one, at in self._ended.items() if at == moment), None):
                return look(found)
            if not self._trial.can_replay:
                return None if len(actions) else look(self._keep(moment, self._started(seed)))
            # Videos go through one episode in order, so the last call's instance can usually continue.
            (at, instance), done = self._live.popitem() if self._live else (None, None), 0
            if instance and at and at[0] == seed and moment[1].startswith(at[1]):
                done = len(at[1]) // actions[0].nbytes
            else:
                self._free += [instance] if instance else []
                instance = self._started(seed)
                self._firsts.clear()
            for action in actions[done:]:
                instance.step(action)
            return look(self._keep(moment, instance))

    def _take(self, seed: int, actions: np.ndarray) -> Instance | None:
        if found := self._live.pop((seed, actions.tobytes()), None):
            return found
        if len(actions) and not self._trial.can_replay:
            return None
        instance = self._started(seed)
        for action in actions:
            instance.step(action)
        return instance

    def _started(self, seed: int) -> Instance:
        instance = self._free.pop() if self._free else self._make()
        self._ended.pop(instance, None)
        while self._trial.has_one_series and instance.resets < self._levels:  # Skip levels already used.
            instance.reset(seed)
        self._firsts[seed], self._levels = instance.reset(seed), instance.resets
        return instance

    def _keep(self, moment: Moment, instance: Instance) -> Instance:
        if twin := self._live.pop(moment, None):
            self._free.append(twin)
        self._live[moment] = instance
        if len(self._live) > _MAX_LIVE:
            (seed, _), oldest = self._live.popitem(last=False)
            self._firsts.pop(seed, None)
            self._free.append(oldest)
        return instance
