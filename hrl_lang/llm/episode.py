"""One episode of a speaker over a low level."""

import contextlib

from jaxtyping import PRNGKeyArray

from hrl_lang.agents.agent import Agent
from hrl_lang.demos.recorder import Recorder
from hrl_lang.errors import InputError
from hrl_lang.language.requests import NotUnderstood
from hrl_lang.llm import replies
from hrl_lang.llm.history import History, Speaker, instructions_for


def play(speaker: Speaker, agent: Agent, task: str, key: PRNGKeyArray) -> tuple[Recorder, int]:
    """Plays an episode, and returns it with its number of turns. Each turn with a sentence has an utterance."""
    episode = Recorder(agent.world, task, key)
    policy, instructions = agent.interactive(episode.env, key), instructions_for(episode.env, agent.sentences)
    views: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()
    policy.tell("")
    while not episode.outcome.last:
        views += (episode.env.describe(episode.state),)
        reply = speaker(History(views, sentences, instructions))
        if not isinstance(reply, str):
            raise InputError(f"A speaker must return a string, not {type(reply).__name__}; return '' to say nothing.")
        # After an empty reply the last sentence still applies, as it does in training on demonstrations.
        if said := replies.sentence_of(reply):
            with contextlib.suppress(NotUnderstood):
                policy.tell(said)
                episode.say(policy.sentence or said)
        sentences += (policy.sentence,)
        episode.step(policy.act(episode.observation))
        while not (episode.outcome.last or policy.turn_is_over(episode.observation)):
            episode.step(policy.act(episode.observation))
    return episode, len(views)
