"""What MiniGrid's grid of codes means: in words, and as flags whose changes are events."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_SCENERY = ("unseen", "empty", "floor")


def has_own_view(env: Any) -> bool:
    """Whether a Gymnasium environment is MiniGrid's, with the observation that it comes with."""
    return hasattr(env.unwrapped, "agent_view_size") and env.observation_space == env.unwrapped.observation_space


def event_features(observation: Mapping[str, Any]) -> dict[str, Any]:
    """What is carried, and whether the agent faces an open door."""
    from minigrid.core.constants import OBJECT_TO_IDX, STATE_TO_IDX

    ahead, carried = observation["image"][len(observation["image"]) // 2, -2:]
    is_open = (ahead[0] == OBJECT_TO_IDX["door"]) & (ahead[2] == STATE_TO_IDX["open"])
    return {name: carried[0] == OBJECT_TO_IDX[name] for name in ("key", "ball", "box")} | {"door open": is_open}


def describe(observation: Mapping[str, Any]) -> str:
    """The mission, what is carried, and each thing in the egocentric view. Of walls, only those next to the agent."""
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
    return f"Mission: {observation['mission']}.\nHolding: {carried}.\nIn view: {', '.join(seen) or 'nothing'}."
