"""Key, door, treasure: how near RUDDER and Align-RUDDER come to the exact redistribution, by number of episodes.

python -m experiments.rooms.treasure
"""

import csv
import io

import numpy as np
from absl import flags
from jaxtyping import Float
from matplotlib.figure import Figure
from scipy import stats

import align
from align.plumbing.atomic import write_bytes
from experiments import launch

STAGES = ("key", "door", "treasure")
EVENTS = (*STAGES, *(f"floor {number}" for number in range(12)))
STEPS = 40
HELD_OUT = 500


def wander(rng: np.random.Generator, count: int) -> list[list[str]]:
    """Scripted episodes, each step of which meets one of the events at random."""
    return rng.choice(EVENTS, (count, STEPS)).tolist()


def chances(episode: list[str]) -> Float[np.ndarray, " T+1"]:
    """The exact expected return of each prefix. The return is 1 for a key, later a door, and later a treasure."""
    done = [0]
    for event in episode:
        done.append(done[-1] + (STAGES[done[-1] : done[-1] + 1] == (event,)))
    return stats.binom.sf(len(STAGES) - np.array(done) - 1, STEPS - np.arange(len(done)), 1 / len(EVENTS))


def fit_both(episodes: list[list[str]], seed: int, updates: int) -> dict[str, align.rudder.Model | align.Model]:
    """RUDDER takes all the episodes, and Align-RUDDER the successes, or the first hundred of them."""
    returns = [chances(episode)[-1] for episode in episodes]
    successes = [episode for episode, total in zip(episodes, returns, strict=True) if total][:100]
    return {
        "rudder": align.rudder.fit(episodes, returns, updates=updates, seed=seed, progress=False),
        "align_rudder": align.fit(successes, progress=False),
    }


def agreement(model: align.rudder.Model | align.Model, episodes: list[list[str]]) -> float:
    """The correlation of the rewards with the exact ones, leaving out the first, which holds RUDDER's baseline."""
    exact = np.diff([chances(episode) for episode in episodes])
    paid = np.array(model.redistribute_all(episodes, exact.sum(axis=1)))
    return float(np.corrcoef(paid[:, 1:-1].ravel(), exact[:, 1:].ravel())[0, 1])


def draw(model: align.rudder.Model | align.Model, episodes: list[list[str]], fitted_on: int) -> Figure:
    """The first success and the first failure."""
    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, won in zip(figure.subplots(1, 2, sharey=True), (1, 0), strict=True):
        episode = next(episode for episode in episodes if chances(episode)[-1] == won)
        steps, predicted = np.arange(1, STEPS + 1), np.cumsum(model.redistribute(episode, won)[:-1])
        axes.step(steps, chances(episode)[1:], "k:", where="post", label="exact")
        axes.step(steps, predicted, where="post", label=f"RUDDER, from {fitted_on:,} episodes")
        marked = [step for step, event in enumerate(episode) if event in STAGES]
        axes.set_xticks(steps[marked], [episode[step] for step in marked], rotation=90, fontsize=9)
        axes.set_title("An unseen success" if won else "An unseen failure")
        axes.grid(axis="x", alpha=0.3)
    figure.axes[0].set_ylabel("reward paid so far")
    figure.axes[1].legend(frameon=False)
    return figure


def main(_: list[str]) -> None:
    options, rows = flags.FLAGS, []
    counts = sorted(launch.numbers("episodes", int))
    for seed in range(options.seeds):
        rng = np.random.default_rng(seed)
        held_out = wander(rng, HELD_OUT)
        for count in counts:
            models = fit_both(wander(rng, count), seed, options.updates)
            rows += [[method, count, seed, f"{agreement(model, held_out):.4f}"] for method, model in models.items()]
        if seed == 0:
            align.plots.save(draw(models["rudder"], held_out, counts[-1]), options.picture)
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows(
        [["method", "episodes", "seed", "correlation"], *sorted(rows)]
    )
    write_bytes(options.out, table.getvalue().encode())


if __name__ == "__main__":
    flags.DEFINE_list("episodes", "20,200,2000,20000", "The numbers of episodes to fit on.")
    flags.DEFINE_integer("seeds", 3, "Seeds, from 0.", lower_bound=1)
    flags.DEFINE_integer("updates", 2000, "Gradient steps of the LSTM.", lower_bound=1)
    flags.DEFINE_string("out", str(launch.RESULTS / "treasure.csv"), "The table to write.")
    flags.DEFINE_string("picture", str(launch.IMAGES / "treasure.png"), "The picture to write.")
    launch.run(main)
