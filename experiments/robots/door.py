"""A door for a hand with 28 joints, and a person's episodes from Rajeswaran, Kumar, Gupta et al. (RSS 2018)."""

from collections.abc import Iterator
from pathlib import Path

import gymnasium
import numpy as np

from hrl_lang import Demonstration

NAMES = {"latch": 27, "door": 28, "palm": slice(29, 32), "handle": slice(32, 35)}
PLAYER = {
    "name": "the demonstrator of Rajeswaran et al. 2018",
    "consent": "Not collected by us. The episodes are published in aravindr93/hand_dapg (Apache-2.0).",
}


def make(render_mode: str | None = None) -> gymnasium.Env:
    import gymnasium_robotics  # noqa: F401  # It registers the id.

    return gymnasium.make("AdroitHandDoorSparse-v1", render_mode=render_mode, disable_env_checker=True)


def demonstrations(path: Path) -> Iterator[Demonstration]:
    """Replays each from its own start, to its own end or its success. Some are longer than the agent's 200 steps."""
    env, stored = make().unwrapped, np.load(path)
    for number, actions in enumerate(np.split(np.clip(stored["actions"], -1, 1), stored["lengths"].cumsum()[:-1])):
        start = {name: stored[name][number].astype(float) for name in ("qpos", "qvel", "door_body_pos")}
        first = env.reset(options={"initial_state_dict": start})[0]
        observations, rewards, _, _, infos = zip(*map(env.step, actions), strict=True)
        flags = [info["success"] for info in infos]
        yield Demonstration([first, *observations], actions, rewards, terminated=False, success=flags)
