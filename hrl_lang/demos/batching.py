"""Turns demonstrations into batches for cloning, on the device.

Episodes are cut into turns of eight steps and laid end to end. Each slot of a batch reads on from where it
stopped, so a network's memory can be carried from batch to batch, and no step is spent on padding an episode.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PyTree

from hrl_lang import progress, trees
from hrl_lang.demos.frames import AnyFrames
from hrl_lang.demos.store import Demonstrations, Episode
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.errors import InputError
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.language.tokenizer import END, MAX_TOKENS, Tokenizer

_HELD_OUT_SHARE = 0.05
_REWORDINGS_PER_TURN = 2


class Rewordings(struct.PyTreeNode):
    """Pairs of sentences that mean the same."""

    plain: Int[Array, "pairs longest"]
    reworded: Int[Array, "pairs tokens"]


class Rehearsal(NamedTuple):
    """Episodes that make up `share` of training, so that a small set does not crowd out what it lacks."""

    demos: Demonstrations
    share: float


class Batch(struct.PyTreeNode):
    """Time-major. There is one sentence for each turn, and a turn is one step or eight."""

    observation: PyTree
    first: Bool[Array, "time batch"]
    valid: Bool[Array, "time batch"]
    action: Num[Array, "time batch action"]
    sentence: Int[Array, "turns batch tokens"]
    rewordings: Rewordings | None = None


class Turns(struct.PyTreeNode):
    frame: Int[Array, " turns"]
    steps: Int[Array, " turns"]  # Under eight at an episode's end.
    first: Bool[Array, " turns"]
    sentence: Int[Array, " turns"]


class Corpus(struct.PyTreeNode):
    world: KeyGate  # Draws the observations that are stored as poses.
    frames: AnyFrames
    sentences: Int[Array, "sentences tokens"]
    turns: Turns
    rewordings: Rewordings | None = None

    def __len__(self) -> int:
        return len(self.turns.frame)

    def spread(self, slots: int) -> Int[Array, " slots"]:
        """Cursors at even distances."""
        return jnp.asarray(np.arange(slots) * len(self) // slots, jnp.int32)

    def read(self, cursor: Int[Array, " batch"], steps: int, motor: bool) -> tuple[Int[Array, " batch"], Batch]:
        """The next `steps` at each cursor: motor steps, or else whole turns with the sentence as their action."""
        per_turn = STEPS_PER_SENTENCE if motor else 1
        count = steps // per_turn
        turns = trees.index(self.turns, (jnp.arange(count)[:, None] + cursor[None]) % len(self))
        each_step = jax.tree.map(lambda column: jnp.repeat(column, per_turn, axis=0), turns)
        offset = (np.arange(steps) % per_turn)[:, None]
        frames = trees.index(self.frames, each_step.frame + jnp.minimum(offset, each_step.steps))
        observation = jax.vmap(jax.vmap(lambda frame: frame.observe(self.world)))(frames)
        sentence = self.sentences[turns.sentence]
        action = (
            frames.meant_action.astype(jnp.promote_types(frames.meant_action.dtype, jnp.int32)) if motor else sentence
        )
        batch = Batch(observation, each_step.first & (offset == 0), offset < each_step.steps, action, sentence)
        if self.rewordings is not None:
            # The first cursor counts the turns read, so a small corpus still gets through all the pairs.
            at_once = _REWORDINGS_PER_TURN * len(cursor)
            pairs = (at_once * cursor[0] + jnp.arange(at_once * count)) % len(self.rewordings.plain)
            batch = batch.replace(rewordings=trees.index(self.rewordings, pairs))
        return cursor + count, batch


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
) -> tuple[Corpus, Corpus]:
    """A corpus to train on, and one of whole held-out episodes. They share their frames."""
    check(demos, needs_sentences=False)
    rng, own = np.random.default_rng(0), len(demos.episodes)
    demos = Demonstrations.join([demos, rehearsal.demos]) if rehearsal else demos
    numbers = {text: number for number, text in enumerate(dict.fromkeys(["", *setter_sentences(demos)]))}
    if too_long := tokenizer.count_too_long(list(numbers)):
        progress.note(f"Warning: {too_long} sentences are longer than {MAX_TOKENS} tokens; training uses their start.")
    steps = np.array([episode.steps for episode in demos.episodes])
    starts = np.cumsum([0, *steps + 1]).tolist()
    frames, sentences = jax.device_put((demos.frames, tokenizer.encode(list(numbers))))

    def corpus(chosen: np.ndarray, pairs: Rewordings | None) -> Corpus:
        rows = [row for number in chosen for row in _turns(demos.episodes[number], starts[number], numbers)]
        frame, steps, first, sentence = np.array(rows, np.int32).T
        return Corpus(world, frames, sentences, jax.device_put(Turns(frame, steps, first > 0, sentence)), pairs)

    playable = rng.permutation(np.flatnonzero(steps[:own]))
    held_out, trained = np.split(playable, [max(1, round(_HELD_OUT_SHARE * len(playable)))])
    if rehearsal:
        rehearsed = np.arange(own, len(steps))
        ratio = rehearsal.share / (1 - rehearsal.share) * steps[trained].sum() / steps[rehearsed].sum()
        # Whichever falls short of its share is repeated.
        sizes = round(len(trained) * max(1, 1 / ratio)), round(len(rehearsed) * max(1, ratio))
        trained = rng.permutation(np.concatenate([np.resize(trained, sizes[0]), np.resize(rehearsed, sizes[1])]))
    return corpus(trained, _encode(rewordings, tokenizer)), corpus(held_out, None)


def _encode(rewordings: Sequence[tuple[str, str]], tokenizer: Tokenizer) -> Rewordings | None:
    if not rewordings:
        return None
    plain, reworded = (tokenizer.encode(sentences) for sentences in zip(*rewordings, strict=True))
    whole = reworded[:, -1] == END  # One that was cut may have lost its point.
    longest = 1 + np.sum(plain != END, axis=1).max()
    return Rewordings(jnp.asarray(plain[whole, :longest]), jnp.asarray(reworded[whole])) if whole.any() else None


def _turns(episode: Episode, start: int, numbers: dict[str, int]) -> list[tuple[int, int, bool, int]]:
    """A sentence is heard at the first turn that starts at or after it, and stands until the next."""
    said = sorted((u for u in episode.utterances if u.role == "setter"), key=lambda u: u.step)
    heard_at = {-(-u.step // STEPS_PER_SENTENCE) * STEPS_PER_SENTENCE: numbers[u.text] for u in said}
    rows, sentence = [], numbers[""]
    for step in range(0, episode.steps, STEPS_PER_SENTENCE):
        sentence = heard_at.get(step, sentence)
        rows.append((start + step, min(STEPS_PER_SENTENCE, episode.steps - step), step == 0, sentence))
    return rows
