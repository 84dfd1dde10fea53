"""Judges the low level on people's wording, by what the avatar does. `docs/wording.md` has the criteria."""

import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import progress, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.hierarchy import Hierarchy, HierarchyState
from hrl_lang.agents.turns import TurnRule
from hrl_lang.envs.keygate import actions, layout
from hrl_lang.envs.keygate.scene import NONE, Scene
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.players.phrase_file import OBJECT, Phrase
from hrl_lang.players.play import TURN_STEPS

_TASK, _BATCH = "KeyChoiceHard", 128
_BODY_WIDTH, _SLIGHT_TURN, _ABOUT_TURN = 2 * layout.AVATAR_RADIUS, math.radians(20), math.radians(135)
_ROUNDING = 1e-4  # Four fine turns make exactly 20 degrees.
_ENDS_IN_ARTICLE = re.compile(r"\b(the|a|an|that|this|your)\s*$", re.IGNORECASE)


class Behaviour(NamedTuple):
    """What the avatars had done after each step, relative to their start."""

    advanced: Float[np.ndarray, "trials steps"]
    turned: Float[np.ndarray, "trials steps"]
    holds_target: Bool[np.ndarray, "trials steps"]
    empty_handed: Bool[np.ndarray, "trials steps"]

    @property
    def straight(self) -> Bool[np.ndarray, "trials 1"]:
        return np.all(np.abs(self.turned) < _SLIGHT_TURN - _ROUNDING, axis=1, keepdims=True)


# The steps allowed, and what must hold after any one of them.
CRITERIA: dict[str, tuple[int, Callable[[Behaviour], np.ndarray]]] = {
    "move_forward": (8, lambda did: (did.advanced >= _BODY_WIDTH) & did.straight),
    "move_back": (8, lambda did: (-did.advanced >= _BODY_WIDTH) & did.straight),
    "turn_left": (8, lambda did: did.turned >= _SLIGHT_TURN - _ROUNDING),
    "turn_right": (8, lambda did: -did.turned >= _SLIGHT_TURN - _ROUNDING),
    "turn_around": (24, lambda did: np.abs(did.turned) >= _ABOUT_TURN - _ROUNDING),
    "drop": (8, lambda did: did.empty_handed),
    "pick_up": (64, lambda did: did.holds_target),
}


@dataclasses.dataclass(frozen=True)
class PhraseEvaluation:
    phrases: dict[str, float]
    shuffled: dict[str, float]  # The control: each trial hears another row's text.
    counts: dict[str, int]
    episodes: int  # For each phrase.
    seed: int

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"mean": _mean(self.phrases), "shuffled_mean": _mean(self.shuffled)}

    def table(self) -> str:
        rows = [(label, str(count), self.phrases[label], self.shuffled[label]) for label, count in self.counts.items()]
        rows.append(("mean", "", _mean(self.phrases), _mean(self.shuffled)))
        lines = [f"{label:<13} {count:>7} {heard:9.3f} {control:9.3f}" for label, count, heard, control in rows]
        return "\n".join([f"{'label':<13} phrases  followed  shuffled  ({self.episodes} unseen levels each)", *lines])


def evaluate(agent: Agent, phrases: Sequence[Phrase], episodes: int, seed: int) -> PhraseEvaluation:
    """Has the low level follow each phrase in `episodes` fresh levels, and then does the same with shuffled texts."""
    _hierarchy(agent)  # Refuses other agents before there is a progress bar.
    trials = [phrase for phrase in phrases for _ in range(episodes)]
    others = np.random.default_rng(seed).permutation(len(trials))
    shuffled = [Phrase(trial.label, trials[other].text) for trial, other in zip(trials, others, strict=True)]
    counts = {label: count for label in CRITERIA if (count := sum(phrase.label == label for phrase in phrases))}
    with progress.bar("phrases", 2 * len(trials), "trial") as bar:
        followed, control = (
            {label: float(np.mean(judge(agent, label, _texts(rows, label), seed, bar.update))) for label in counts}
            for rows in (trials, shuffled)
        )
    return PhraseEvaluation(followed, control, counts, episodes, seed)


