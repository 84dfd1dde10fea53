"""A kitchen from above."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image, ImageDraw

COOKS = {"blue": (70, 130, 235), "green": (60, 175, 100)}
_CELL = 64
_FLOOR, _COUNTER, _POT, _HATCH = (58, 60, 68), (150, 118, 84), (30, 30, 34), (120, 125, 135)
_ONION, _PLATE, _SOUP = (240, 205, 70), (245, 245, 245), (225, 110, 40)
_THREE = ((-0.15, -0.1), (0.15, -0.1), (0, 0.16))


def draw(
    things: Sequence[Sequence[str]],
    onions: Int[np.ndarray, "rows columns"],
    cooked: Float[np.ndarray, "rows columns"],
    cooks: Sequence[tuple[Sequence[int], Sequence[int], str]],
) -> UInt8[np.ndarray, "height width 3"]:
    """`things` has JaxMARL's name for what is on each cell, and `cooks` each one's cell, facing and held thing."""
    image = Image.new("RGB", (_CELL * len(things[0]), _CELL * len(things)), _FLOOR)
    pen = ImageDraw.Draw(image)

    def box(x: float, y: float, half: float) -> list[float]:
        return [_CELL * (centre + 0.5 + side * half) for side in (-1, 1) for centre in (x, y)]

    def item(name: str, x: float, y: float) -> None:
        if name in ("plate", "dish"):
            pen.ellipse(box(x, y, 0.19), _PLATE, _POT)
        if name in ("onion", "dish"):
            pen.ellipse(box(x, y, 0.13), _ONION if name == "onion" else _SOUP, _POT)

    for y, x in np.ndindex(onions.shape):
        if (thing := things[y][x]) not in ("empty", "agent"):
            pen.rectangle(box(x, y, 0.5), _HATCH if thing == "goal" else _COUNTER, _FLOOR)
        item(thing, x, y)
        if thing == "pot":
            pen.ellipse(box(x, y, 0.42), _SOUP if cooked[y, x] == 1 else _POT)
            pen.arc(box(x, y, 0.42), -90, -90 + 360 * cooked[y, x], _SOUP, 5)
        for dx, dy in _THREE[: onions[y, x] if thing == "pot" else 3 if thing.endswith("_pile") else 0]:
            item("plate" if thing == "plate_pile" else "onion", x + dx, y + dy)
    for ((x, y), (dx, dy), held), colour in zip(cooks, COOKS.values(), strict=True):
        pen.ellipse(box(x, y, 0.32), colour)
        pen.ellipse(box(x + 0.3 * dx, y + 0.3 * dy, 0.1), colour, _POT)
        item(held, x + 0.3 * dx, y + 0.3 * dy)
    return np.asarray(image)
