"""Turns demonstrations into batches for cloning.

Episodes are cut into turns of eight steps and laid end to end. Each slot of a batch reads on from where it
stopped, so a network's memory can be carried from batch to batch, and no step is spent on padding an episode.
A set stays on the host or on disk. Only the next few batches go to the devices, where their observations are drawn.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PyTree

from hrl_lang import progress, trees
from hrl_lang.demos.frames import AnyFrames
from hrl_lang.demos.store import Demonstrations, Episode
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.envs.keygate.levels import CHAIN
from hrl_lang.errors import InputError
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.language.tokenizer import END, MAX_TOKENS, Tokenizer

_HELD_OUT_SHARE = 0.05
_REWORDINGS_PER_TURN = 2


class Rewordings(struct.PyTreeNode):
    """Pairs of sentences that mean the same."""

    plain: Int[Array, "*pairs longest"]
    reworded: Int[Array, "*pairs tokens"]


class Rehearsal(NamedTuple):
    """Episodes that make up `share` of training, so that a small set does not crowd out what it lacks."""

    demos: Demonstrations
    share: float


class Batch(struct.PyTreeNode):
    """Time-major. There is one sentence for each turn, and a turn is one step or eight."""

    observation: PyTree  # With a `world`, the frames from which it draws them.
    first: Bool[Array, "time batch"]
    valid: Bool[Array, "time batch"]
    action: Num[Array, "time batch action"]
    sentence: Int[Array, "turns batch tokens"]
    rewordings: Rewordings | None = None
    world: KeyGate | None = None

    def observe(self) -> PyTree:
        if self.world is None:
            return self.observation
        return jax.vmap(jax.vmap(lambda frame: frame.observe(self.world)))(self.observation)


class Turns(NamedTuple):
    frame: Int[np.ndarray, " turns"]
    steps: Int[np.ndarray, " turns"]  # Under eight at an episode's end.
    first: Bool[np.ndarray, " turns"]
    sentence: Int[np.ndarray, " turns"]


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    world: KeyGate
    frames: AnyFrames
    sentences: Int[np.ndarray, "sentences tokens"]
    turns: Turns
    rewordings: Rewordings | None = None

    def __len__(self) -> int:
        return len(self.turns.frame)

    def read(self, updates: range, slots: int, steps: int, motor: bool) -> Batch:
        """A batch for each of `updates`, stacked: of motor steps, or of turns whose action is the sentence."""
        per_turn = STEPS_PER_SENTENCE if motor else 1
        count = steps // per_turn
        read_so_far = (np.array(updates)[:, None] * count + np.arange(count))[..., None]
        turns = trees.index(self.turns, (read_so_far + np.arange(slots) * len(self) // slots) % len(self))
        each_step = Turns(*(np.repeat(column, per_turn, axis=1) for column in turns))
        offset = (np.arange(steps) % per_turn)[:, None]
        rows = each_step.frame + np.minimum(offset, each_step.steps)
        frames = jax.tree.map(lambda column: np.asarray(column).take(rows, axis=0), self.frames)
        sentence = self.sentences[turns.sentence]
        meant = frames.meant_action
        action = meant.astype(np.int32 if meant.dtype.kind in "iub" else np.float32) if motor else sentence
        rewordings = None
        if self.rewordings is not None and motor:
            at_once = _REWORDINGS_PER_TURN * slots
            pairs = (at_once * read_so_far + np.arange(at_once)) % len(self.rewordings.plain)
            rewordings = trees.index(self.rewordings, pairs)
        first, valid = each_step.first & (offset == 0), offset < each_step.steps
        world = self.world.replace(tasks=None)  # Drawing needs none, and every array of a batch has its axes.
        return Batch(frames, first, valid, action, sentence, rewordings, world)  # type: ignore[arg-type]


def setter_sentences(demos: Demonstrations) -> list[str]:
    return [said.text for episode in demos.episodes for said in episode.utterances if said.role == "setter"]


def speaks(demos: Demonstrations) -> bool:
    return any(text.strip() for text in setter_sentences(demos))


def check(demos: Demonstrations, needs_sentences: bool = True) -> None:
    if sum(episode.steps > 0 for episode in demos.episodes) < 2:
        raise InputError("Training needs at least 2 demonstrations, since one is held out; collect more.")
    if needs_sentences and not speaks(demos):
        raise InputError("The Setter says nothing in these demonstrations; use a set that has sentences.")


def split(
    demos: Demonstrations,
    tokenizer: Tokenizer,
    world: KeyGate,
    rewordings: Sequence[tuple[str, str]] = (),
    rehearsal: Rehearsal | None = None,
    chain_share: float = 0.0,
) -> tuple[Corpus, Corpus]:
    """A corpus to train on, and one of whole held-out episodes. They share their frames.

    `KeyChain` episodes that are less than `chain_share` of the steps are repeated up to it, and none is held out.
    """
    check(demos, needs_sentences=False)
    rng, own = np.random.default_rng(0), len(demos.episodes)
    demos = Demonstrations.join([demos, rehearsal.demos]) if rehearsal else demos
    numbers = {text: number for number, text in enumerate(dict.fromkeys(["", *setter_sentences(demos)]))}
    if too_long := tokenizer.count_too_long(list(numbers)):
        progress.note(f"Warning: {too_long} sentences are longer than {MAX_TOKENS} tokens; training uses their start.")
    steps = np.array([episode.steps for episode in demos.episodes])
    starts = demos.starts.tolist()
    sentences = tokenizer.encode(list(numbers))

    def corpus(chosen: np.ndarray, pairs: Rewordings | None) -> Corpus:
        rows = [row for number in chosen for row in _turns(demos.episodes[number], starts[number], numbers)]
        frame, steps, first, sentence = np.array(rows).T
        return Corpus(world, demos.frames, sentences, Turns(frame, steps, first > 0, sentence), pairs)

    def mixed(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
        """Repeats whichever falls short, so that `second` has `share` of the steps."""
        ratio = share / (1 - share) * steps[first].sum() / steps[second].sum()
        sizes = round(len(first) * max(1, 1 / ratio)), round(len(second) * max(1, ratio))
        return rng.permutation(np.concatenate([np.resize(first, sizes[0]), np.resize(second, sizes[1])]))

    chains = np.array([episode.task == CHAIN for episode in demos.episodes])
    scarce = chains & (0 < steps[chains].sum() < chain_share * steps.sum())
    scarce &= np.count_nonzero((steps * ~scarce)[:own]) > 1
    playable = rng.permutation(np.flatnonzero((steps * ~scarce)[:own]))
    held_out, trained = np.split(playable, [max(1, round(_HELD_OUT_SHARE * len(playable)))])
    if rehearsal:
        trained = mixed(trained, own + np.flatnonzero(~scarce[own:]), rehearsal.share)
    if scarce.any():
        trained = mixed(trained, np.flatnonzero(scarce), chain_share)
    return corpus(trained, _encode(rewordings, tokenizer)), corpus(held_out, None)


def _encode(rewordings: Sequence[tuple[str, str]], tokenizer: Tokenizer) -> Rewordings | None:
    if not rewordings:
        return None
    plain, reworded = (tokenizer.encode(sentences) for sentences in zip(*rewordings, strict=True))
    whole = reworded[:, -1] == END  # One that was cut may have lost its point.
    longest = 1 + np.sum(plain != END, axis=1).max()
    return Rewordings(plain[whole, :longest], reworded[whole]) if whole.any() else None  # type: ignore[arg-type]


def _turns(episode: Episode, start: int, numbers: dict[str, int]) -> list[tuple[int, int, bool, int]]:
    """A sentence is heard at the first turn that starts at or after it, and stands until the next."""
    said = sorted((u for u in episode.utterances if u.role == "setter"), key=lambda u: u.step)
    heard_at = {-(-u.step // STEPS_PER_SENTENCE) * STEPS_PER_SENTENCE: numbers[u.text] for u in said}
    rows, sentence = [], numbers[""]
    for step in range(0, episode.steps, STEPS_PER_SENTENCE):
        sentence = heard_at.get(step, sentence)
        rows.append((start + step, min(STEPS_PER_SENTENCE, episode.steps - step), step == 0, sentence))
    return rows
