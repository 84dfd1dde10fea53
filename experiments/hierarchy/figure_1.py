"""Figure 1: an episode, as the high level saw it and with what it said, and the level from above.

python -m experiments.hierarchy.figure_1
"""

import textwrap

import jax
import numpy as np
from absl import flags
from matplotlib.figure import Figure

import hrl_lang
from experiments.hierarchy import launch
from hrl_lang.envs.keygate import camera

_RUN = flags.DEFINE_string("run", None, "A hierarchical run. Without it, the shipped agent.")
_MOMENTS = 8


def main(_: list[str]) -> None:
    agent = hrl_lang.load(_RUN.value)
    agent.hierarchy("KeyChoiceHard")  # Refuses a flat agent.
    episode = hrl_lang.play(agent, "KeyChoiceHard", seed=launch.seeds()[0])
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    grid = figure.add_gridspec(1, 2, width_ratios=(2, 1))
    frames, above = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    render = jax.jit(camera.render, static_argnums=(1, 2))
    turns = np.unique(np.linspace(0, len(episode.transcript) - 1, _MOMENTS).round().astype(int))
    for place, (step, sentence) in enumerate((episode.transcript[turn] for turn in turns), 1):
        axes = frames.add_subplot(2, _MOMENTS // 2, place)
        axes.imshow(render(episode.scenes[step], 144, 192))
        axes.set_title(textwrap.fill(f"{step}: “{sentence}”", 28), fontsize=9, parse_math=False)
        axes.set_axis_off()
    axes = above.subplots()
    axes.imshow(jax.jit(camera.render_top_down, static_argnums=(1, 2))(episode.scenes[0], 280, 464))
    axes.set_title(repr(episode).strip("<>"), fontsize=10)
    axes.set_axis_off()
    launch.save("figure_1", figure)


if __name__ == "__main__":
    launch.run(main)
