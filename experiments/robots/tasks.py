"""Each robot task by name, as a user would bring it."""

import functools
import itertools
from pathlib import Path

import hrl_lang
from experiments.robots import door, meta_world, scene
from hrl_lang.envs import Environment
from hrl_lang.envs.adapters.hosted import from_gymnasium

NAMES = *meta_world.TASKS, "door", "scene", "pusher"


def environment(task: str, goals: int = 0, is_named: bool = True) -> Environment:
    """`goals` seeds Meta-World's set of goals. The other simulators draw a new level for each episode."""
    if task == "pusher":
        from experiments.robots import pusher  # Brax needs another MuJoCo than the others do.

        return pusher.environment()
    if task in meta_world.TASKS:
        return from_gymnasium(
            functools.partial(meta_world.make, task, goals), names=meta_world.NAMES if is_named else None
        )
    make, names = (door.make, door.NAMES) if task == "door" else (scene.make, scene.NAMES)
    return from_gymnasium(make, names=names if is_named else None)


def record(task: str, count: int, seed: int, folder: Path, door_data: str | None) -> None:
    """The door's demonstrations are a person's, and always the same 25. All others are scripted."""
    if task == "door":
        if not door_data:
            raise hrl_lang.InputError("The door needs the person's episodes; give --door_data=FILE.npz.")
        return hrl_lang.save_demos(folder, door.demonstrations(Path(door_data)), played_by="person", **door.PLAYER)
    if task == "pusher":
        from experiments.robots import pusher

        episodes = pusher.demonstrations(pusher.environment(), seed)
    else:
        episodes = scene.demonstrations(seed) if task == "scene" else meta_world.demonstrations(task, seed)
    hrl_lang.save_demos(folder, itertools.islice(episodes, count), played_by="scripted")
