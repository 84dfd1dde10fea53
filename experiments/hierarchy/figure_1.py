"""Figure 1: an episode, as the high level saw it and with what it said, and the level from above.

python -m experiments.hierarchy.figure_1
"""

import textwrap

import numpy as np
from absl import flags
from matplotlib.figure import Figure

import hrl_lang
from experiments.hierarchy import launch

_RUN = flags.DEFINE_string("run", None, "A hierarchical run. Without it, the shipped agent.")
_MOMENTS = 8


def main(_: list[str]) -> None:
    agent = hrl_lang.load(_RUN.value)
    agent.check_follows()
    episode = hrl_lang.play(agent, "KeyChoiceHard", seed=launch.seeds()[0])
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    grid = figure.add_gridspec(1, 2, width_ratios=(2, 1))
    frames, above = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    env = hrl_lang.envs.make("KeyChoiceHard", height=144, width=192)
    turns = np.unique(np.linspace(0, len(episode.transcript) - 1, _MOMENTS).round().astype(int))
    for place, (step, sentence) in enumerate((episode.transcript[turn] for turn in turns), 1):
        axes = frames.add_subplot(2, (len(turns) + 1) // 2, place)
        axes.imshow(env.render(episode.states[step]))
        axes.set_title(textwrap.fill(f"{step}: “{sentence}”", 28), fontsize=9, parse_math=False)
        axes.set_axis_off()
    axes = above.subplots()
    axes.imshow(env.render_map(episode.states[0], 280))
    axes.set_title(repr(episode).strip("<>"), fontsize=10)
    axes.set_axis_off()
    launch.save("figure_1", figure)


if __name__ == "__main__":
    launch.run(main)
