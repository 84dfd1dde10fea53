"""For each label of a phrase in `eval --phrases`: where the avatar starts, and what it must do.

- `move_forward`, `move_back`: it goes 0.6 m that way within 8 steps, and never turns by 20°.
- `turn_left`, `turn_right`: it turns 20° that way within 8 steps. `turn_around`: it turns 135° within 24.
- `drop`: it lets go of its key. `grab`: it takes the key in reach.
- `pick_up`: it takes the key that `{object}` in the phrase names, within 64 steps.
- `jump_down`: it leaves the ledge with its key.
- `go_to_sensor`, `use_sensor`: it comes within 1.2 m of the sensor of the phrase's `{colour}`, or opens its gate.
- Two of the moves, turns, `drop` and `pick_up`, as in `drop_then_move_back`: it does one and then the other.

If a phrase names an amount, `stopped there` is the share of trials in which the avatar rests within 15% of it, or
within one of its own steps. The control, `shuffled`, repeats the trials with the texts assigned at random.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang.worlds.keygate import layout, physics
from hrl_lang.worlds.keygate.env import KeyGate, KeyGateState
from hrl_lang.worlds.keygate.players import named_amounts, situations
from hrl_lang.worlds.keygate.players.named_amounts import Range
from hrl_lang.worlds.keygate.players.phrase_file import THEN
from hrl_lang.worlds.keygate.scene import NONE, Scene

SITUATIONS = ("start", "holding", "key in reach", "at the ledge", "sensors in view", "room ahead", "room behind")
LONGEST_WALK = 2 * (layout.HALF_WIDTH - layout.AVATAR_RADIUS)
AMOUNT_STEPS = 40
_BODY_WIDTH, _SLIGHT_TURN, _ABOUT_TURN = 2 * layout.AVATAR_RADIUS, math.radians(20), math.radians(135)
_NEAR = 1.2  # Metres.
_ROUNDING = 1e-4  # Four fine turns make exactly 20 degrees.


class Behaviour(NamedTuple):
    """What an avatar had done after each step, relative to its start."""

    advanced: Float[np.ndarray, " steps"]
    turned: Float[np.ndarray, " steps"]
    holds_target: Bool[np.ndarray, " steps"]
    empty_handed: Bool[np.ndarray, " steps"]
    is_below: Bool[np.ndarray, " steps"]
    at_sensor: Bool[np.ndarray, " steps"]
    gate_opens: Bool[np.ndarray, " steps"]

    @classmethod
    def of(cls, path: Scene, target: int, side: int) -> "Behaviour":
        """Measures the behaviour along `path`, whose first scene is the start."""
        position, yaw, held = np.asarray(path.position), np.asarray(path.yaw), np.asarray(path.held)[1:]
        advanced = (position[1:] - position[0])[:, :2] @ [np.cos(yaw[0]), np.sin(yaw[0])]
        is_below = position[1:, 2] < layout.UPPER_Z / 2
        at_sensor = is_below & (np.linalg.norm(position - path.sensor_position[:, side], axis=1)[1:] < _NEAR)
        opens = np.asarray(path.gate_opening)[1:, side] > 0
        return cls(advanced, yaw[1:] - yaw[0], held == target, held == NONE, is_below, at_sensor, opens)

    @property
    def straight(self) -> bool:
        return bool(np.all(np.abs(self.turned) < _SLIGHT_TURN - _ROUNDING))


class Criterion(NamedTuple):
    """Within `steps`, the avatar's `progress` must reach `threshold`, or half of a smaller amount that is named."""

    steps: int
    progress: Callable[[Behaviour], np.ndarray]
    threshold: float = 1
    situation: str = "start"
    amount: Callable[[str], Range | None] = lambda _: None
    situation_of_amount: str = "start"

    def is_met(self, did: Behaviour, text: str = "") -> bool:
        named = self.amount(text)
        threshold = min(self.threshold, named.named / 2) if named else self.threshold
        return bool(np.any(self.progress(did) >= threshold - _ROUNDING))

    def stops_at_amount(self, did: Behaviour, named: Range) -> bool:
        return bool(named.least - _ROUNDING <= self.progress(did)[-1] <= named.most + _ROUNDING)


def _walk(sign: int, situation: str) -> Criterion:
    def amount(text: str) -> Range | None:
        return named_amounts.distance(text, LONGEST_WALK)

    return Criterion(8, lambda did: sign * did.advanced * did.straight, _BODY_WIDTH, "start", amount, situation)


