"""Figure 4: a level of each Hard task from above.

python -m experiments.hierarchy.figure_4
"""

from matplotlib.figure import Figure

from experiments.hierarchy import launch
from experiments.hierarchy.results import HARD
from hrl_lang import envs
from hrl_lang.agents import rollout
from hrl_lang.envs import worlds


def main(_: list[str]) -> None:
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    world = worlds.open_world({})
    for axes, task in zip(figure.subplots(1, len(HARD)), HARD, strict=True):
        env = envs.make(task)
        axes.imshow(env.render_map(env.start(rollout.level_keys(world, task, launch.seeds()[0])[0]), 280))
        axes.set_title(task, fontsize=11)
        axes.set_axis_off()
    launch.save("figure_4", figure)


if __name__ == "__main__":
    launch.run(main)
