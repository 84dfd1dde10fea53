"""The search over settings that every arm gets."""

from collections.abc import Callable, Sequence

from experiments.bridges.doorkey.learner import Result, Settings

Trial = Callable[[Settings, int, int], Result]  # From the settings, the seed and the most episodes.


def tune(trial: Trial, grid: Sequence[Settings], seeds: Sequence[int], max_episodes: int) -> Settings:
    """Returns the settings with the fewest episodes in total. Trials stop as soon as their settings cannot win."""
    best, fewest = grid[0], len(seeds) * max_episodes
    for settings in grid:
        total = 0
        for seed in seeds:
            if total < fewest:
                total += trial(settings, seed, min(max_episodes, fewest - total)).episodes
        if total < fewest:
            best, fewest = settings, total
    return best
