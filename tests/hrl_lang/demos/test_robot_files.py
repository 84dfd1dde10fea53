"""LeRobot, robomimic and ManiSkill files: importing, planning and labelling. `samples/write.py` wrote the samples."""

import csv
import json
import shutil
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

import hrl_lang
from hrl_lang import Demonstration, InputError
from hrl_lang.cli.main import main
from hrl_lang.demos import curation, sources, store
from hrl_lang.demos.robots import layout
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.training import request
from tests.hrl_lang.arm import NAMES, Arm, demonstrate

SAMPLES = Path(__file__).with_name("samples")
PLAYED = list(map(demonstrate, range(3)))
STEPS = ["bring the hand to the block", "close the gripper", "lift the block", "bring the block to the target"]
STEPS += ["finish the task"]


def imported(name, folder, *flags):
    assert main(["demos", "import", str(SAMPLES / name), f"--out={folder}", *flags]) == 0
    assert curation.validate(folder)[1] == []
    return list(curation.singles(store.load(folder)))


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["lerobot2", "lerobot3"])
def test_lerobot_imports_with_its_numbers_and_on_request_its_videos(name, tmp_path):
    assert imported(name, tmp_path / "plain")[0].frames.observation.keys() == {"state", "environment_state"}
    for number, (single, played) in enumerate(zip(imported(name, tmp_path / "set", "--pictures"), PLAYED, strict=True)):
        seen, given = single.frames.observation, np.float32(played.observations[:-1])
        np.testing.assert_array_equal(np.hstack([seen["state"], seen["environment_state"]]), [*given, given[-1]])
        np.testing.assert_array_equal(single.frames.action[:-1], np.float32(played.actions))
        shades = seen["images.top"][:-1].mean(axis=(1, 2, 3))
        np.testing.assert_allclose(shades, 40 * number + 4 * np.arange(len(given)), atol=3)
        assert single.episodes[0].success and single.episodes[0].lossy == ("images.top",)


def test_a_mixture_of_imported_sets_keeps_the_names_of_its_entries(tmp_path):
    folders = [tmp_path / name for name in ("a", "b")]
    for folder in folders:
        imported("lerobot3", folder)
    assert main(["demos", "mix", *map(str, folders), f"--out={tmp_path / 'both'}"]) == 0
    assert sources.Source.at(tmp_path / "both").notes["robot_format"]
    assert sources.Source.at(tmp_path / "both").entry_names == sources.Source.at(folders[0]).entry_names is not None


def test_robomimic_imports_in_order_with_its_last_observation_and_by_mask(tmp_path):
    for single, played in zip(imported("robomimic.hdf5", tmp_path / "set"), PLAYED, strict=True):
        np.testing.assert_array_equal(single.frames.observation["robot0_eef_pos"], np.array(played.observations)[:, :3])
        np.testing.assert_array_equal(single.frames.action[:-1], np.float32(played.actions))
        assert single.episodes[0].success_step == len(played.actions)
    (single,) = imported("robomimic.hdf5", tmp_path / "valid", "--mask=valid")
    assert single.episodes[0].steps == len(PLAYED[2].actions)


@pytest.mark.parametrize("name", ["maniskill.h5", "maniskill.json"])
def test_maniskill_imports_its_nested_observations(name, tmp_path):
    given = json.loads((SAMPLES / "maniskill-given.json").read_text())
    for single, played in zip(imported(name, tmp_path / "set"), given, strict=True):
        assert single.frames.observation["extra/tcp_pose"].tolist() == played["tcp_pose"]
        assert single.frames.action[:-1].tolist() == played["actions"]
        assert single.episodes[0].success == (len(played["actions"]) == 4)


