"""Judges the low level on people's wording, by what the avatar does."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import progress, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.hierarchy import Hierarchy, HierarchyState
from hrl_lang.agents.turns import TurnRule
from hrl_lang.errors import InputError
from hrl_lang.language.requests import NotUnderstood
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.players import criteria, situations
from hrl_lang.worlds.keygate.players.criteria import CRITERIA, Behaviour
from hrl_lang.worlds.keygate.players.phrase_file import COLOUR, OBJECT, Phrase
from hrl_lang.worlds.keygate.players.play import TURN_STEPS
from hrl_lang.worlds.keygate.scene import Scene

_TASK, _BATCH, _STOP = "KeyChoiceHard", 128, "stop"
_ENDS_IN_ARTICLE = re.compile(r"\b(the|a|an|that|this|your)\s*$", re.IGNORECASE)
_OnProgress = Callable[[int], object]


@dataclasses.dataclass(frozen=True)
class PhraseEvaluation:
    phrases: dict[str, float]
    shuffled: dict[str, float]  # The control: each trial hears another row's text.
    counts: dict[str, int]
    amounts: dict[str, float]  # Of the phrases that name one, the share in which the avatar stops there.
    amount_counts: dict[str, int]
    episodes: int  # For each phrase.
    seed: int

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"mean": _mean(self.phrases), "shuffled_mean": _mean(self.shuffled)}

    def table(self) -> str:
        width = max(map(len, ["label", *self.counts]))
        rows = [(label, str(count), self.phrases[label], self.shuffled[label]) for label, count in self.counts.items()]
        rows.append(("mean", "", _mean(self.phrases), _mean(self.shuffled)))
        amounts = {label: f" {self.amount_counts[label]:13} {rate:14.3f}" for label, rate in self.amounts.items()}
        lines = [
            f"{label:<{width}} {count:>8} {heard:9.3f} {control:9.3f}{amounts.get(label, '')}"
            for label, count, heard, control in rows
        ]
        header = f"{'label':<{width}}  phrases  followed  shuffled{'  with amounts  stopped there' if amounts else ''}"
        return "\n".join([f"{header}  ({self.episodes} unseen levels each)", *lines])


def evaluate(agent: Agent, phrases: Sequence[Phrase], episodes: int, seed: int) -> PhraseEvaluation:
    """Has the low level follow each phrase in `episodes` fresh levels, and then does the same with shuffled texts."""
    _hierarchy(agent)  # Refuses other agents before there is a progress bar.
    trials = [phrase for phrase in phrases for _ in range(episodes)]
    others = np.random.default_rng(seed).permutation(len(trials))
    shuffled = [Phrase(trial.label, trials[other].text) for trial, other in zip(trials, others, strict=True)]
    measured = [trial for trial in trials if trial.label in CRITERIA and CRITERIA[trial.label].amount(trial.text)]

    with progress.bar("phrases", 2 * len(trials) + len(measured), "trial") as bar:
        followed, control, amounts = (
            {label: float(np.mean(how(agent, label, texts, seed, bar.update))) for label, texts in _by_label(rows)}
            for how, rows in ((judge, trials), (judge, shuffled), (judge_amounts, measured))
        )
    counts, amount_counts = (
        {label: len(texts) // episodes for label, texts in _by_label(rows)} for rows in (trials, measured)
    )
    return PhraseEvaluation(followed, control, counts, amounts, amount_counts, episodes, seed)


def judge(
    agent: Agent, label: str, texts: Sequence[str], seed: int, on_progress: _OnProgress = lambda _: None
) -> list[bool]:
    """Whether the avatar did what `label` asks on hearing each text, each in a level of its own."""
    trials = _trials(agent, texts, criteria.situation_of(label), criteria.steps_of(label), seed, on_progress)
    return [criteria.is_followed(label, text, *trial) for text, trial in zip(texts, trials, strict=True)]


def judge_amounts(
    agent: Agent, label: str, texts: Sequence[str], seed: int, on_progress: _OnProgress = lambda _: None
) -> list[bool]:
    """Whether the avatar came to rest at the amount that each text names."""
    criterion = CRITERIA[label]
    trials = _trials(agent, texts, criterion.situation_of_amount, criteria.AMOUNT_STEPS, seed, on_progress)
    return [
        (named := criterion.amount(text)) is not None and criterion.stops_at_amount(Behaviour.of(*trial), named)
        for text, trial in zip(texts, trials, strict=True)
    ]


def _trials(
    agent: Agent, texts: Sequence[str], situation: str, steps: int, seed: int, on_progress: _OnProgress
) -> Iterator[tuple[Scene, int, int]]:
    """For each text: the scenes from the start on, the slot of the key that is meant, and the side of the sensor."""
    env = _hierarchy(agent)
    if not isinstance(agent.tokenizer, Tokenizer):
        raise InputError("An agent with a plan follows only its own sentences; give a run that learned from words.")
    for first in range(0, len(texts), _BATCH):
        batch, keys = texts[first : first + _BATCH], rollout.level_keys(agent.world, _TASK, seed, first, _BATCH)
        state, *meant = _begin(env, keys, criteria.SITUATIONS.index(situation))
        start, targets, sides = jax.device_get((state.world.scene, *meant))
        colours = start.key_colour[np.arange(_BATCH), targets]
        named = (_name_things(text, layout.COLOURS[colour]) for text, colour in zip(batch, colours, strict=False))
        tokens = agent.tokenizer.encode([*(_heard(agent, text) for text in named), *[""] * (_BATCH - len(batch))])
        turns = [trees.index(start, np.s_[:, None])]
        for _ in range(steps // TURN_STEPS):
            state, scenes = _follow(env, state, tokens)
            turns.append(scenes)
        paths = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *turns)
        on_progress(len(batch))
        yield from ((trees.index(paths, at), targets[at], sides[at]) for at in range(len(batch)))


@functools.lru_cache(4096)
def _heard(agent: Agent, text: str) -> str:
    """Returns the text as the agent understands it. A phrase that it refuses is not followed."""
    try:
        return " then ".join(agent.understand(text)) or _STOP
    except NotUnderstood:
        return _STOP


def _hierarchy(agent: Agent) -> Hierarchy:
    if _TASK not in agent.world.playable:
        raise InputError("Phrases are judged in the key and gate tasks; give a run of those, or drop --phrases.")
    return agent.hierarchy(agent.world.make(_TASK)).replace(turn=TurnRule(TURN_STEPS))


def _by_label(phrases: Sequence[Phrase]) -> Iterator[tuple[str, list[str]]]:
    for label in criteria.LABELS:
        if texts := [phrase.text for phrase in phrases if phrase.label == label]:
            yield label, texts


def _mean(rates: dict[str, float]) -> float:
    return sum(rates.values()) / len(rates)


def _name_things(text: str, colour: str) -> str:
    """Both "grab {object}" and "grab the {object}" become "grab the red key"."""

    def key(at: re.Match[str]) -> str:
        return f"{colour} key" if _ENDS_IN_ARTICLE.search(text[: at.start()]) else f"the {colour} key"

    return COLOUR.sub(colour, OBJECT.sub(key, text))


@jax.jit
def _begin(env: Hierarchy, keys: PRNGKeyArray, situation: Array) -> tuple[HierarchyState, Array, Array]:
    def begin(key: PRNGKeyArray, side: Array) -> tuple[HierarchyState, Array, Array]:
        state = env.start(key)
        world = criteria.arrange(env.world, state.world, situation, side, state.key)  # type: ignore[arg-type]
        return state.replace(world=world), situations.any_key(state.world), side

    return jax.vmap(begin)(keys, jnp.arange(len(keys)) % 2)


@jax.jit
def _follow(env: Hierarchy, state: HierarchyState, tokens: Int[Array, "trials tokens"]) -> tuple[HierarchyState, Scene]:
    state, _, path = jax.vmap(env.follow)(state, tokens)
    return state, path.scene
