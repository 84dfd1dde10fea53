"""Scripted demonstrations of DoorKey, recorded by Minari."""

import collections
import warnings
from typing import Any

import numpy as np

from align.plumbing.extras import needs_extra

with needs_extra("minigrid"):
    import gymnasium
    from minigrid.core.actions import Actions
    from minigrid.core.constants import DIR_TO_VEC
with needs_extra("minari"):
    import minari

NOISE = 0.2  # The share of random actions, as in the demonstrations of the rooms.


def record(dataset_id: str, size: int, episodes: int, seed: int) -> minari.MinariDataset:
    """Plays until there are enough successes, and stores the episodes under Minari's root folder."""
    env = gymnasium.make(f"MiniGrid-DoorKey-{size}x{size}-v0")
    # Minari cannot store the space of missions, and there is only one.
    collector = minari.DataCollector(gymnasium.wrappers.FilterObservation(env, ["image", "direction"]))
    rng, successes = np.random.default_rng(seed), 0
    while successes < episodes:
        collector.reset(seed=int(rng.integers(2**31)))
        terminated = truncated = False
        while not (terminated or truncated):
            action = None if rng.random() < NOISE else scripted_action(env.unwrapped)
            _, _, terminated, truncated, _ = collector.step(rng.integers(len(Actions)) if action is None else action)
        successes += terminated
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It asks for an author, an address, a link.
        dataset = collector.create_dataset(dataset_id, algorithm_name="scripted")
    collector.close()
    return dataset.filter_episodes(lambda episode: episode.terminations[-1])


def scripted_action(world: Any) -> int | None:
    """The first step of a shortest way to the goal; failing that, to a door that can be opened, or to the key."""
    door = next(thing for thing in world.grid.grid if thing and thing.type == "door")
    can_open = not door.is_open and (world.carrying or not door.is_locked)
    uses = {"goal": Actions.forward, **({"door": Actions.toggle} if can_open else {}), "key": Actions.pickup}
    for kind, use in uses.items():
        if (way := _way_to_face(world, kind)) is not None:
            return int([*way, use][0])
    return None


def _way_to_face(world: Any, kind: str) -> list[Actions] | None:
    start = (*map(int, world.agent_pos), int(world.agent_dir))
    ways: dict[tuple[int, ...], list[Actions]] = {start: []}
    queue = collections.deque([start])
    while queue:
        x, y, direction = pose = queue.popleft()
        ahead = (np.array([x, y]) + DIR_TO_VEC[direction]).tolist()
        thing = world.grid.get(*ahead)
        if thing and thing.type == kind:
            return ways[pose]
        moves = {Actions.left: (x, y, (direction - 1) % 4), Actions.right: (x, y, (direction + 1) % 4)}
        if not thing or thing.can_overlap():
            moves[Actions.forward] = (ahead[0], ahead[1], direction)
        for action, after in moves.items():
            if after not in ways:
                ways[after] = [*ways[pose], action]
                queue.append(after)
    return None