def test_a_plan_needs_no_environment_and_reads_the_formats_names(tmp_path, capsys):
    imported("lerobot2", tmp_path / "set")
    capsys.readouterr()
    assert main(["plan", f"--demos={tmp_path / 'set'}", "--json", f"--out={tmp_path / 'plan.json'}"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"] == STEPS
    assert hrl_lang.plan(SAMPLES / "lerobot3", from_gymnasium(Arm), plan=tmp_path / "plan.json").steps == STEPS
    own_words = [step.replace("block", "object").replace("target", "goal") for step in STEPS]
    assert hrl_lang.plan(SAMPLES / "robomimic.hdf5").steps == own_words


def test_of_an_arms_joints_only_the_gripper_keeps_its_name():
    names = ["shoulder_pan.pos", "motor_1", "gripper.pos", "ee.x", "ee.y", "ee.z", "vel_x", "vel_y", "vel_z"]
    assert layout.named_entries({"state": np.zeros((1, 9))}, {"state": names}) == {"gripper pos": (2, 3), "ee": (3, 6)}


def test_training_takes_the_parts_that_its_environment_observes(tmp_path):
    asked = request.settle(tmp_path, None, None, SAMPLES / "lerobot3", env=from_gymnasium(Arm, names=NAMES))
    assert list(asked.plan.sentences) == STEPS and asked.config.learner == "off_policy"
    np.testing.assert_array_equal(asked.demos.frames.observation[:5], PLAYED[0].observations[:5])

    def hand_only():
        space = gymnasium.spaces.Dict(robot0_eef_pos=gymnasium.spaces.Box(-9, 9, (3,)))
        return gymnasium.wrappers.TransformObservation(Arm(), lambda seen: {"robot0_eef_pos": seen[:3]}, space)

    assert [*sources.load(SAMPLES / "robomimic.hdf5", from_gymnasium(hand_only)).frames.observation] == [
        "robot0_eef_pos"
    ]
    with pytest.raises(InputError, match="where the environment has"):  # Nothing tells the order of its parts.
        request.settle(tmp_path, None, None, SAMPLES / "robomimic.hdf5", env=from_gymnasium(Arm))


def disturbed(at, actions):
    """The script's episode, with other actions from step `at` on, after which the script takes over again."""
    arm, played = Arm(), demonstrate(20, noise=0)
    seen, taken, flags = [arm.reset(seed=20)[0]], [], []
    while not any(flags):
        hand, opening, block, target = (seen[-1][part] for part in NAMES.values())
        is_there = np.linalg.norm(hand - block) < 0.07
        own = np.append(8 * (target - block if is_there and opening < 0.3 else block - hand), 2 * is_there - 1)
        late = len(taken) - at % len(played.actions)
        taken.append(np.clip(actions[late] if 0 <= late < len(actions) else own, -1, 1))
        observation, *_, info = arm.step(taken[-1])
        seen, flags = [*seen, observation], [*flags, info["success"]]
    return Demonstration(seen, np.float32(taken), [0] * len(taken), success=flags)


def test_labels_follow_the_plan_and_a_drop_a_stall_and_a_failure_are_marked(tmp_path, capsys):
    odd = [disturbed(-5, [[0, 0, 0, -1]] * 4), disturbed(3, [[0, 0, 0, -1]] * 60), demonstrate(21, steps=14)]
    hrl_lang.save_demos(tmp_path / "<set>", [*map(demonstrate, range(10)), *odd], played_by="scripted")
    names = "--names=hand=0:3,gripper=3,block=4:7,target=7:10"
    assert main(["label", f"--demos={tmp_path / '<set>'}", names, f"--out={tmp_path / 'labels.csv'}"]) == 0
    _, *marked, _ = capsys.readouterr().out.splitlines()
    assert [line.split()[1:3] for line in marked] == [["10", "repeats"], ["11", "stalls"], ["12", "stops"]]
    rows = rows_of(tmp_path / "labels.csv")
    first, dropped = ([row for row in rows if row["episode"] == number] for number in ("0", "10"))
    assert [int(row["step"]) for row in first] == list(range(len(PLAYED[0].actions)))
    assert list(dict.fromkeys(row["subtask"] for row in first)) == STEPS
    for row, seen in zip(first, PLAYED[0].observations, strict=False):
        assert row["subtask"] in (
            STEPS[:1] if seen[2] > 0.2 and not seen[6] else STEPS[3:] if seen[6] > 0.25 else STEPS
        )
    rises, falls = (np.diff([float(row["progress"]) for row in own]) for own in (first, dropped))
    assert rises.min() > 0 > falls.min() and first[-1]["progress"] == "1.0" and float(rows[-1]["progress"]) < 0.5
    page = (tmp_path / "labels-timelines.html").read_text()
    assert page.count('class="episode"') == 13 and "&lt;set&gt;" in page and "<set>" not in page


@pytest.mark.parametrize("name", ["lerobot3", "robomimic.hdf5"])
def test_a_labelled_lerobot_set_has_the_tables_labels_and_reads_back(name, tmp_path):
    hrl_lang.label(SAMPLES / name, tmp_path / "labels.parquet")
    hrl_lang.label(SAMPLES / name, tmp_path / "set")
    table, frames = pq.read_table(tmp_path / "labels.parquet"), pq.read_table(tmp_path / "set/data").to_pylist()
    now = [[said for said in one["language_persistent"] if said["timestamp"] <= one["timestamp"]][-1] for one in frames]
    assert [said["content"] for said in now] == table["subtask"].to_pylist()
    np.testing.assert_allclose([one["progress"] for one in frames], table["progress"], atol=1e-6)
    before, after = (sources.Source.at(path, True).whole() for path in (SAMPLES / name, tmp_path / "set"))
    np.testing.assert_array_equal(before.frames.action, after.frames.action)
    assert before.frames.observation.keys() == after.frames.observation.keys()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *(("lerobot3", file) for file in ("data/chunk-000/file-000.parquet", "meta/info.json")),
        ("lerobot2", "data/chunk-000/episode_000002.parquet"),
        ("robomimic.hdf5", ""),
    ],
)
def test_a_truncated_file_is_named_and_nothing_is_written(name, file, tmp_path, capsys):
    copy = (shutil.copytree if file else shutil.copy)(SAMPLES / name, tmp_path / name)
    (cut := Path(copy, file)).write_bytes(cut.read_bytes()[:-200])
    for command in ["demos", "import", str(copy), "--out=OUT"], ["label", f"--demos={copy}", "--out=OUT.csv"]:
        assert main([word.replace("OUT", str(tmp_path / "out")) for word in command]) == 2
        assert f"{cut} is damaged" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_missing_episode_and_a_file_of_states_are_refused(tmp_path):
    (shutil.copytree(SAMPLES / "lerobot2", tmp_path / "set") / "data/chunk-000/episode_000001.parquet").unlink()
    with pytest.raises(InputError, match=r"has 55 frames, and meta/info\.json says 81"):
        hrl_lang.plan(tmp_path / "set")
    for name, group, tool in (
        ("robomimic.hdf5", "data/demo_0/obs", "dataset_states_to_obs"),
        ("maniskill.h5", "traj_0/obs", "replay_trajectory"),
    ):
        with h5py.File(copy := shutil.copy(SAMPLES / name, tmp_path), "a") as file:
            del file[group]
        with pytest.raises(InputError, match=tool):
            hrl_lang.plan(copy)
    with pytest.raises(InputError, match="never changed"):
        hrl_lang.label(tmp_path / "set", tmp_path / "set/labels.csv")
