"""A BabyAI level as an environment, and its bot's play as demonstrations."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from minigrid.envs.babyai.core.verifier import ObjDesc
from minigrid.utils.baby_ai_bot import BabyAIBot, GoNextToSubgoal

import hrl_lang
from hrl_lang.config import TurnConfig
from hrl_lang.envs.adapters.hosted import from_gymnasium

LEVEL = "BabyAI-PutNextLocalS6N4-v0"


class _Quiet(gymnasium.Wrapper):
    """BabyAI prints a line for every level that its generator rejects."""

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        with contextlib.redirect_stdout(io.StringIO()):
            return super().reset(**options)


def _make() -> gymnasium.Env:
    return _Quiet(gymnasium.make(LEVEL, disable_env_checker=True))


def environment() -> hrl_lang.envs.Environment:
    return from_gymnasium(_make)


def demonstrations(episodes: int, seed: int, waits: bool) -> Iterator[hrl_lang.Demonstration]:
    """The bot's successes. With `waits`, it rests after each sub-goal until the Setter may name the next."""
    env, levels = _make(), np.random.default_rng(seed)
    while episodes:
        if (played := _play(env, int(levels.integers(2**32)), waits)).rewards[-1] > 0:  # type: ignore[index]
            episodes -= 1
            yield played


def _play(env: gymnasium.Env, seed: int, waits: bool) -> hrl_lang.Demonstration:
    observations, rewards, sentences = [env.reset(seed=seed)[0]], [], {}
    actions: list[int] = []
    bot, said, over = BabyAIBot(env), "", False
    while not over:
        planned = bot.replan()
        goal = _sentence(bot) or said
        rest = -len(actions) % TurnConfig.steps if waits and goal != said else 0
        if goal != said:
            said = sentences[len(actions) + rest] = goal
        for action in [env.get_wrapper_attr("actions").done] * rest + [planned]:
            observation, reward, terminated, truncated, _ = env.step(action)
            observations.append(observation)
            actions.append(int(action))
            rewards.append(float(reward))
            if over := terminated or truncated:
                break
    sentences = {step: text for step, text in sentences.items() if step < len(actions)}
    return hrl_lang.Demonstration(observations, actions, rewards, sentences)


def _sentence(bot: BabyAIBot) -> str:
    """Words for the bot's current errand: the newest sub-goal that names an object, unless it has just got there."""
    for subgoal in reversed(bot.stack):
        if isinstance(subgoal, GoNextToSubgoal) and isinstance(subgoal.datum, ObjDesc):
            thing = f"{subgoal.datum.color} {subgoal.datum.type}"
            if subgoal.reason != "PutNext":
                return f"pick up the {thing}"
            holding = bot.mission.unwrapped.carrying
            return f"put it next to the {thing}" if holding else ""
    return ""
