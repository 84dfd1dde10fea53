import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

import hrl_lang
from experiments.subgoals import outside
from hrl_lang.envs.adapters import minigrid
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.goals import find
from tests.hrl_lang.goals.workshop import fitted

CORRIDOR = "MiniGrid-KeyCorridorS3R3"


def test_unlocking_and_putting_the_key_down_are_steps():
    plan = find.find(*fitted(outside.make(CORRIDOR), outside.successes(CORRIDOR, 10, 0)))[0]
    assert plan.sentences == ("open a door", "get key", "unlock the door", "drop key", "get ball")


def test_a_door_counts_just_when_the_game_opens_it():
    env, rng, seen, truth = outside.instance(CORRIDOR), np.random.default_rng(0), [], []
    for seed in range(40):
        before, game = env.reset(seed=seed)[0]["image"], env.unwrapped
        doors, ended = [thing for thing in game.grid.grid if thing and thing.type == "door"], False
        while not ended and game.step_count < 100:
            was = [(door.is_open, door.is_locked) for door in doors]
            after, _, ended, *_ = env.step((rng.random() < 0.3 and outside._walk(game)) or rng.integers(6))
            opened = [locked for door, (is_open, locked) in zip(doors, was, strict=True) if door.is_open > is_open]
            truth.append([opened == [False], opened == [True]])
            seen.append((before, before := after["image"]))
    said = jax.vmap(lambda pair: minigrid.subgoals_reached({"image": pair[0]}, {"image": pair[1]}))(np.array(seen))
    assert np.array_equal(said, truth) and np.sum(truth, axis=0).min() >= 10


class WithFlag(gymnasium.ObservationWrapper):
    def __init__(self):
        super().__init__(gymnasium.make("MiniGrid-DoorKey-8x8-v0"))
        self.observation_space = spaces.Dict({**self.env.observation_space, "near_goal": spaces.Discrete(2)})

    def observation(self, observation):
        return observation | {"near_goal": int(sum(self.unwrapped.agent_pos) >= 11)}


def test_a_flag_added_to_the_observation_joins_the_grids_events(tmp_path):
    env = hrl_lang.record(WithFlag(), tmp_path, played_by="scripted")
    for seed in range(5):
        env.reset(seed=seed)
        while not env.step(outside._walk(env.unwrapped))[2]:
            pass
    steps = hrl_lang.plan(tmp_path, from_gymnasium(WithFlag)).steps
    assert steps == ["get key", "unlock the door", "get near goal", "finish the task"]


@pytest.mark.slow
def test_recordings_of_a_hosted_task_give_an_agent_that_plays_in_gymnasiums_forms(tmp_path):
    name = "MiniGrid-DoorKey-5x5"
    hrl_lang.save_demos(tmp_path / "demos", outside.successes(name, 5, 0), played_by="scripted")
    config = {"low.updates": 2, "high.updates": 0, "low.envs": 4, "env.time_limit": 12}
    config |= {"evaluation.episodes": 2, "evaluation.curve_points": 1}
    agent = hrl_lang.train(tmp_path / "run", env=f"gymnasium:{name}-v0", demos=tmp_path / "demos", config=config)
    policy, env = agent.policy(), outside.instance(name)
    assert policy(env.reset(seed=9)[0]) in env.action_space and policy.sentence == "get key"
