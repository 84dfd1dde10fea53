"""How well events found in frames recover the sub-goals of MiniGrid's DoorKey, beside those found in its state.

python -m experiments.subgoals.image_events --csv=experiments/results/image_events.csv

A step of the plan is matched to the true sub-goal that it most often coincides with, and is then looked for in 30 other
episodes. It counts only on the very step. A pretrained network is no better here than raw patches, which are far
cheaper and so are the default. No agent has been trained to the end on such events.
"""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import flags

import align
from align import events
from experiments import launch, tables
from experiments.bridges.doorkey.demos import NOISE, Actions, gymnasium, scripted_action

SUBGOALS = "key", "door", "goal"
_DEMOS, _HELD_OUT, _TILE = 10, 30, 8
_PIXEL_NOISE, _GAINS = 8, (0.7, 1.1)


class Game(NamedTuple):
    frames: np.ndarray
    states: np.ndarray  # The number of cells of each kind and state.
    truth: dict[int, str]  # By step.


def play(rng: np.random.Generator, is_noisy: bool) -> Game:
    """A scripted success, with a fifth of its actions random, seen from above."""
    env: Any = gymnasium.make("MiniGrid-DoorKey-8x8-v0").unwrapped
    env.reset(seed=int(rng.integers(2**31)))
    door = next(thing for thing in env.grid.grid if thing and thing.type == "door")
    frames, states, done, won = [], [], [], False
    while True:
        grid = env.grid.encode()
        grid[*env.agent_pos] = grid[*env.agent_pos] * (not won)
        frames.append(env.get_frame(tile_size=_TILE))
        states.append(np.bincount((3 * grid[..., 0] + grid[..., 2]).ravel(), minlength=33))
        done.append((env.carrying is not None, door.is_open, won))
        if won:
            break
        action = None if rng.random() < NOISE else scripted_action(env)
        won = env.step(rng.integers(len(Actions)) if action is None else action)[2]
    video = np.array(frames)
    if is_noisy:
        video = video * rng.uniform(*_GAINS, (len(video), 1, 1, 1)) + rng.normal(0, _PIXEL_NOISE, video.shape)
    truth = {int(step): SUBGOALS[kind] for step, kind in np.argwhere(np.diff(np.array(done, int), axis=0) > 0)}
    return Game(video.clip(0, 255).astype(np.uint8), np.array(states), truth)


def _of_whole_frames(game: Game) -> np.ndarray:
    return game.frames.reshape(len(game.frames), 16, 4, 16, 4, 3).mean((2, 4)).reshape(len(game.frames), -1) / 255


# What each method reads of a game, and how it is fitted.
METHODS: dict[str, tuple[Callable[[Game], np.ndarray], Callable[[list[np.ndarray]], Any]]] = {
    "resnet18": (lambda game: game.frames, lambda demos: events.cluster_images(demos, features=events.resnet18)),
    "pixel_patches": (lambda game: game.frames, events.cluster_images),
    "pixel_deltas": (_of_whole_frames, events.cluster_deltas),
    "state": (lambda game: game.states, events.cluster_deltas),
}


def measure(method: str, demos: list[Game], held_out: list[Game]) -> dict[str, Any]:
    """Each step of the plan is matched to the sub-goal that it most often coincides with in the demonstrations."""
    read, fit = METHODS[method]
    try:
        definition = events.EventDefinition(fit(list(map(read, demos))))
        found = [definition(read(game)) for game in demos]
        steps = list(align.fit_plan([list(one.values()) for one in found], find_undoes=False).steps)
    except align.InputError:
        return {"steps": 0, "in_order": 0, "precision": "", "recall": "0.000"}

    def meaning(event: Hashable) -> str:
        truths = [
            game.truth.get(at, "") for game, one in zip(demos, found, strict=True) for at in one if one[at] == event
        ]
        return max(["", *SUBGOALS], key=truths.count)

    meanings = {event: meaning(event) for event in steps}
    hits = claimed = 0
    for game in held_out:
        said = {at: meanings[event] for at, event in definition(read(game)).items() if event in meanings}
        hits, claimed = hits + len(said.items() & game.truth.items()), claimed + len(said)
    return {
        "steps": len(steps),
        "in_order": int(tuple(map(meanings.get, steps)) == SUBGOALS),
        "precision": f"{hits / max(claimed, 1):.3f}",
        "recall": f"{hits / sum(len(game.truth) for game in held_out):.3f}",
    }


def main(_: list[str]) -> None:
    given = flags.FLAGS
    for seed in map(int, given.seeds):
        for frames in ("clean", "noisy"):
            rng = np.random.default_rng(seed)
            games = [play(rng, frames == "noisy") for _ in range(_DEMOS + _HELD_OUT)]
            for method in given.methods:
                owner, row = (
                    {"method": method, "frames": frames, "seed": seed},
                    measure(method, games[:_DEMOS], games[_DEMOS:]),
                )
                tables.replace_rows(Path(given.csv), owner, [row], (*owner, *row))
                print(owner | row)


if __name__ == "__main__":
    flags.DEFINE_list("seeds", "0", "Of the levels and the play.")
    flags.DEFINE_list("methods", list(METHODS), "Where the events come from.")
    flags.DEFINE_string("csv", "image_events.csv", "The table to add the rows to.")
    launch.run(main)
