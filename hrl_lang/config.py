"""A run's settings, as frozen records: one for each kind of agent. `docs/training.md` describes each key.

Outside this module a setting has a dotted name, such as "high.network.width". A world's options are its own.
"""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from hrl_lang.errors import InputError, check_choice

Role = Literal["low", "high", "flat"]
Settings = Mapping[str, Any]  # By dotted name.

Count = Annotated[int, Field(ge=1)]
CountOrZero = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]


def validated(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as an instance of `kind`, or else an `InputError` that names the setting at fault."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
        raise cause
    name, rule = key or ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Input ").split(", unable")[0]
    raise InputError(f"{name} {rule}, not {fault['input']!r}.")


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def nest(settings: Settings) -> dict[str, Any]:
    """The inverse of `flatten`."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        *path, name = key.split(".")
        group = nested
        for part in path:
            group = group.setdefault(part, {})
        group[name] = value
    return nested


def for_roles(roles: str, changes: Settings) -> dict[str, Any]:
    """The same changes under each of several names, which have spaces between them."""
    return {f"{role}.{key}": value for role in roles.split() for key, value in changes.items()}


@dataclass(frozen=True)
class Record:
    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The defaults, changed by those `settings` that the record has."""
        return validated(cls, nest({**cls().values, **settings}))

    @property
    def values(self) -> dict[str, Any]:
        return flatten(dataclasses.asdict(self))


@dataclass(frozen=True)
class Architecture:
    encoder: Literal["objects", "conv", "transformer", "generic"] = "generic"
    channels: Count = 32
    heads: Count = 8
    layers: Count = 1  # Of the transformer.
    width: Count = 128
    memory: Count = 64
    text_width: Annotated[int, Field(ge=2)] = 64  # Of the sentence encoder and the decoders.
    autoregressive_motor: bool = False
    any_image_layout: bool = True  # Otherwise the generic encoder takes only uint8 [H, W, C] for an image.
    fitted_inputs: bool = False  # Whether the generic encoder scales numbers, and reads grids, as the demos suggest.
    remembers_objects: bool = False  # Whether it keeps the running maximum of what the `objects` encoder pools.
    object_kinds: CountOrZero = 0  # How many columns of an object's row, from the first on, name its kind.
    bfloat16: bool = False  # Whether an image encoder computes in it on an accelerator. All else is float32.
    frames_at_once: CountOrZero = 0  # The most whose activations the encoder keeps for a gradient. 0 is no limit.


@dataclass(frozen=True)
class StageConfig:
    """How one network is trained."""

    updates: Count = 2000
    batch: Count = 32
    unroll: Count = 16
    learning_rate: Amount = 2e-3
    weight_decay: Amount = 0.01
    w_bc: Amount = 1.0
    w_rl: Amount = 2.0
    w_value: Amount = 0.5
    w_entropy: Amount = 0.02
    reward_scale: Amount = 1.0
    warm_up_share: Share = 0.5
    envs: Count = 32
    discount: Share = 0.95
    trace_decay: Share = 0.9
    spare_levels: bool = False  # Whether levels are made as episodes need them, and not one at every step.
    network: Architecture = Architecture()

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


@dataclass(frozen=True)
class LowConfig(StageConfig):
    source: str = ""
    rewordings: CountOrZero = 0
    w_wording: Amount = 1.0

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        return {"wording_loss": self.w_wording}


@dataclass(frozen=True)
class HighConfig(StageConfig):
    # Where orders stand:
    slow_share: Share = 0.25  # Of the episodes of RL, those in which the low level idles on many steps, as people do.
    temperature: Annotated[float, Field(gt=0)] = 0.5  # Of its speech outside training.


@dataclass(frozen=True)
class FlatStageConfig(StageConfig):
    w_language: Amount = 1.0

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        return {"language_loss": self.w_language}


@dataclass(frozen=True)
class PracticeConfig(StageConfig):
    """The low level of an agent with a plan."""

    source: str = ""
    patience: Count = 128  # An episode in training is cut off after this many steps on one goal.
    revisit_cost: Amount = 0.04  # For a step to where it has just been, in a grid.


@dataclass(frozen=True)
class ReplayConfig(StageConfig):
    """The off-policy low level. `w_bc` weighs the actor's distance from the imitator."""

    source: str = ""
    patience: Count = 128
    noise: Amount = 0.3  # The most, in training, as a share of half the actions' range.
    cloning_updates: CountOrZero = 2000  # Those before the first step in the environment.
    steps_per_update: Count = 2

    @property
    def first_rl_update(self) -> int:
        return min(self.cloning_updates, self.updates)

    @property
    def updates_per_round(self) -> int:
        """For one step in each environment."""
        return self.envs // self.steps_per_update

    @property
    def updates_per_call(self) -> int:
        """Progress is shown between calls, and the numbers of updates are rounded up to whole ones."""
        return self.updates_per_round * max(1, 100 // self.updates_per_round)


@dataclass(frozen=True)
class ChooserConfig(StageConfig):
    updates: CountOrZero = 200  # With none, the plan alone is the high level.


@dataclass(frozen=True)
class EnvConfig:
    time_limit: Count = 1000


@dataclass(frozen=True)
class TurnConfig:
    """How long the low level follows a sentence before the high level speaks again."""

    steps: Count = 8
    until_reached: bool = False  # Whether reaching the sentence's goal ends the turn sooner.
    standing_orders: bool = False  # Whether a sentence stands until the high level says another.


@dataclass(frozen=True)
class DemosConfig:
    hold_out: bool = True
    successes_only: bool = False  # Whether the top level clones only those, if there are any. The low level clones all.


@dataclass(frozen=True)
class RedistributionConfig:
    demos: CountOrZero = 0
    agreement: Share = 0.8
    named_features: bool = True  # Whether events are changes of the environment's `event_features`, where it has any.
    in_order: bool = True
    correction: bool = False


@dataclass(frozen=True)
class EvaluationConfig:
    episodes: Count = 1000
    curve_episodes: Count = 128
    curve_points: Count = 10
    stop_at: Share = 0.0


@dataclass(frozen=True)
class Config(Record):
    """What every kind of agent has."""

    roles: ClassVar[tuple[Role, ...]]  # Its networks, in the order of their training.
    optional_roles: ClassVar[tuple[Role, ...]] = ()  # Those that are skipped, or dropped, where they add nothing.

    agent: str = ""
    minutes: Amount = 0.0  # The most that training may take. 0 is no limit.
    env: EnvConfig = EnvConfig()
    turn: TurnConfig = TurnConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    def __post_init__(self) -> None:
        for role in self.roles:
            stage, network = self.stage(role), self.stage(role).network
            if network.encoder == "transformer" and 4 * network.channels % network.heads:
                width = f"4 x {role}.network.channels, the transformer's width"
                raise InputError(f"{role}.network.heads must divide {width}.")
            if not (stage.w_bc or stage.w_rl):
                raise InputError(f"{role}.w_bc and {role}.w_rl are both 0, so nothing would be learned; raise one.")

    @property
    def settings(self) -> dict[str, Any]:
        """The values that a user may change."""
        return self.values

    @property
    def low_source(self) -> str:
        """The run whose low level is reused, if any."""
        return self.values.get("low.source", "")

    @property
    def trains_low_level(self) -> bool:
        return "low" in self.roles and not self.low_source

    @property
    def has_standing_orders(self) -> bool:
        return "high" in self.roles and self.turn.standing_orders

    def stage(self, role: Role) -> StageConfig:
        return getattr(self, role)

    def steps_per_update(self, role: Role) -> int:
        """Of the environment, during RL."""
        return self.stage(role).envs * self.stage(role).unroll


@dataclass(frozen=True)
class SentencesConfig(Config):
    """An agent that learns the demonstrations' own sentences, if they have any."""

    demos: DemosConfig = DemosConfig()
    redistribution: RedistributionConfig = RedistributionConfig()
    vocabulary: Annotated[int, Field(ge=320)] = 2048  # At least the bytes, and room for an alphabet.


@dataclass(frozen=True)
class HierarchyConfig(SentencesConfig):
    roles = "low", "high"

    agent: str = "hierarchical"
    low: LowConfig = LowConfig(batch=64, w_rl=0.0, w_entropy=0.0, warm_up_share=0.6, network=Architecture(heads=4))
    high: HighConfig = HighConfig()

    def steps_per_update(self, role: Role) -> int:
        return super().steps_per_update(role) * (self.turn.steps if role == "high" else 1)


@dataclass(frozen=True)
class FlatConfig(SentencesConfig):
    roles = ("flat",)

    agent: str = "flat"
    flat: FlatStageConfig = FlatStageConfig(batch=64, envs=64, discount=0.99)


# How an agent with a plan learns by RL. A flat agent of the `subgoals` preset does so too.
FEW_DEMOS_RL: dict[str, Any] = {"envs": 64, "w_rl": 1.0, "trace_decay": 0.8, "warm_up_share": 0.0, "spare_levels": True}
FEW_DEMOS_MOTOR: dict[str, Any] = {**FEW_DEMOS_RL, "batch": 8, "w_bc": 0.1, "w_entropy": 0.03}


_OF_ANY_PLAN = (
    *("agent", "learner", "minutes", "env.time_limit", "turn.steps"),
    *("evaluation.episodes", "evaluation.curve_episodes", "evaluation.curve_points", "evaluation.stop_at"),
)


@dataclass(frozen=True)
class GoalsConfig(Config):
    """The main job: an agent with a plan. Values other than its `settings` are part of the method."""

    roles, optional_roles = ("low", "high"), ("high",)
    _SETTINGS: ClassVar[tuple[str, ...]] = (
        *_OF_ANY_PLAN,
        *("low.updates", "low.batch", "low.unroll", "low.envs", "low.learning_rate", "low.w_bc", "low.w_rl"),
        *("low.w_entropy", "low.discount", "low.patience", "low.revisit_cost", "low.source"),
        *("low.network.channels", "low.network.width", "low.network.memory"),
        *("high.updates", "high.envs", "high.unroll", "high.learning_rate", "high.discount", "high.network.width"),
    )

    agent: str = "subgoals"
    learner: Literal["vtrace", "off_policy"] = "vtrace"
    turn: TurnConfig = TurnConfig(until_reached=True)
    evaluation: EvaluationConfig = EvaluationConfig(episodes=512, curve_points=4, stop_at=0.98)
    low: PracticeConfig = PracticeConfig(
        updates=1800, discount=0.9, network=Architecture(memory=32, fitted_inputs=True), **FEW_DEMOS_MOTOR
    )
    high: ChooserConfig = ChooserConfig(
        w_bc=0.0, w_entropy=0.0, network=Architecture(width=32, fitted_inputs=True), **FEW_DEMOS_RL
    )

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.values.items() if key in self._SETTINGS}


@dataclass(frozen=True)
class OffPolicyConfig(GoalsConfig):
    """The main job in a slow simulator. The plan alone is the high level."""

    _SETTINGS = (
        *_OF_ANY_PLAN,
        *("low.updates", "low.cloning_updates", "low.steps_per_update", "low.batch", "low.envs", "low.learning_rate"),
        *("low.w_bc", "low.noise", "low.discount", "low.patience", "low.network.width"),
    )

    learner: Literal["vtrace", "off_policy"] = "off_policy"
    evaluation: EvaluationConfig = EvaluationConfig(episodes=100, curve_episodes=50, curve_points=4, stop_at=0.98)
    low: ReplayConfig = ReplayConfig(updates=52_000, batch=128, envs=4, learning_rate=1e-3, w_bc=0.02, discount=0.98)  # type: ignore[assignment]
    high: ChooserConfig = ChooserConfig(updates=0)

    def __post_init__(self) -> None:
        if self.low.envs % self.low.steps_per_update or self.low.batch % 2:
            raise InputError("low.steps_per_update must divide low.envs, and low.batch must be even.")

    def steps_per_update(self, role: Role) -> int:
        return self.low.steps_per_update


KINDS: dict[str, type[Config]] = {"hierarchical": HierarchyConfig, "subgoals": GoalsConfig, "flat": FlatConfig}


def config_of(settings: Settings) -> Config:
    """The config of the kind that `settings` name. Of `settings`, it takes those that the kind has."""
    check_choice("agent", kind := settings.get("agent", "hierarchical"), KINDS)
    return (OffPolicyConfig if kind == "subgoals" and settings.get("learner") == "off_policy" else KINDS[kind]).of(
        settings
    )
