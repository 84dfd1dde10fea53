import gymnasium
import pytest
from minigrid.utils.baby_ai_bot import BabyAIBot

import hrl_lang

LEVEL = "BabyAI-UnlockPickup-v0"


@pytest.mark.slow
def test_recordings_of_a_hosted_minigrid_task_give_an_agent_with_readable_sentences(tmp_path):
    env = hrl_lang.record(gymnasium.make(LEVEL), tmp_path / "demos", played_by="scripted")
    for seed in range(5):
        env.reset(seed=seed)
        bot = BabyAIBot(env)
        while not any(env.step(bot.replan())[2:4]):
            pass
    config = {"low.updates": 8, "high.updates": 2, "low.envs": 8, "high.envs": 8, "env.time_limit": 12}
    config |= {"evaluation.episodes": 2, "evaluation.curve_points": 1}
    agent = hrl_lang.train(tmp_path / "run", env=f"gymnasium:{LEVEL}", demos=tmp_path / "demos", config=config)
    assert list(dict.fromkeys(agent.subgoals)) == ["get key", "get door open", "get box"]
    policy = agent.policy()
    assert policy(gymnasium.make(LEVEL).reset(seed=9)[0]) in env.action_space and policy.sentence == "get key"
