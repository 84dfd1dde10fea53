"""Episodes as the finder reads them: the demonstrations, and a little random play to compare them with."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Int, PRNGKeyArray, PyTree

from hrl_lang import compilation, seeds, trees
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import BoxSpec, Environment
from hrl_lang.goals import readings
from hrl_lang.goals.goals import UNDECIDED, Goal
from hrl_lang.goals.readings import Reading, Sources

_RANDOM_STEPS, _FEWEST_EPISODES, _MOST_EPISODES = 4096, 8, 128
_FRAMES_AT_ONCE = 1024


@dataclasses.dataclass(frozen=True, eq=False)
class Play:
    """Episodes end to end, on the host."""

    env: Environment
    observations: PyTree
    starts: Int[np.ndarray, " episodes+1"]  # Each episode's first frame, and then the number of frames.
    successes: Bool[np.ndarray, " episodes"]
    sources: Sources = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, demos: Demonstrations, env: Environment, wanted: Sequence[Reading] = ()) -> "Play":
        successes = np.array([episode.success for episode in demos.episodes])
        return cls(env, observed(demos, env), demos.starts, successes).read(wanted)

    @classmethod
    def at_random(cls, env: Environment, steps: int) -> "Play":
        """Plays a few thousand random steps, in episodes of at most `steps`. They do not depend on a run's seed."""
        count = int(np.clip(_RANDOM_STEPS // steps, _FEWEST_EPISODES, _MOST_EPISODES))
        count = (
            _FEWEST_EPISODES if env.is_hosted and isinstance(env.action_spec, BoxSpec) else count
        )  # A robot is slow.
        keys = jax.random.split(seeds.key(0, seeds.Stream.RANDOM_PLAY), count)
        seen, last = jax.device_get(_play_randomly(env.with_time_limit(steps), keys, steps))
        frames = 2 + last.argmax(axis=1)
        seen = trees.index(seen, np.arange(steps + 1)[None] < frames[:, None])
        return cls(env, seen, np.cumsum([0, *frames]), np.zeros(count, bool)).read()

    @property
    def steps(self) -> int:
        return int(self.starts[-1]) - len(self.successes)

    @property
    def is_first(self) -> Bool[np.ndarray, " frames"]:
        return np.isin(np.arange(self.starts[-1]), self.starts)

    def read(self, wanted: Sequence[Reading] = ()) -> "Play":
        """Returns a copy with `sources` filled in, including the patterns that `wanted` looks for in frames."""
        frames = np.arange(self.starts[-1])
        success = np.isin(frames, self.starts[1:][self.successes] - 1)

        def of_step(step: tuple) -> Sources:
            return readings.sources(self.env, step[0], step[1], step[2], wanted)

        def steps_to(rows: np.ndarray) -> tuple:
            return trees.index(self.observations, earlier[rows]), trees.index(self.observations, rows), success[rows]

        earlier = frames - ~self.is_first
        return dataclasses.replace(self, sources=mapped(of_step, steps_to, len(frames)))

    def split(self, by_frame: np.ndarray) -> list[np.ndarray]:
        return [by_frame[start:end] for start, end in itertools.pairwise(self.starts)]

    def levels(self, goal: Goal) -> list[np.ndarray]:
        level = goal.level(self.sources)
        if goal.margin:
            is_decided = (level != UNDECIDED) | self.is_first
            level = np.floor(level)[np.maximum.accumulate(np.arange(len(level)) * is_decided)]
        return self.split(level)


def observed(demos: Demonstrations, env: Environment) -> PyTree:
    """The observation of every frame, on the host."""
    return mapped(lambda frame: frame.observe(env), lambda rows: trees.index(demos.frames, rows), demos.starts[-1])


def mapped(function: Any, arguments_at: Any, count: int) -> PyTree:
    """Maps a jittable function over `count` rows, in batches of one size."""
    batched = jax.jit(jax.vmap(function))
    rows = np.minimum(np.arange(count + -count % _FRAMES_AT_ONCE), count - 1).reshape(-1, _FRAMES_AT_ONCE)
    batches = [jax.device_get(batched(arguments_at(some))) for some in rows]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)


@jax.jit(static_argnames="steps", compiler_options=compilation.RUN_ONCE)
def _play_randomly(
    env: Environment, keys: PRNGKeyArray, steps: int
) -> tuple[PyTree, Bool[jax.Array, "episodes steps+1"]]:
    def step(state: Any, key: PRNGKeyArray) -> tuple[Any, tuple]:
        after, outcome = env.advance(state, env.sample_action(key))
        return after, (env.observe(state), outcome.last)

    def episode(key: PRNGKeyArray) -> tuple:
        level_key, actions_key = jax.random.split(key)
        return jax.lax.scan(step, env.start(level_key), jax.random.split(actions_key, steps + 1))[1]

    return jax.lax.map(episode, keys) if env.is_hosted else jax.vmap(episode)(keys)
