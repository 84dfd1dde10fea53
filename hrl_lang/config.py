"""A run's settings, as frozen records. The defaults are the `cpu` preset, and `docs/training.md` describes each key.

Outside this module a setting has a dotted name, such as "high.network.width".
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from hrl_lang.errors import InputError, check_choice

Role = Literal["low", "high", "flat"]
# The networks of each kind of agent, in the order of their training.
ROLES: dict[str, tuple[Role, ...]] = {"hierarchical": ("low", "high"), "subgoals": ("low", "high"), "flat": ("flat",)}
ENCODERS = ("objects", "conv", "transformer", "generic")
Settings = Mapping[str, Any]  # By dotted name.


@dataclasses.dataclass(frozen=True)
class Architecture:
    encoder: str = "objects"
    channels: int = 64
    heads: int = 16
    layers: int = 1  # Of the transformer.
    width: int = 128
    memory: int = 64
    text_width: int = 32  # Of the sentence encoder and the decoders.
    autoregressive_motor: bool = False
    any_image_layout: bool = True  # Otherwise the generic encoder takes only uint8 [H, W, C] for an image.
    fitted_inputs: bool = False  # Whether the generic encoder scales numbers, and reads grids, as the demos suggest.
    remembers_objects: bool = True  # Whether it keeps the peaks of what the `objects` encoder pools, and compares them.
    bfloat16: bool = False  # Whether an image encoder computes in it on an accelerator. All else is float32.
    frames_at_once: int = 0  # The most whose activations the encoder keeps for a gradient. 0 is no limit.


@dataclasses.dataclass(frozen=True)
class Stage:
    """How one network is trained."""

    updates: int = 3500
    batch: int = 32
    unroll: int = 16
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    w_bc: float = 1.0
    w_rl: float = 2.0
    w_value: float = 0.5
    w_entropy: float = 0.0
    reward_scale: float = 1.0
    warm_up_share: float = 0.8
    envs: int = 32
    discount: float = 0.95
    trace_decay: float = 0.9
    spare_levels: bool = False  # Whether levels are made as episodes need them, and not one at every step.
    network: Architecture = dataclasses.field(default_factory=Architecture)

    @property
    def first_rl_update(self) -> int:
        """Until then the learner only clones, and takes no steps in the environment."""
        if not self.w_rl:
            return self.updates
        return round(self.warm_up_share * self.updates) if self.w_bc else 0

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        """The weights of further losses within the cloning loss, by the names of their metrics."""
        return {}


@dataclasses.dataclass(frozen=True)
class LowStage(Stage):
    updates: int = 4500
    batch: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 0.01
    w_rl: float = 0.0
    network: Architecture = dataclasses.field(
        default=Architecture(channels=32, heads=4, memory=32, text_width=64, remembers_objects=False)
    )
    source: str = ""
    drills: int = 16384  # Scripted episodes for the low level alone.
    rewordings: int = 250000
    w_wording: float = 1.0
    # Of an agent with a plan:
    restart_share: float = 0.0  # Of the episodes in training, those that start from a state already reached.
    patience: int = 64  # An episode in training is cut off after this many steps on one sub-goal.
    revisit_cost: float = 0.0  # For a step to where it has just been, in a grid.

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        return {"wording_loss": self.w_wording}


@dataclasses.dataclass(frozen=True)
class HighStage(Stage):
    # Where orders stand:
    slow_share: float = 0.25  # Of the episodes of RL, those in which the low level idles on many steps, as people do.
    temperature: float = 0.5  # Of its speech outside training.


@dataclasses.dataclass(frozen=True)
class FlatStage(Stage):
    """It has the high level's network, updates, motor steps per update and horizon in seconds."""

    batch: int = 64
    unroll: int = 64
    envs: int = 64
    discount: float = 0.9936
    trace_decay: float = 0.987
    w_language: float = 1.0

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        return {"language_loss": self.w_language}


@dataclasses.dataclass(frozen=True)
class EnvConfig:
    tasks: str = "KeyChoice,KeyChoiceHard,KeyGateChoice,KeyGateChoiceHard"
    stages: int = 3
    observation: str = "objects"
    height: int = 72
    width: int = 96
    time_limit: int = 320

    @property
    def task_names(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self.tasks.split(","))


@dataclasses.dataclass(frozen=True)
class TurnConfig:
    """How long the low level follows a sentence before the high level speaks again."""

    steps: int = 8
    until_reached: bool = False  # Whether reaching the sentence's sub-goal ends the turn sooner.
    standing_orders: bool = True  # Whether a sentence stands until the high level says another.


@dataclasses.dataclass(frozen=True)
class PerceptionConfig:
    """A network that sees the objects in a frame, for levels that read objects. With no updates there is none."""

    updates: int = 0
    batch: int = 128
    learning_rate: float = 4e-3
    perceived_share: float = 0.1  # Each level's last updates, in which it gets what is seen and not what is there.


@dataclasses.dataclass(frozen=True)
class DemosConfig:
    episodes: int = 24576
    on_task_share: float = 0.5
    slow_share: float = 0.2
    chains: int = 10
    chain_share: float = 0.0
    rehearsal: float = 0.0
    hold_out: bool = True


