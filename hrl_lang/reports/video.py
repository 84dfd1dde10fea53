"""Pictures with captions below them, as a GIF."""

import contextlib
import functools
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager, ft2font
from PIL import Image, ImageDraw, ImageFont

from hrl_lang.envs.interface import as_image

_MIN_WIDTH, _HEIGHTS, _MARGIN = 480, (216, 400), 12
_CAPTION_SIZE, _NOTE_SIZE, _LINE_HEIGHT = 17, 11, 22
_BACKGROUND, _TEXT, _FAINT = (24, 26, 32), (255, 255, 255), (160, 166, 180)
_FINAL_PAUSE_MS = 1500
_USUAL_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


class Frame(NamedTuple):
    picture: Any
    caption: str
    note: str  # Small, at the left.
    clock: str  # Small, at the right.


def to_gif(frames: Sequence[Frame], step_seconds: float) -> bytes:
    pictures = [as_image(frame.picture, *_HEIGHTS) for frame in frames]
    width = max(_MIN_WIDTH, pictures[0].width)
    texts = {frame.caption for frame in frames}
    path, missing = _font_for(set("".join(texts)))
    # A character that the font lacks is shown as its escape code, and not as an empty box.
    codes, font = {ord(character): ascii(character)[1:-1] for character in missing}, _font(path, _CAPTION_SIZE)
    captions = {text: _wrap(text.translate(codes), font, width - 2 * _MARGIN) for text in texts}
    size = width, pictures[0].height + 30 + _LINE_HEIGHT * max(map(len, captions.values()))
    drawn = [_draw(picture, captions[f.caption], font, f, size) for picture, f in zip(pictures, frames, strict=True)]
    # One palette for all frames keeps colours from flickering, and the file small.
    sample = np.concatenate([np.asarray(image) for image in (*drawn[:: max(1, len(drawn) // 12)], drawn[-1])])
    palette = Image.fromarray(sample).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in drawn)
    durations = [round(1000 * step_seconds)] * len(rest) + [_FINAL_PAUSE_MS]
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return gif.getvalue()


def _draw(
    picture: Image.Image, lines: list[str], font: ImageFont.FreeTypeFont, frame: Frame, size: tuple[int, int]
) -> Image.Image:
    image = Image.new("RGB", size, _BACKGROUND)
    image.paste(picture, ((size[0] - picture.width) // 2, 0))
    pen, small = ImageDraw.Draw(image), _font(_USUAL_FONT, _NOTE_SIZE)
    for number, line in enumerate(lines):
        pen.text((_MARGIN, picture.height + 7 + number * _LINE_HEIGHT), line, _TEXT, font)
    pen.text((_MARGIN, size[1] - 19), frame.note, _FAINT, small)
    pen.text((size[0] - _MARGIN, size[1] - 19), frame.clock, _FAINT, small, anchor="ra")
    return image


def _wrap(text: str, font: ImageFont.FreeTypeFont, width: int) -> list[str]:
    """Splits `text` into lines that fit `width`. They break at spaces, or inside a word wider than a line."""
    lines = [""]
    for character in " ".join(text.split()):
        lines[-1] += character
        if font.getlength(lines[-1]) > width:
            head, space, tail = lines[-1].rpartition(" ")
            lines[-1:] = [head, tail] if space else [lines[-1][:-1], character]
    return lines


def _font_for(characters: set[str]) -> tuple[str, set[str]]:
    """The installed font that has the most of the characters, and those that it lacks."""

    def lacking(path: str) -> set[str]:
        with contextlib.suppress(OSError, RuntimeError):
            face = ft2font.FT2Font(path)
            return {one for one in characters if not (one.isspace() or face.get_char_index(ord(one)))}
        return characters

    others = sorted(font_manager.findSystemFonts()) if lacking(_USUAL_FONT) else []
    best = min([_USUAL_FONT, *others], key=lambda path: len(lacking(path)))
    return best, lacking(best)


_font = functools.cache(ImageFont.truetype)
