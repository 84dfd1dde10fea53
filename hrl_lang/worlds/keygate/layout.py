"""The fixed architecture and the sizes of things, in metres and radians.

x points from the start toward the gates, y to the left and z up. Yaw 0 faces +x, and left is positive.

    y
    ^   +-------------+----------#------+
    |   |             :  sensor  #  apple      left bay
    |   | avatar keys +==========#======+      divider
    |   |             :  sensor  #  apple      right bay
    |   +-------------+----------#------+
    |    upper level  ledge     gates
    +--> x
"""

import math
from typing import NamedTuple

import numpy as np

BACK_X, END_X, HALF_WIDTH, CEILING = -1.0, 10.6, 3.5, 4.6
LENGTH = END_X - BACK_X
LEDGE_X, UPPER_Z = 5.0, 1.5
GATE_X, GATE_HEIGHT = 9.0, 2.2
SIDES = np.array([1.0, -1.0], np.float32)  # The sign of y in the left and the right bay.

AVATAR_RADIUS, EYE_HEIGHT = 0.3, 1.1
REST_PITCH = math.radians(-20)
# The frustum is the same at every resolution, so that what can be seen does not depend on it.
TAN_HALF_WIDTH, TAN_HALF_HEIGHT = 1.0, 0.75

MAX_KEYS = 6
KEY_HALF_SIZE = 0.2
KEY_RADIUS = 0.24  # Keys collide as upright cylinders, whatever their shape.
SENSOR_HALF_SIZE = 0.55
APPLE_RADIUS = 0.3
APPLES = np.array([[9.9, 1.8 * side, 1.1] for side in SIDES], np.float32)

SHAPES = ("cube", "ball", "cylinder")
PALETTE = {
    "red": (225, 45, 40),
    "orange": (250, 130, 25),
    "yellow": (245, 235, 60),
    "green": (50, 175, 65),
    "cyan": (60, 215, 225),
    "blue": (45, 85, 235),
    "purple": (140, 60, 205),
    "pink": (250, 140, 195),
}
COLOURS = tuple(PALETTE)


class Box(NamedTuple):
    low: tuple[float, float, float]
    high: tuple[float, float, float]


ROOM = Box((BACK_X, -HALF_WIDTH, 0.0), (END_X, HALF_WIDTH, CEILING))
PLATFORM = Box((BACK_X, -HALF_WIDTH, 0.0), (LEDGE_X, HALF_WIDTH, UPPER_Z))
DIVIDER = Box((LEDGE_X, -0.1, 0.0), (END_X, 0.1, UPPER_Z + 0.25))
PEDESTALS = tuple(Box((x - 0.12, y - 0.12, 0.0), (x + 0.12, y + 0.12, z - APPLE_RADIUS)) for x, y, z in APPLES.tolist())
