"""Interprets MiniGrid's symbolic observations, as text and as sub-goals."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

_SCENERY = ("unseen", "empty", "floor")
SENTENCES = "open a door", "unlock the door"
PARTS = "image", "direction"  # For these parts, the plan uses only `event_features` and `subgoals_reached`.


def has_own_view(env: Any) -> bool:
    """Returns whether a Gymnasium environment is MiniGrid's, with its default observation."""
    parts = getattr(env.observation_space, "spaces", None)
    is_minigrid = hasattr(env.unwrapped, "agent_view_size") and isinstance(parts, Mapping)
    return is_minigrid and parts.get("image") == env.unwrapped.observation_space["image"]  # type: ignore[union-attr]


def event_features(observation: Mapping[str, Any]) -> dict[str, Any]:
    """Returns flags for the carried object, which the view shows in the agent's own cell."""
    from minigrid.core.constants import OBJECT_TO_IDX

    carried = observation["image"][len(observation["image"]) // 2, -1, 0]
    return {name: carried == OBJECT_TO_IDX[name] for name in ("key", "ball", "box")}


def subgoals_reached(before: Mapping[str, Any], after: Mapping[str, Any]) -> Bool[Array, "2"]:
    """Returns whether the step opened a closed door, and whether it unlocked one.

    It compares two views, since one cannot tell a door that was just opened from an open door that the agent turned to.
    """
    from minigrid.core.constants import OBJECT_TO_IDX, STATE_TO_IDX

    middle = len(before["image"]) // 2
    (was, now), beside = (one["image"][middle, -2] for one in (before, after)), np.s_[middle - 1 : middle + 2, -1]
    has_not_turned = jnp.all(before["image"][beside] == after["image"][beside]) & jnp.all(was[:2] == now[:2])
    opened = has_not_turned & (now[0] == OBJECT_TO_IDX["door"]) & (now[2] == STATE_TO_IDX["open"])
    return opened & (was[2] == jnp.array([STATE_TO_IDX["closed"], STATE_TO_IDX["locked"]]))


def describe(observation: Mapping[str, Any]) -> str:
    """Describes the mission, the carried object and the objects in view. Only adjacent walls are listed."""
    from minigrid.core.constants import IDX_TO_COLOR, IDX_TO_OBJECT, STATE_TO_IDX

    image, states = observation["image"], {number: name for name, number in STATE_TO_IDX.items()}
    carried, seen = "nothing", []
    for column, row in np.ndindex(image.shape[:2]):
        kind, colour, state = image[column, row].tolist()
        name, ahead, right = IDX_TO_OBJECT[kind], image.shape[1] - 1 - row, column - image.shape[0] // 2
        if name in _SCENERY or (name == "wall" and ahead + abs(right) > 1):
            continue
        if name != "wall":
            name = (
                f"{states[state]} {IDX_TO_COLOR[colour]} door" if name == "door" else f"{IDX_TO_COLOR[colour]} {name}"
            )
        if ahead == right == 0:
            carried = name
        else:
            offsets = [(ahead, "ahead"), (abs(right), "right" if right > 0 else "left")]
            seen.append(f"{name} ({', '.join(f'{cells} {way}' for cells, way in offsets if cells)})")
    return (
        f"Mission: {observation.get('mission', 'none')}.\nHolding: {carried}.\nIn view: {', '.join(seen) or 'nothing'}."
    )