@dataclasses.dataclass(frozen=True)
class RedistributionConfig:
    demos: int = 0
    agreement: float = 0.8
    named_features: bool = True  # Whether events are changes of the environment's `event_features`, where it has any.
    in_order: bool = True
    correction: bool = False
    by_hand: bool = False


@dataclasses.dataclass(frozen=True)
class EvaluationConfig:
    episodes: int = 1000
    curve_episodes: int = 128
    curve_points: int = 5
    stop_at: float = 0.0


@dataclasses.dataclass(frozen=True)
class Config:
    """Making one raises `InputError` for a value out of range, or for values that contradict each other."""

    agent: str = "hierarchical"
    env: EnvConfig = dataclasses.field(default_factory=EnvConfig)
    turn: TurnConfig = dataclasses.field(default_factory=TurnConfig)
    demos: DemosConfig = dataclasses.field(default_factory=DemosConfig)
    redistribution: RedistributionConfig = dataclasses.field(default_factory=RedistributionConfig)
    vocabulary: int = 2048
    perception: PerceptionConfig = dataclasses.field(default_factory=PerceptionConfig)
    low: LowStage = dataclasses.field(default_factory=LowStage)
    high: HighStage = dataclasses.field(default_factory=HighStage)
    flat: FlatStage = dataclasses.field(default_factory=FlatStage)
    evaluation: EvaluationConfig = dataclasses.field(default_factory=EvaluationConfig)

    def __post_init__(self) -> None:
        for key, value in self.settings.items():
            _check_range(key, value)
        check_choice("agent", self.agent, ROLES)
        check_choice("observation", self.env.observation, ("objects", "pixels"))
        if not self.high.temperature:
            raise InputError("high.temperature must be above 0; for the likeliest words, give 0.01.")
        if self.demos.rehearsal == 1:
            raise InputError("demos.rehearsal must be under 1, or --demos would not be learned.")
        if self.demos.chain_share == 1:
            raise InputError(
                "demos.chain_share must be under 1; to clone nothing else, give those episodes as --demos."
            )
        if self.redistribution.demos and self.redistribution.by_hand:
            raise InputError("redistribution.by_hand takes the place of redistribution.demos; drop one.")
        if self.agent == "subgoals" and self.low.restart_share and not self.low.spare_levels:
            raise InputError("low.restart_share needs low.spare_levels; set that, or set the share to 0.")
        if self.low.restart_share == 1:
            raise InputError("low.restart_share must be under 1, or the first steps would go unpractised.")
        if self.perception.updates and self.env.observation != "pixels":
            raise InputError("A perceiver needs env.observation=pixels; set that, or set perception.updates to 0.")
        for role in self.roles:
            _check_stage(role, self.stage(role))

    @classmethod
    def of(cls, settings: Settings) -> "Config":
        """The inverse of `settings`. It raises `KeyError` or `TypeError` for one that is missing or mistyped."""
        return _filled(cls(), settings, "")

    @property
    def settings(self) -> dict[str, Any]:
        return flatten(dataclasses.asdict(self))

    @property
    def roles(self) -> tuple[Role, ...]:
        return ROLES[self.agent]

    @property
    def trains_low_level(self) -> bool:
        return "low" in self.roles and not self.low.source

    @property
    def has_standing_orders(self) -> bool:
        return self.agent == "hierarchical" and self.turn.standing_orders

    def stage(self, role: Role) -> Stage:
        return getattr(self, role)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _filled(like: Any, settings: Settings, key: str) -> Any:
    if dataclasses.is_dataclass(like):
        return type(like)(  # type: ignore[misc]
            **{name: _filled(part, settings, f"{key}.{name}".lstrip(".")) for name, part in vars(like).items()}
        )
    if not isinstance(settings[key], (int, float) if isinstance(like, float) else type(like)):
        raise TypeError(f"{key} is {settings[key]!r}")
    return type(like)(settings[key])


_SHARES = ("_share", "discount", "trace_decay", "rehearsal", "agreement", "stop_at")
_LEAST = {
    "vocabulary": 320,  # The bytes, and room for an alphabet.
    "demos.episodes": 2,  # One is held out.
    **dict.fromkeys(["low.rewordings", "low.drills", "perception.updates", "demos.chains", "redistribution.demos"], 0),
    **{f"{role}.network.frames_at_once": 0 for role in ("low", "high", "flat")},
    **{f"{role}.network.text_width": 2 for role in ("low", "high", "flat")},
}


def _check_range(key: str, value: object) -> None:
    if type(value) is int and value < (least := _LEAST.get(key, 1)):
        raise InputError(f"{key} must be at least {least}, not {value}.")
    if type(value) is float and key.endswith(_SHARES) and not 0 <= value <= 1:
        raise InputError(f"{key} must be from 0 to 1, not {value}.")
    if type(value) is float and value < 0:
        raise InputError(f"{key} must be at least 0, not {value}.")


def _check_stage(role: Role, stage: Stage) -> None:
    network = stage.network
    check_choice("encoder", network.encoder, ENCODERS)
    if network.encoder == "transformer" and 4 * network.channels % network.heads:
        raise InputError(f"{role}.network.heads must divide 4 x {role}.network.channels, the transformer's width.")
    if not (stage.w_bc or stage.w_rl):
        raise InputError(f"{role}.w_bc and {role}.w_rl are both 0, so nothing would be learned; raise one.")
