"""A run's settings, as frozen records: one for each kind of agent. A field's comment is its entry in the reference.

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
    encoder: Literal["objects", "conv", "transformer", "generic"] = "generic"  # `generic` reads any observation.
    channels: Count = 32  # The encoder's size.
    heads: Count = 8  # Attention heads in the `objects` and `transformer` encoders.
    layers: Count = 1  # Layers in the `transformer` encoder.
    width: Count = 128  # Units in the trunk.
    memory: Count = 64  # Units in the LSTM.
    text_width: Annotated[int, Field(ge=2)] = 64  # Units in the sentence encoder and the decoders.
    autoregressive_motor: bool = False  # Whether each entry of the action depends on those before it.
    any_image_layout: bool = True  # Whether grey, channel-first and stacked frames count as images.
    fitted_inputs: bool = False  # Whether the `generic` encoder fits its inputs to the demonstrations.
    remembers_objects: bool = False  # Whether it keeps the running maximum of the `objects` encoder's features.
    object_kinds: CountOrZero = 0  # How many columns of an object's row, from the first on, name its kind.
    bfloat16: bool = False  # Whether an image encoder computes in bfloat16 on an accelerator.
    frames_at_once: CountOrZero = 0  # The most frames whose activations are kept for a gradient. 0 is no limit.


@dataclass(frozen=True)
class StageConfig:
    """How one network is trained."""

    updates: Count = 2000  # Gradient steps.
    batch: Count = 32  # Streams of demonstrations in a batch, or rows for the off-policy learner.
    unroll: Count = 16  # Steps of each stream. A step of the high level is a sentence.
    learning_rate: Amount = 2e-3  # With V-trace it rises over the first 2% and falls over the second half.
    weight_decay: Amount = 0.01  # The optimizer's weight decay.
    w_bc: Amount = 1.0  # The weight of cloning. Off-policy, it weighs the actor's distance from the imitator.
    w_rl: Amount = 2.0  # The weight of the RL loss. For the low level it needs a plan or sub-goals.
    w_value: Amount = 0.5  # The weight of the value loss within the RL loss.
    w_entropy: Amount = 0.02  # The weight of the entropy bonus, relative to advantages of unit size.
    reward_scale: Amount = 1.0  # A factor on rewards. Set it if your returns are far from 1.
    warm_up_share: Share = 0.5  # The share of the updates that only clone.
    envs: Count = 32  # Environments that are played side by side.
    discount: Share = 0.95  # The discount for one step of this network.
    trace_decay: Share = 0.9  # V-trace's lambda.
    spare_levels: bool = False  # Whether each environment keeps one spare level, for levels that are costly to make.
    network: Architecture = Architecture()

    @property
    def first_rl_update(self) -> int:
        """The update at which RL starts. Until then the learner only clones, and takes no environment steps."""
        if not self.w_rl:
            return self.updates
        return round(self.warm_up_share * self.updates) if self.w_bc else 0

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        """The weights of further losses within the cloning loss, by the names of their metrics."""
        return {}


@dataclass(frozen=True)
class LowConfig(StageConfig):
    source: str = ""  # A run, `shipped` or `shipped-pixels`, whose low level is reused. Empty trains one.
    rewordings: CountOrZero = 0  # How many other wordings of the sentences the low level learns.
    w_wording: Amount = 1.0  # The weight of the rewordings' loss.

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        return {"wording_loss": self.w_wording}


@dataclass(frozen=True)
class HighConfig(StageConfig):
    slow_share: Share = 0.25  # With standing orders, the share of RL episodes with a low level as slow as a person.
    temperature: Annotated[float, Field(gt=0)] = 0.5  # Its temperature outside training, with standing orders.


@dataclass(frozen=True)
class FlatStageConfig(StageConfig):
    w_language: Amount = 1.0  # The weight of predicting the Setter's sentence, within the cloning loss.

    @property
    def auxiliary_weights(self) -> dict[str, float]:
        return {"language_loss": self.w_language}


@dataclass(frozen=True)
class PracticeConfig(StageConfig):
    """The low level of an agent with a plan."""

    source: str = ""
    patience: Count = 128  # A training episode is cut off after this many steps on one goal.
    revisit_cost: Amount = 0.04  # The cost of a step back to where the agent has just been, in a grid.


@dataclass(frozen=True)
class ReplayConfig(StageConfig):
    """The off-policy low level. `w_bc` weighs the actor's distance from the imitator."""

    source: str = ""
    patience: Count = 128
    noise: Amount = 0.3  # The largest exploration noise, as a share of half the actions' range.
    cloning_updates: CountOrZero = 2000  # Updates before the first step in the environment.
    steps_per_update: Count = 2  # Steps in the environment for each later update.

    @property
    def first_rl_update(self) -> int:
        return min(self.cloning_updates, self.updates)

    @property
    def updates_per_round(self) -> int:
        """The number of updates for one step in each environment."""
        return self.envs // self.steps_per_update

    @property
    def updates_per_call(self) -> int:
        """The number of updates in a call. Progress is shown between calls, and training rounds up to whole calls."""
        return self.updates_per_round * max(1, 100 // self.updates_per_round)


@dataclass(frozen=True)
class ChooserConfig(StageConfig):
    updates: CountOrZero = 200  # With none, the plan alone is the high level.


@dataclass(frozen=True)
class EnvConfig:
    time_limit: Count = 1000  # The most steps in an episode. Your own environment's limit is the default.


@dataclass(frozen=True)
class TurnConfig:
    """How long the low level follows a sentence before the high level speaks again."""

    steps: Count = 8  # The most steps for which the low level follows a sentence.
    until_reached: bool = False  # Whether reaching the sentence's sub-goal ends the turn sooner.
    standing_orders: bool = False  # Whether a sentence stands until the high level says another.


@dataclass(frozen=True)
class DemosConfig:
    hold_out: bool = True  # Whether one episode in 20 is held out, with any copies of it.
    successes_only: bool = False  # Whether the high level, or the flat agent, clones only the successes.


@dataclass(frozen=True)
class RedistributionConfig:
    demos: CountOrZero = 0  # How many successes to align. 0 keeps the task's delayed reward.
    agreement: Share = 0.8  # The share of them that must have an event at a place, for it to be a sub-goal.
    named_features: bool = True  # Whether events come from `event_features`, and not the whole observation.
    in_order: bool = True  # If false, the rise of the profile's score is paid, as in Align-RUDDER.
    correction: bool = False  # Whether the last step pays the return less all that was paid before.


@dataclass(frozen=True)
class EvaluationConfig:
    episodes: Count = 1000  # Levels of each task in the final evaluation.
    curve_episodes: Count = 128  # Levels of each task at each point of the learning curve.
    curve_points: Count = 10  # How many times a stage evaluates and saves a checkpoint.
    stop_at: Share = 0.0  # If above 0, a stage ends once two evaluations in a row have this success.


@dataclass(frozen=True)
class Config(Record):
    """What every kind of agent has."""

    roles: ClassVar[tuple[Role, ...]]  # Its networks, in the order of their training.
    optional_roles: ClassVar[tuple[Role, ...]] = ()  # Those that are skipped, or dropped, where they add nothing.

    agent: str = ""  # `hierarchical`, `subgoals` (with a plan) or `flat`.
    minutes: Amount = 0.0  # The most minutes that one call may train for. 0 is no limit.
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
        """Returns the number of environment steps in one RL update."""
        return self.stage(role).envs * self.stage(role).unroll


@dataclass(frozen=True)
class SentencesConfig(Config):
    """An agent that learns the demonstrations' own sentences, if they have any."""

    demos: DemosConfig = DemosConfig()
    redistribution: RedistributionConfig = RedistributionConfig()
    vocabulary: Annotated[int, Field(ge=320)] = 2048  # The tokenizer's most tokens, of which 256 are bytes.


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
    """An agent with a plan, which is the main kind. Values other than its `settings` are fixed by the method."""

    roles, optional_roles = ("low", "high"), ("high",)
    _SETTINGS: ClassVar[tuple[str, ...]] = (
        *_OF_ANY_PLAN,
        *("low.updates", "low.batch", "low.unroll", "low.envs", "low.learning_rate", "low.w_bc", "low.w_rl"),
        *("low.w_entropy", "low.discount", "low.patience", "low.revisit_cost", "low.source"),
        *("low.network.channels", "low.network.width", "low.network.memory"),
        *("high.updates", "high.envs", "high.unroll", "high.learning_rate", "high.discount", "high.network.width"),
    )

    agent: str = "subgoals"
    learner: Literal["vtrace", "off_policy"] = "vtrace"  # By default it is chosen from the environment.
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
    """An agent with a plan that learns off-policy, for a slow simulator. The plan alone is the high level."""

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
