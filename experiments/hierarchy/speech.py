"""What a trained high level says. The scripts' own list of sentences sorts it, after all learning is over."""

import collections
import itertools

import jax
import numpy as np

from experiments.wording.slow_play import meanings
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.worlds.keygate.players import grammar

MALFORMED = "malformed"


def listen_in(agent: Agent, task: str, seed: int) -> tuple[collections.Counter[str], collections.Counter[int]]:
    """How often each command is said in a batch of unseen levels, and the solved ones by their number of instructions.

    An instruction is a run of sentences with one command. A rewording of the one before is no new instruction.
    """
    env = agent.world.make(task)
    played = rollout.play(env, agent.pure_policy(env), rollout.level_keys(agent.world, task, seed))
    turns = [
        jax.device_get((steps.running & steps.spoke, steps.sentence, steps.running & steps.outcome.won))
        for steps in played
    ]
    commands: collections.Counter[str] = collections.Counter()
    lengths: collections.Counter[int] = collections.Counter()
    for spoke, sentences, ends in zip(
        *(np.concatenate(part, axis=1) for part in zip(*turns, strict=True)), strict=True
    ):
        said = [command_of(agent.tokenizer.decode(tokens)) for tokens in sentences[spoke]]
        commands.update(said)
        if ends.any():
            lengths[len(list(itertools.groupby(said)))] += 1
    return commands, lengths


def command_of(sentence: str) -> str:
    """A sentence is well formed if the scripted Setter could have said those very words."""
    fields = meanings().get(sentence)
    return grammar.Intent(fields[0]).name.lower().replace("_", " ") if fields else MALFORMED
