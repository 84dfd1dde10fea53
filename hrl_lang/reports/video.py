"""Pictures with captions below them, as a GIF."""

import functools
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hrl_lang.envs.interface import as_image

_MIN_WIDTH, _HEIGHTS, _MARGIN = 480, (216, 400), 12
_CAPTION_SIZE, _NOTE_SIZE, _LINE_HEIGHT = 17, 11, 22
_BACKGROUND, _TEXT, _FAINT = (24, 26, 32), (255, 255, 255), (160, 166, 180)
_FINAL_PAUSE_MS = 1500


class Frame(NamedTuple):
    picture: Any
    caption: str
    note: str  # Small, at the left.
    clock: str  # Small, at the right.


def to_gif(frames: Sequence[Frame], step_seconds: float) -> bytes:
    pictures = [as_image(frame.picture, *_HEIGHTS) for frame in frames]
    width = max(_MIN_WIDTH, pictures[0].width)
    captions = {text: _wrap(text, width - 2 * _MARGIN) for text in {frame.caption for frame in frames}}
    size = width, pictures[0].height + 30 + _LINE_HEIGHT * max(map(len, captions.values()))
    drawn = [_draw(picture, captions[f.caption], f, size) for picture, f in zip(pictures, frames, strict=True)]
    # One palette for all frames keeps colours from flickering, and the file small.
    sample = np.concatenate([np.asarray(image) for image in (*drawn[:: max(1, len(drawn) // 12)], drawn[-1])])
    palette = Image.fromarray(sample).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in drawn)
    durations = [round(1000 * step_seconds)] * len(rest) + [_FINAL_PAUSE_MS]
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return gif.getvalue()


def _draw(picture: Image.Image, lines: list[str], frame: Frame, size: tuple[int, int]) -> Image.Image:
    image = Image.new("RGB", size, _BACKGROUND)
    image.paste(picture, ((size[0] - picture.width) // 2, 0))
    pen, small = ImageDraw.Draw(image), _font(_NOTE_SIZE)
    for number, line in enumerate(lines):
        pen.text((_MARGIN, picture.height + 7 + number * _LINE_HEIGHT), line, _TEXT, _font(_CAPTION_SIZE))
    pen.text((_MARGIN, size[1] - 19), frame.note, _FAINT, small)
    pen.text((size[0] - _MARGIN, size[1] - 19), frame.clock, _FAINT, small, anchor="ra")
    return image


def _wrap(text: str, width: int) -> list[str]:
    """Lines that fit. They break at spaces, or anywhere in a word that is wider than a line."""
    lines = [""]
    for character in " ".join(text.split()):
        lines[-1] += character
        if _font(_CAPTION_SIZE).getlength(lines[-1]) > width:
            head, space, tail = lines[-1].rpartition(" ")
            lines[-1:] = [head, tail] if space else [lines[-1][:-1], character]
    return lines


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
