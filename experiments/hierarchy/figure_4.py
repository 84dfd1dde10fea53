"""Figure 4: a level of each Hard task from above.

python -m experiments.hierarchy.figure_4
"""

import jax
from matplotlib.figure import Figure

from experiments.hierarchy import launch
from experiments.hierarchy.results import HARD
from hrl_lang import envs
from hrl_lang.envs.keygate import camera
from hrl_lang.training import evaluation


def main(_: list[str]) -> None:
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    draw = jax.jit(lambda env, key: camera.render_top_down(env.start(key).scene, 280, 464))
    for axes, task in zip(figure.subplots(1, len(HARD)), HARD, strict=True):
        axes.imshow(draw(envs.make(task), evaluation.level_keys(launch.seeds()[0], task)[0]))
        axes.set_title(task, fontsize=11)
        axes.set_axis_off()
    launch.save("figure_4", figure)


if __name__ == "__main__":
    launch.run(main)
