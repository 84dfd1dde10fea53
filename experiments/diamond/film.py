"""An episode as a GIF: what the agents see, above the chain of sub-goals."""

import functools
import io
from importlib import resources
from pathlib import Path

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
from jaxtyping import Array, Bool
from PIL import Image, ImageDraw, ImageFont

from experiments.diamond import evaluation
from experiments.diamond.subgoals import Briefing, Guided, Plan
from hrl_lang import trees
from hrl_lang.agents.network import Network, Params
from hrl_lang.envs.adapters.craftax import ITEMS, VIEW_SHAPE

Frame = tuple[Briefing, Bool[Array, " subgoals"]]

# Craftax's pictures, by channel of the view. Its own renderer takes a minute to start and writes into its package.
_CHANNELS = (
    *("unknown", "unknown", "grass", "water", "stone", "tree", "wood", "path", "coal", "iron", "diamond", "table"),
    *("furnace", "sand", "lava", "plant_on_grass", "ripe_plant_on_grass", "zombie", "cow", "skeleton", "arrow-up"),
)
_PLAYERS = "player-left", "player-right", "player-up", "player-down"
_TILE, _BAR, _MARGIN = 32, 70, 6
_HEIGHT, _WIDTH = _TILE * VIEW_SHAPE[0], _TILE * VIEW_SHAPE[1]
_BACKGROUND, _TEXT, _FAINT, _DONE = (24, 26, 32), (255, 255, 255), (90, 96, 110), (90, 200, 120)
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
_STEP_MS, _FINAL_PAUSE_MS = 140, 2000

_step = jax.jit(evaluation.step, static_argnames="network")


@jax.jit
def _look(env: Guided, slots: evaluation.Slots) -> Frame:
    state = trees.index(slots.state, 0)
    return env.observe(state), env.plan.reached(state.counts)


def record(env: Guided, network: Network, params: Params, world: int) -> list[Frame]:
    """Plays one world as evaluation does."""
    slots, ended = evaluation.enter(env, network, jnp.array([world])), False
    frames = [_look(env, slots)]
    while not ended:
        slots, outcome = _step(env, network, params, slots)
        frames.append(_look(env, slots))
        ended = bool(outcome.last[0])
    return jax.device_get(frames)


def to_gif(frames: list[Frame], plan: Plan) -> bytes:
    pictures = [_draw(*frame, plan, step) for step, frame in enumerate(frames)]
    # One palette for all frames keeps colours from flickering, and the file small.
    sample = np.concatenate([np.asarray(picture) for picture in pictures[::-2]])
    palette = Image.fromarray(sample).quantize(63, Image.Quantize.MAXCOVERAGE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    gif, durations = io.BytesIO(), [_STEP_MS] * len(rest) + [_FINAL_PAUSE_MS]
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return gif.getvalue()


def _draw(briefing: Briefing, reached: Bool[Array, " subgoals"], plan: Plan, step: int) -> Image.Image:
    picture, seen = Image.new("RGB", (_WIDTH, _HEIGHT + _BAR), _BACKGROUND), briefing.seen
    tiles = [(row, column, _CHANNELS[channel]) for row, column, channel in np.argwhere(seen.view)]
    for row, column, name in [*tiles, (VIEW_SHAPE[0] // 2, VIEW_SHAPE[1] // 2, _PLAYERS[seen.facing])]:
        picture.paste(_sprite(name, _TILE), (_TILE * column, _TILE * row), _sprite(name, _TILE))

    pen, font = ImageDraw.Draw(picture), ImageFont.truetype(_FONT, 11)
    pen.fontmode = "1"  # Smoothed text would use up the palette.
    pen.text((_MARGIN, _HEIGHT + 4), f"agent: {plan.subtasks[briefing.agent]}", _TEXT, font)
    pitch = (_WIDTH - 2 * _MARGIN) // len(reached)
    for column, done in enumerate(reached):
        left = _MARGIN + column * pitch
        pen.rectangle((left, _HEIGHT + 22, left + pitch - 3, _HEIGHT + 27), _DONE if done else _FAINT)
    held = [(name, count) for name, count in zip(ITEMS, seen.inventory, strict=True) if count]
    for place, (name, count) in enumerate(held):
        picture.paste(_sprite(name, 16), (_MARGIN + 30 * place, _HEIGHT + 34), _sprite(name, 16))
        pen.text((_MARGIN + 30 * place + 18, _HEIGHT + 36), str(count), _TEXT, font)
    pen.text((_MARGIN, _HEIGHT + 54), f"step {step}, health {seen.vitals[0]}", _TEXT, font)
    return picture


@functools.cache
def _sprite(name: str, size: int) -> Image.Image:
    with (resources.files("craftax.craftax_classic") / "assets" / f"{name}.png").open("rb") as file:
        return Image.open(file).convert("RGBA").resize((size, size), Image.Resampling.NEAREST)