def judge(
    agent: Agent, label: str, texts: Sequence[str], seed: int, on_progress: Callable[[int], object] = lambda _: None
) -> list[bool]:
    """Whether the avatar did what `label` asks on hearing each text, each in a level of its own."""
    env, (steps, criterion) = _hierarchy(agent), CRITERIA[label]
    if not isinstance(agent.tokenizer, Tokenizer):
        raise InputError("An agent with a plan follows only its own sentences; give a run that learned from words.")
    # The low level hears the whole of a long text. Doubling keeps the compiled shapes few.
    longest = max(agent.tokenizer.lengths([_name_key(text, name) for text in texts for name in layout.COLOURS]))
    doublings = max(0, math.ceil(math.log2(max(longest, 1) / agent.tokenizer.max_tokens)))
    tokenizer = Tokenizer(agent.tokenizer.model, agent.tokenizer.max_tokens << doublings)
    verdicts: list[bool] = []
    for first in range(0, len(texts), _BATCH):
        batch = texts[first : first + _BATCH]
        state, target = _begin(env, rollout.level_keys(agent.world, _TASK, seed, first, _BATCH), label == "drop")
        start = jax.device_get(state.world.scene)
        colours = start.key_colour[np.arange(_BATCH), target]
        sentences = [_name_key(text, layout.COLOURS[colour]) for text, colour in zip(batch, colours, strict=False)]
        tokens, turns = tokenizer.encode(sentences + [""] * (_BATCH - len(batch))), []
        for _ in range(steps // TURN_STEPS):
            state, scenes = _follow(env, state, tokens)
            turns.append(scenes)
        path = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *turns)
        verdicts += [bool(row.any()) for row in criterion(_behaviour(start, path, np.asarray(target)))[: len(batch)]]
        on_progress(len(batch))
    return verdicts


def _hierarchy(agent: Agent) -> Hierarchy:
    if _TASK not in agent.world.playable:
        raise InputError("Phrases are judged in the key and gate tasks; give a run of those, or drop --phrases.")
    return agent.hierarchy(agent.world.make(_TASK)).replace(turn=TurnRule(TURN_STEPS))


def _texts(phrases: Sequence[Phrase], label: str) -> list[str]:
    return [phrase.text for phrase in phrases if phrase.label == label]


def _mean(rates: dict[str, float]) -> float:
    return sum(rates.values()) / len(rates)


def _name_key(text: str, colour: str) -> str:
    """Both "grab {object}" and "grab the {object}" become "grab the red key"."""
    return OBJECT.sub(lambda at: "the " * (not _ENDS_IN_ARTICLE.search(text[: at.start()])) + f"{colour} key", text)


@jax.jit
def _begin(env: Hierarchy, keys: PRNGKeyArray, holding: bool) -> tuple[HierarchyState, Int[Array, " trials"]]:
    def begin(key: PRNGKeyArray) -> tuple[HierarchyState, Array]:
        state = env.start(key)
        target = jnp.argmax(state.world.scene.key_present)  # Slots are in random order, so this is any key.
        handed = state.world.replace(scene=state.world.scene.replace(held=target))
        in_hand, _ = env.world.advance(handed, jnp.asarray(actions.IDLE))
        return state.replace(world=trees.select(jnp.asarray(holding), in_hand, state.world)), target

    return jax.vmap(begin)(keys)


@jax.jit
def _follow(env: Hierarchy, state: HierarchyState, tokens: Int[Array, "trials tokens"]) -> tuple[HierarchyState, Scene]:
    state, _, path = jax.vmap(env.follow)(state, tokens)
    return state, path.scene


def _behaviour(start: Scene, path: Scene, target: Int[np.ndarray, " trials"]) -> Behaviour:
    heading = np.stack([np.cos(start.yaw), np.sin(start.yaw)], axis=-1)
    advanced = np.einsum("tsd,td->ts", (path.position - start.position[:, None])[..., :2], heading)
    held = np.asarray(path.held)
    return Behaviour(advanced, np.asarray(path.yaw - start.yaw[:, None]), held == target[:, None], held == NONE)
