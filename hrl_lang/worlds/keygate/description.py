"""Puts a `View` into words. It reads nothing else, so it cannot reveal what the camera has not shown."""

import math

import numpy as np
from jaxtyping import Array, Float

from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.scene import KINDS, Kind
from hrl_lang.worlds.keygate.view import View

# What the avatar faces after each quarter turn to the left.
_FACINGS = ("the gates", "the left wall", "the back wall", "the right wall")
_STRAIGHT_AHEAD = math.radians(15)
_UPPER_LEVEL, _LEFT_BAY, _RIGHT_BAY = _AREAS = ("upper level", "left bay", "right bay")


def describe(view: View) -> str:
    """A line for the avatar's place, one for its hand, and one for each area in which something is in sight."""
    here = _area(view.position)
    ledge = f", {layout.LEDGE_X - view.position[0]:.1f} m from the ledge" if here == _UPPER_LEVEL else ""
    facing = _FACINGS[round(float(view.yaw) / (math.pi / 2)) % len(_FACINGS)]
    # Nearest first, so that the order of the slots tells nothing.
    seen = sorted(np.flatnonzero(view.visible).tolist(), key=lambda row: _distance(view, row))
    held = [row for row in seen if KINDS[row] == Kind.KEY and view.active[row] > 0]
    hand = _name(view, held[0]) if held else "a key that is out of sight" if view.holding else "nothing"

    lines = [f"Place: {here}{ledge}, facing {facing}.", f"Holding: {hand}."]
    for area in _AREAS:
        rows = [row for row in seen if row not in held and _area(view.position + view.offset[row]) == area]
        # Distances to other areas would lengthen every prompt, and no command needs them.
        things = [
            _name(view, row) + _support(view, row) + (_relative_position(view, row) * (area == here)) for row in rows
        ]
        if things:
            lines.append(f"In view, {area}: {', '.join(things)}.")
    return "\n".join(lines if len(seen) > len(held) else [*lines, "In view: nothing."])


def _area(position: Float[Array, "3"]) -> str:
    x, y, _ = position
    return _UPPER_LEVEL if x <= layout.LEDGE_X else _LEFT_BAY if y > 0 else _RIGHT_BAY


def _name(view: View, row: int) -> str:
    if KINDS[row] == Kind.KEY:
        return f"{layout.COLOURS[view.colour[row]]} {layout.SHAPES[view.shape[row]]} key"
    if KINDS[row] == Kind.SENSOR:
        return f"{layout.COLOURS[view.colour[row]]} sensor"
    if KINDS[row] == Kind.GATE:
        return "open gate" if view.active[row] > 0 else "closed gate"
    return "apple"


def _support(view: View, row: int) -> str:
    over = np.abs(view.offset[:, :2] - view.offset[row, :2]).max(axis=1) < layout.SENSOR_HALF_SIZE
    return " on the sensor" if KINDS[row] == Kind.KEY and np.any(over & view.visible & (KINDS == Kind.SENSOR)) else ""


def _distance(view: View, row: int) -> float:
    return math.hypot(*view.offset[row, :2])


def _relative_position(view: View, row: int) -> str:
    dx, dy, _ = view.offset[row]
    bearing = math.remainder(math.atan2(dy, dx) - view.yaw, math.tau)
    side = "ahead" if abs(bearing) < _STRAIGHT_AHEAD else "left" if bearing > 0 else "right"
    return f" ({_distance(view, row):.1f} m {side})"
