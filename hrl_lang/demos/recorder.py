"""An episode that is stepped from Python, and its record. The browser, language models and `command` all use it."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Num, PRNGKeyArray, PyTree

from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance
from hrl_lang.demos.frames import Frames, format_of
from hrl_lang.envs import success
from hrl_lang.envs.protocol import UNREPORTED, Environment, Outcome, State, no_outcome, stated_success
from hrl_lang.envs.worlds import World


class Recorder:
    """Plays one level of `task`. `clock` gives the elapsed seconds; without one, all steps take equally long."""

    def __init__(self, world: World, task: str, key: PRNGKeyArray, clock: Callable[[], float] | None = None) -> None:
        self.env, self.task, self._format = world.make(task).watched(), task, format_of(world)
        self.clock = clock or (lambda: self.steps * self.env.briefing.step_seconds)
        self.state, self.observation = _start(self.env, key)
        self.outcome, self._rule = jax.device_get(no_outcome()), world.success
        self._stated: list[int] = []
        self.utterances: list[Utterance] = []
        self._frames: list[Frames] = []
        spec = jax.eval_shape(self.env.sample_action, key)
        self._void_action = np.array(self.env.keyboard_controls.idle or np.zeros(spec.shape), spec.dtype)

    @property
    def steps(self) -> int:
        return len(self._frames)

    @property
    def played(self) -> success.Played:
        stated = self._stated[-1] if self._stated else UNREPORTED
        rewards = np.array([frame.reward for frame in self._frames])
        return success.Played(rewards, bool(self.outcome.terminated), None if stated == UNREPORTED else bool(stated))

    @property
    def success(self) -> bool:
        return self._rule.judge(self.played) if self._rule else success.judge_alone(self.played)

    def step(self, action: Num[np.ndarray, " action"]) -> None:
        action = np.asarray(action, self._void_action.dtype)
        self.state, self.observation, *record = _step(self.env, self._format, self.state, action, self.clock())
        frame, self.outcome, stated = jax.device_get(record)
        self._frames.append(frame)
        self._stated.append(int(stated))

    def say(self, text: str, role: str = "setter", overrules: bool = False, seconds: float | None = None) -> None:
        seconds = self.clock() if seconds is None else seconds
        self.utterances.append(Utterance(self.steps, round(seconds, 3), role, text, overrules))

    def demonstration(
        self, goal: str, setter: Player, solver: Player, overruler: Player | None = None, driven: tuple[int, ...] = ()
    ) -> Demonstrations:
        final = _final_frame(self.env, self._format, self.state, self._void_action, self.clock())
        said, terminated = tuple(self.utterances), bool(self.outcome.terminated)
        episode = Episode(self.task, goal, self.steps, self.success, setter, solver, said, overruler, terminated)
        is_reported = self.success and np.asarray(self.env.reported_success(self.state)) > 0
        first = 1 + self._stated.index(1) if is_reported else None
        episode = dataclasses.replace(
            episode, is_stated=self.played.stated is not None, success_step=first, driven=driven
        )
        return Demonstrations([episode], jax.tree.map(lambda *rows: np.stack(rows), *self._frames, final))


def blank_frames(world: World) -> Frames:
    """Returns zero frames, with the columns that a recording of `world` has."""
    env, key = world.make(), jax.random.key(0)
    shapes = jax.eval_shape(lambda: _final_frame(env, format_of(world), env.start(key), env.sample_action(key), 0.0))
    return jax.tree.map(lambda leaf: np.zeros((0, *leaf.shape), leaf.dtype), shapes)


@jax.jit
def _start(env: Environment, key: PRNGKeyArray) -> tuple[State, PyTree]:
    state, timestep = env.reset(key)
    return state, timestep.observation


@functools.partial(jax.jit, static_argnames="kind")
def _step(
    env: Environment, kind: type[Frames], state: State, action: Array, seconds: Array
) -> tuple[State, PyTree, Frames, Outcome, Int[Array, ""]]:
    # A hosted environment may be unable to show a state again once it has moved on.
    frame, action = jax.lax.optimization_barrier((kind.of(env, state, seconds, action, jnp.float32(0)), action))
    after, outcome = env.advance(state, action)
    return (
        after,
        env.observe(after),
        frame.replace(reward=jnp.float32(outcome.reward)),
        outcome,
        stated_success(env, after),
    )


@functools.partial(jax.jit, static_argnames="kind")
def _final_frame(env: Environment, kind: type[Frames], state: State, action: Array, seconds: Array) -> Frames:
    return kind.of(env, state, seconds, action, jnp.float32(0))
