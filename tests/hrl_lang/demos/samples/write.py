"""Writes these samples, each with its format's own library, and a record of what that library was given.

Run it beside the library, as `python write.py FORMAT FOLDER`. They were written with lerobot 0.7.1 (lerobot3),
lerobot 0.3.3 (lerobot2), robomimic 0.3.0 and mani_skill 3.0.1. The actions are scripted.
"""

import argparse
import json
import shutil
import sys
import tempfile
import types
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np

NAMES = ["hand_x", "hand_y", "hand_z", "gripper"], ["block_x", "block_y", "block_z", "target_x", "target_y", "target_z"]


def episodes():
    """Of the tests' arm, which needs only NumPy and Gymnasium."""
    sys.modules["hrl_lang"] = types.SimpleNamespace(Demonstration=lambda seen, actions, *_, **__: (seen, actions))
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from arm import demonstrate

    return [tuple(map(np.float32, demonstrate(seed))) for seed in range(3)]


def lerobot(folder, is_current):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    features = {
        "observation.state": {"dtype": "float32", "shape": (4,), "names": NAMES[0]},
        "observation.environment_state": {"dtype": "float32", "shape": (6,), "names": NAMES[1]},
        "observation.images.top": {"dtype": "video", "shape": (64, 64, 3), "names": ["height", "width", "channel"]},
        "action": {"dtype": "float32", "shape": (4,), "names": None},
    }
    dataset = LeRobotDataset.create("local/arm", 10, features, root=folder)
    for number, (seen, actions) in enumerate(episodes()):
        for step, action in enumerate(actions):
            frame = {"observation.state": seen[step, :4], "observation.environment_state": seen[step, 4:]}
            frame |= {
                "action": action,
                "observation.images.top": np.full((64, 64, 3), 40 * number + 4 * step, np.uint8),
            }
            dataset.add_frame(frame | {"task": "move it"}) if is_current else dataset.add_frame(frame, "move it")
        dataset.save_episode()
    if is_current:
        dataset.finalize()


def robomimic(folder):
    """Its own script adds the observations to a file of states."""
    import h5py
    from robomimic.envs.env_base import EnvBase
    from robomimic.scripts import dataset_states_to_obs as script
    from robomimic.utils.file_utils import create_hdf5_filter_key

    played = episodes()
    ends = {seen[-2].tobytes(): seen[-1] for seen, _ in played}

    def reset_to(start):
        env.state = state = start["states"]
        fingers, thing = np.array([state[3], -state[3]]), np.r_[state[4:7], 0, 0, 0, 1, state[4:7] - state[:3]]
        return {"robot0_eef_pos": state[:3], "robot0_gripper_qpos": fingers, "object": thing, "goal_pos": state[7:]}

    env = mock.Mock(EnvBase, reset_to=reset_to, serialize=lambda: {"env_name": "Arm", "type": 2, "env_kwargs": {}})
    env.step = lambda _: (reset_to({"states": ends[env.state.tobytes()]}), 0, False, {})
    env.get_reward = lambda: float(np.linalg.norm(env.state[4:7] - env.state[7:]) < 0.08)
    env.is_success = lambda: {"task": bool(env.get_reward())}
    with h5py.File(states := Path(tempfile.mkdtemp(), "states.hdf5"), "w") as file:
        for number, (seen, actions) in zip((0, 2, 10), played, strict=True):
            file[f"data/demo_{number}/states"], file[f"data/demo_{number}/actions"] = seen[:-1], actions
            file[f"data/demo_{number}"].attrs["num_samples"] = len(actions)
        file["data"].attrs["env_args"] = json.dumps(env.serialize())
    create_hdf5_filter_key(str(states), ["demo_10"], "valid")
    off = ["n", "camera_names", "camera_height", "camera_width", "shaped", "copy_rewards", "copy_dones", "compress"]
    options = dict.fromkeys([*off, "exclude_next_obs"]) | {"done_mode": 2, "output_name": "robomimic.hdf5"}
    with mock.patch.object(script.EnvUtils, "create_env_for_data_processing", return_value=env):
        script.dataset_states_to_obs(argparse.Namespace(dataset=str(states), **options))
    shutil.copy(states.with_name("robomimic.hdf5"), folder)


def maniskill(folder):
    """Its own tasks need a graphics card, so this is its Panda in an empty scene."""
    from mani_skill.envs.sapien_env import BaseEnv
    from mani_skill.utils.registration import register_env
    from mani_skill.utils.wrappers import RecordEpisode

    @register_env("Reach-v0", max_episode_steps=50)
    class Reach(BaseEnv):
        def _get_obs_extra(self, info):
            return {"tcp_pose": self.agent.tcp_pose.raw_pose}

        def evaluate(self):
            return {"success": self.elapsed_steps > 3}

    env = gymnasium.make(
        "Reach-v0", robot_uids="panda", obs_mode="state_dict", reward_mode="sparse", render_backend="none"
    )
    env = RecordEpisode(env, str(folder), trajectory_name="maniskill", save_video=False, record_env_state=False)
    rng, record = np.random.default_rng(0), []
    for seed, steps in enumerate((4, 3)):
        seen, actions = [env.reset(seed=seed)[0]], rng.uniform(-1, 1, (steps, 8)).astype(np.float32)
        seen += [env.step(action)[0] for action in actions]
        record.append({"tcp_pose": [one["extra"]["tcp_pose"][0].tolist() for one in seen], "actions": actions.tolist()})
    env.close()
    (folder / "maniskill-given.json").write_text(json.dumps(record))


if __name__ == "__main__":
    kind, folder = sys.argv[1], Path(sys.argv[2])
    lerobot(folder / kind, kind == "lerobot3") if kind.startswith("lerobot") else globals()[kind](folder)