CRITERIA = {
    "move_forward": _walk(1, "room ahead"),
    "move_back": _walk(-1, "room behind"),
    "turn_left": Criterion(8, lambda did: did.turned, _SLIGHT_TURN, amount=named_amounts.angle),
    "turn_right": Criterion(8, lambda did: -did.turned, _SLIGHT_TURN, amount=named_amounts.angle),
    "turn_around": Criterion(24, lambda did: np.abs(did.turned), _ABOUT_TURN, amount=named_amounts.angle),
    "drop": Criterion(8, lambda did: did.empty_handed, situation="holding"),
    "pick_up": Criterion(64, lambda did: did.holds_target),
    "grab": Criterion(16, lambda did: did.holds_target, situation="key in reach"),
    "jump_down": Criterion(32, lambda did: did.is_below & did.holds_target, situation="at the ledge"),
    "go_to_sensor": Criterion(48, lambda did: did.at_sensor, situation="sensors in view"),
    "use_sensor": Criterion(64, lambda did: did.gate_opens, situation="sensors in view"),
}
# Two commands can be joined if one starting situation suits both.
_JOINABLE = [label for label, criterion in CRITERIA.items() if criterion.situation in ("start", "holding")]
LABELS = [*CRITERIA, *(THEN.join(pair) for pair in itertools.permutations(_JOINABLE, 2))]


def situation_of(label: str) -> str:
    first, *second = (CRITERIA[part] for part in label.split(THEN))
    return (
        "holding"
        if second and second[0].situation == "holding" and not label.startswith("pick_up")
        else first.situation
    )


def steps_of(label: str) -> int:
    """Returns the steps allowed for `label`. The first of two commands gets enough for the largest amount."""
    *first, last = (CRITERIA[part].steps for part in label.split(THEN))
    return last + sum(max(steps, 24) for steps in first)


def is_followed(label: str, text: str, path: Scene, target: int, side: int) -> bool:
    """Returns whether `path` meets `label`. Of two commands, the first is met up to some step and the second after."""

    def did(start: int, end: int) -> Behaviour:
        return Behaviour.of(jax.tree.map(lambda part: part[start : end + 1], path), target, side)

    first, *rest = (CRITERIA[part] for part in label.split(THEN))
    if not rest:
        return first.is_met(did(0, first.steps), text)
    (second,) = rest
    splits = range(1, steps_of(label) - second.steps + 1)
    still_holds = second.situation == "holding"
    return any(
        (path.held[at] != NONE or not still_holds)
        and first.is_met(did(0, at))
        and second.is_met(did(at, at + second.steps))
        for at in splits
    )


def arrange(
    env: KeyGate, state: KeyGateState, situation: Int[Array, ""], side: Int[Array, ""], key: PRNGKeyArray
) -> KeyGateState:
    """The level `state` in one of `SITUATIONS`. Sensors in view come with the key of the one on `side` in hand."""
    scene, target = state.scene, situations.any_key(state)
    along, across, askew = jax.random.uniform(key, (3,), minval=-1)
    key_x, key_y, _ = scene.key_position[target]
    reach, wall = physics.GRAB_DISTANCE + 0.15 * along, LONGEST_WALK / 2
    places = [
        (*scene.position[:2], scene.yaw, NONE),
        (*scene.position[:2], scene.yaw, target),
        (key_x - reach, key_y + 0.15 * across, 0.2 * askew, NONE),
        (4.5 + 0.3 * along, 2.8 * across, 0.5 * askew, target),
        (4.0 + 0.2 * along, 0.3 * across, 0.15 * askew, target),
        (0, -wall, np.pi / 2, NONE),
        (0, wall, np.pi / 2, NONE),
    ]
    x, y, yaw, held = jnp.array(places, jnp.float32)[situation]
    # The sensor and the key trade colours with any others that have them, so that each colour still appears once.
    old, new = scene.sensor_colour[side], scene.key_colour[target]
    sensors = jnp.where(scene.sensor_colour == new, old, scene.sensor_colour).at[side].set(new)
    # In "key in reach", no key other than the target is in reach.
    is_clear = jnp.hypot(*(scene.key_position[:, :2] - jnp.array([[x, y]])).T) > reach + 0.3
    is_clear |= (jnp.arange(layout.MAX_KEYS) == target) | (situation != SITUATIONS.index("key in reach"))
    scene = scene.replace(sensor_colour=sensors, key_present=scene.key_present & is_clear)
    return situations.placed(env, state.replace(scene=scene), x, y, yaw, held)
