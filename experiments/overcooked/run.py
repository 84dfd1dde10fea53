"""Trains one method on people's games of one layout, and writes the soups that it serves in 400 steps.

python -m experiments.overcooked.run --games=games.csv.gz --layout=cramped_room --method=hierarchy --out=runs/overcooked
"""

from typing import Any

METHODS = ("hierarchy", "flat", "cloning")
EPISODES = 128


def settings(method: str, cloning: int, reinforcing: int) -> dict[str, Any]:
    raise NotImplementedError
