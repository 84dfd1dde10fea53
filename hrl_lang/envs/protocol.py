"""What an environment is: pure functions over one unbatched state."""

import abc
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Num, PRNGKeyArray, PyTree, UInt8

import align
from hrl_lang.envs import observations
from hrl_lang.envs.interface import Briefing, Controls, Status

State = Any
Picture = UInt8[ArrayLike, "height width 3"]
UNREPORTED = -1  # The success value, besides 0 and 1, when nothing has reported success or failure.


class Outcome(struct.PyTreeNode):
    """The result of an action. `terminated` means that the task ended, and `truncated` that time ran out."""

    reward: Float[Array, "..."]
    terminated: Bool[Array, "..."]
    truncated: Bool[Array, "..."]

    @property
    def last(self) -> Bool[Array, "..."]:
        return self.terminated | self.truncated

    @property
    def won(self) -> Bool[Array, "..."]:
        """The task ended on a positive reward."""
        return self.terminated & (self.reward > 0)


class TimeStep(Outcome):
    """An outcome, and the observation that follows it."""

    observation: PyTree


def no_outcome() -> Outcome:
    return Outcome(reward=jnp.float32(0), terminated=jnp.bool(False), truncated=jnp.bool(False))


@dataclasses.dataclass(frozen=True)
class ActionSpec:
    """An int32 vector whose entry `i` lies in `range(sizes[i])`."""

    sizes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int]:
        return (len(self.sizes),)

    def sample(self, key: PRNGKeyArray) -> Int[Array, " action"]:
        return jax.random.randint(key, self.shape, 0, jnp.array(self.sizes), jnp.int32)

    def controls(self) -> Controls:
        if len(self.sizes) == 1:
            return Controls.of([(f"action {value}", 0, value) for value in range(self.sizes[0])])
        choices = [
            (f"entry {at}: {value}", at, value) for at, size in enumerate(self.sizes) for value in range(1, size)
        ]
        return Controls.of(choices, idle=(0,) * len(self.sizes))


