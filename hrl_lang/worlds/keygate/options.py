"""The key and gate world's own settings, and its presets. It does not load JAX."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from hrl_lang.config import Amount, Count, CountOrZero, Record, Share, for_roles
from hrl_lang.envs.registry import TASKS
from hrl_lang.errors import InputError

CHAIN, TIME_LIMIT = "KeyChain", 320
# The options that a fine-tuned agent keeps. The user may override the first group, but not the second.
OF_THE_TASK, OF_THE_WEIGHTS = ("env.tasks", "env.stages"), ("env.observation", "env.height", "env.width")
_PartialShare = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Levels:
    tasks: str = ",".join(TASKS)  # Some of the four built-in tasks, with commas between them, or KeyChain.
    stages: Count = 3  # The number of rooms in KeyChain.
    observation: Literal["objects", "pixels"] = "objects"  # What the agent sees in the built-in tasks.
    height: Count = 72  # The height of a frame, in pixels.
    width: Count = 96  # The width of a frame, in pixels.

    @property
    def task_names(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self.tasks.split(","))


@dataclass(frozen=True)
class ScriptedDemos:
    episodes: Annotated[int, Field(ge=2)] = 24576  # Scripted episodes to play without `--demos`.
    on_task_share: Share = 0.5  # The share of them that go for the apple.
    slow_share: Share = 0.2  # The share of those with a slow Solver.
    chains: CountOrZero = 10  # Scripted KeyChain successes that join the cloning data.
    chain_share: _PartialShare = 0.0  # KeyChain episodes are repeated until they are this share of cloning.
    rehearsal: _PartialShare = 0.0  # With `--demos`, the share of training that is still scripted episodes.


@dataclass(frozen=True)
class Drills:
    drills: CountOrZero = 16384  # Scripted episodes for the low level alone.


@dataclass(frozen=True)
class Shaping:
    by_hand: bool = False  # A hand-shaped reward to compare with. It reads the hidden state.


@dataclass(frozen=True)
class Perception:
    """A network that sees the objects in a frame, for levels that read objects. With no updates there is none."""

    updates: CountOrZero = 0  # Gradient steps of the perceiver. With none, there is no perceiver.
    batch: Count = 128  # Frames in the perceiver's batch.
    learning_rate: Amount = 4e-3  # The perceiver's learning rate.
    perceived_share: Share = 0.1  # The last share of each level's updates, in which it sees through the perceiver.


@dataclass(frozen=True)
class Options(Record):
    env: Levels = Levels()
    demos: ScriptedDemos = ScriptedDemos()
    low: Drills = Drills()
    redistribution: Shaping = Shaping()
    perception: Perception = Perception()

    def __post_init__(self) -> None:
        if self.perception.updates and self.env.observation != "pixels":
            raise InputError("A perceiver needs env.observation=pixels; set that, or set perception.updates to 0.")

    def unused(self) -> Iterator[tuple[str, str]]:
        """Pairs of an option and why it has no effect."""
        if self.env.observation != "pixels":
            yield from ((key, f"env.observation is {self.env.observation}") for key in ("env.height", "env.width"))
        if CHAIN not in self.env.task_names:
            for key in ("env.stages", "demos.chains", "demos.chain_share"):
                yield key, f"the task is not {CHAIN}"
        if not self.perception.updates:
            for name in ("batch", "learning_rate", "perceived_share"):
                yield f"perception.{name}", "perception.updates is 0"


# The `cpu` preset. The others are changes to it.
BASE = {
    "env.time_limit": TIME_LIMIT,
    "turn.standing_orders": True,
    "demos.successes_only": True,
    "demos.chain_share": 0.1,
    "evaluation.curve_points": 5,
    **for_roles("low high flat", {"network.encoder": "objects", "warm_up_share": 0.8, "w_entropy": 0.0}),
    **for_roles("low", {"updates": 4500, "learning_rate": 4e-3, "network.memory": 32, "rewordings": 250000}),
    **for_roles("high flat", {"updates": 3500, "learning_rate": 6e-3, "weight_decay": 0.05}),
    **for_roles("high flat", {"network.channels": 64, "network.heads": 16, "network.text_width": 32}),
    **for_roles("high flat", {"network.remembers_objects": True, "network.object_kinds": 4}),
    # The flat agent has the high level's motor steps per update, and its horizon in seconds.
    **for_roles("flat", {"unroll": 64, "discount": 0.9936, "trace_decay": 0.987}),
}

_PIXELS = {
    "env.observation": "pixels",
    "demos.episodes": 131072,
    "evaluation.curve_points": 10,
    **for_roles("low high flat", {"network.encoder": "conv", "network.width": 512, "network.memory": 256}),
    **for_roles("low high flat", {"network.text_width": 128, "network.bfloat16": True, "network.frames_at_once": 4096}),
    **for_roles("low high flat", {"updates": 8000, "learning_rate": 1e-3, "warm_up_share": 0.6}),
    **for_roles("high flat", {"network.channels": 32, "network.heads": 8}),
    **for_roles("low", {"batch": 256, "drills": 24576, "rewordings": 500000}),
    **for_roles("high", {"batch": 128, "envs": 128}),
    **for_roles("flat", {"batch": 256, "envs": 256}),
}

PRESETS: dict[str, dict[str, Any]] = {
    "debug": {
        "demos.episodes": 16,
        "env.time_limit": 16,
        "low.rewordings": 64,
        "low.drills": 4,
        **for_roles("low high flat", {"updates": 4, "batch": 4, "unroll": 8}),
        **for_roles("low high flat", {f"network.{size}": 8 for size in ("channels", "width", "memory", "text_width")}),
        **for_roles("high flat", {"envs": 4, "warm_up_share": 0.0}),
        **for_roles("evaluation", {"episodes": 4, "curve_episodes": 4, "curve_points": 2}),
    },
    "quick": {
        "low.source": "shipped",
        "demos.episodes": 6144,
        "demos.on_task_share": 1.0,  # Errands teach only a low level.
        "demos.slow_share": 0.0,
        "high.slow_share": 0.0,
        **for_roles("high", {"updates": 1250, "batch": 16, "envs": 16, "warm_up_share": 0.9}),
        "flat.updates": 1750,
        **for_roles("evaluation", {"episodes": 256, "curve_points": 2}),
    },
    "cpu": {},
    "cpu-pixels": {
        **{"env.observation": "pixels", "env.height": 48, "env.width": 64, "perception.updates": 7000},
        **for_roles("evaluation", {"episodes": 512, "curve_points": 3}),
    },
    "finetune": {
        "demos.episodes": 4096,
        "demos.rehearsal": 0.75,
        "demos.successes_only": False,  # People's errands are what it is to learn.
        "vocabulary": 2560,
        "low.drills": 2048,
        "low.rewordings": 100000,
        **for_roles("low high flat", {"updates": 400, "learning_rate": 1e-3}),
        **for_roles("high flat", {"warm_up_share": 0.0}),
        "evaluation.curve_points": 4,
    },
    "gpu": _PIXELS,
    "paper": {
        **_PIXELS,
        "demos.successes_only": False,
        **for_roles("low high flat", {"network.encoder": "transformer", "network.channels": 64, "network.layers": 4}),
        **for_roles("low high flat", {"network.memory": 512, "network.autoregressive_motor": True}),
        **for_roles("low high flat", {"network.frames_at_once": 256, "updates": 50000, "learning_rate": 3e-4}),
        **for_roles("flat", {"batch": 64, "envs": 64}),
        **for_roles("high", {"batch": 32, "envs": 32}),
    },
}