@dataclasses.dataclass(frozen=True)
class BoxSpec:
    """A float32 vector whose entry `i` lies from `low[i]` to `high[i]`, both finite."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def shape(self) -> tuple[int]:
        return (len(self.low),)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return jax.random.uniform(key, self.shape, jnp.float32, jnp.array(self.low), jnp.array(self.high))

    def controls(self) -> Controls:
        bounds = list(zip(self.low, self.high, strict=True))
        choices = [
            (f"action {at} {way}", at, value)
            for at, pair in enumerate(bounds)
            for way, value in zip(("down", "up"), pair, strict=True)
        ]
        return Controls.of(choices, idle=tuple((low + high) / 2 for low, high in bounds))


Spec = ActionSpec | BoxSpec


class Environment(struct.PyTreeNode, abc.ABC):
    """Callers use `reset` and `step`; implementations supply `start`, `advance` and `observe`.

    `observe` is separate from `advance`, so that a wrapper can choose a state before the cost of rendering it.
    An environment is a pytree, so one that holds weights can be an argument of a jitted function.

    `action_spec`, `start`, `advance`, `observe`, `reset`, `step`, `sample_action` and `observation_spec`, and the
    optional `is_success`, `event_features`, `image_features`, `subgoal_sentences`, `subgoals_reached`, `render`,
    `describe`, `keyboard_controls` and `briefing`, are public.
    """

    @property
    @abc.abstractmethod
    def action_spec(self) -> Spec:
        """An `ActionSpec` for discrete actions, or a `BoxSpec` for continuous ones."""

    @abc.abstractmethod
    def start(self, key: PRNGKeyArray) -> State:
        """A new episode's state, which is any pytree of arrays. Keep a key in it if later steps are random."""

    @abc.abstractmethod
    def advance(self, state: State, action: Num[Array, " action"]) -> tuple[State, Outcome]:
        """The next state, with the same shapes and types, and the step's outcome. It must not reset.

        It is also called after the episode's end, and that result is discarded.
        """

    @abc.abstractmethod
    def observe(self, state: State) -> PyTree:
        """Any pytree of arrays.

        The networks read its parts by their shapes:

        - "mission", from `encode_mission`, is text of up to 32 words. The low level does not get it.
        - uint8 with two adjacent axes of 16 or more is an image, and so are floats with two of 32 or more. The other
          axes become channels.
        - Smaller uint8 with three axes or more is a grid, in which values below 16 are categories.
        - Anything else is numbers. One-hot your categories.
        """

    @property
    def observation_spec(self) -> PyTree[jax.ShapeDtypeStruct]:
        return jax.eval_shape(lambda: self.observe(self.start(jax.random.key(0))))

    def reset(self, key: PRNGKeyArray) -> tuple[State, TimeStep]:
        return self._with_observation(self.start(key), no_outcome())

    def step(self, state: State, action: Num[Array, " action"]) -> tuple[State, TimeStep]:
        return self._with_observation(*self.advance(state, jnp.asarray(action)))

    def sample_action(self, key: PRNGKeyArray) -> Num[Array, " action"]:
        return self.action_spec.sample(key)

    def with_time_limit(self, steps: int) -> "Environment":
        from hrl_lang.envs.wrappers import TimeLimit  # It is a subclass.

        return TimeLimit(self, steps)

    # Optional, for learning. These are traced, so they must be jittable.

    def is_success(self, state: State) -> Bool[ArrayLike, ""] | None:
        """Whether an episode that ends in `state` has succeeded. Without it, see `envs.success`."""
        return None

    def event_features(self, observation: PyTree) -> dict[str, Num[ArrayLike, ""]] | None:
        """Counters and flags, whose changes are the events. Without them, the whole observation is searched."""
        return None

    def image_features(self, frame: UInt8[Array, "height width colours"]) -> Float[Array, "*places channels"]:
        """Maps a frame to [..., channels], in which events are then looked for. By default, patches of pixels."""
        return align.events.patches(frame)

    @property
    def event_observer(self) -> "Environment":
        """The environment whose observation of a state is given to `event_features`."""
        return self

    @property
    def subgoal_sentences(self) -> tuple[str, ...]:
        """A sentence for each sub-goal that `subgoals_reached` can tell."""
        return ()

    def subgoals_reached(self, before: PyTree, after: PyTree) -> Bool[Array, " subgoals"]:
        """Returns which sub-goals the step between two observations has reached."""
        return jnp.zeros(0, bool)

    def step_discount(self, state: State, discount: float) -> Float[ArrayLike, ""]:
        """The discount over the step that led to `state`, given that of a whole step."""
        return discount

    def summarize_path(self, states: State) -> PyTree:
        """What `Agent.follow` gives for states along a leading axis."""
        return jax.vmap(self.observe)(states)

    # Optional, for people and language models. These get one concrete state, and may use NumPy.

    def render(self, state: State) -> Picture | None:
        """A picture of one concrete state, for videos, the report and the browser. It may use NumPy."""
        return None

    def render_video(self, state: State) -> Picture | None:
        """A frame of a video, which may show what players must not see."""
        return self.render(state)

    def render_live(self, before: State, after: State, progress: float) -> Picture | None:
        """What players see at the share `progress` of a step. None keeps the last picture."""
        return self.render(after) if progress == 1 else None

    def describe(self, state: State) -> str:
        """The observation in words."""
        return observations.describe(self.observe(state))

    def play_status(self, state: State) -> Status:
        return Status()

    @property
    def keyboard_controls(self) -> Controls:
        """By default, arrows for the first two entries of a `BoxSpec`, and digits and letters for other choices."""
        return self.action_spec.controls()

    @property
    def briefing(self) -> Briefing:
        """The rules, for people and for language models."""
        return Briefing()

    # For adapters, whose users have another library's observations and actions.

    @property
    def is_hosted(self) -> bool:
        """Whether it is stepped in Python, and each episode in play takes an instance."""
        return False

    @property
    def own_time_limit(self) -> int | None:
        """The steps after which it truncates an episode by itself, if that is known."""
        return None

    def reported_success(self, state: State) -> Int[ArrayLike, ""]:
        """Whether any step so far had success in its `info`, or else `UNREPORTED`."""
        return UNREPORTED

    @property
    def reports_success(self) -> bool:
        """Whether its steps are known to report success in their `info`."""
        return False

    def until_success(self) -> "Environment":
        """Returns this environment, changed so that an episode terminates as soon as it reports success."""
        from hrl_lang.envs.wrappers import UntilSuccess  # It is a subclass.

        return UntilSuccess(self) if self.reports_success else self

    @property
    def can_replay(self) -> bool:
        """Whether a key and actions always give one episode. If not, a state is of use only until its next step."""
        return True

    def watched(self) -> "Environment":
        """Returns a version of this environment for episodes that are rendered as they are played."""
        return self

    @property
    def success_bar(self) -> float:
        """What the last reward must exceed, where nothing states success."""
        return 0.0

    @property
    def foreign_code(self) -> list[Any]:
        """The objects behind it, other than its fields, whose code decides what happens."""
        return []

    @property
    def named_entries(self) -> dict[str, tuple[int, int]]:
        """For an observation that is one vector, the start and the stop of each part that has a name."""
        return {}

    @property
    def categories(self) -> dict[str, list[range]]:
        """For each part of the observation that is one-hot, the values that its blocks of entries stand for."""
        return {}

    @property
    def parts_with_features(self) -> tuple[str, ...] | None:
        """The parts of the observation that `event_features` replaces. None means all of them."""
        return None

    def import_observations(self, parts: dict[str, np.ndarray]) -> PyTree:
        """Converts the user's stacked observations to a batch in the format of `observe`, or raises `ValueError`."""
        return observations.conform(parts, self.observation_spec)

    def import_actions(self, actions: Num[np.ndarray, "steps action"]) -> Num[np.ndarray, "steps action"]:
        return actions

    def export_action(self, action: Num[np.ndarray, " action"]) -> Any:
        return action

    def _with_observation(self, state: State, outcome: Outcome) -> tuple[State, TimeStep]:
        return state, TimeStep(outcome.reward, outcome.terminated, outcome.truncated, self.observe(state))


def states_success(env: Environment) -> bool:
    return env.reports_success or jax.eval_shape(lambda: env.is_success(env.start(jax.random.key(0)))) is not None


def stated_success(env: Environment, state: State) -> Int[Array, ""]:
    """Returns the stated success of an episode that ends in `state`: 0, 1 or `UNREPORTED`."""
    verdict = env.is_success(state)
    return jnp.int32(env.reported_success(state) if verdict is None else jnp.asarray(verdict, bool))


def succeeded(env: Environment, state: State, outcome: Outcome) -> Bool[Array, ""]:
    """`success.Rule.judge` in compiled code, for an episode that ends with this step."""
    stated = stated_success(env, state)
    return jnp.where(stated == UNREPORTED, outcome.terminated & (outcome.reward > env.success_bar), stated > 0)
