"""Turns demonstrations into batches for cloning.

Episodes are cut into turns and concatenated. Each slot of a batch continues where it stopped, so a network's
memory can be carried from batch to batch, and no step is spent on padding an episode to a common length.
A set stays on the host or on disk. Only the next few batches go to the devices, where their observations are rendered.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PyTree

from hrl_lang import trees
from hrl_lang.config import TurnConfig
from hrl_lang.demos.demonstrations import Demonstrations, Episode
from hrl_lang.demos.frames import Frames
from hrl_lang.envs.protocol import Environment
from hrl_lang.language.tokenizer import END, Tokenizer

_REWORDINGS_PER_SENTENCE = 2


class Rewordings(struct.PyTreeNode):
    """Pairs of sentences that mean the same."""

    plain: Int[Array, "*pairs longest"]
    reworded: Int[Array, "*pairs tokens"]


class Batch(struct.PyTreeNode):
    """A time-major batch. Each sentence applies to `time // sentences` steps."""

    observation: PyTree  # Or `Frames`, from which `observed` renders the observations.
    first: Bool[Array, "time batch"]
    valid: Bool[Array, "time batch"]
    action: Num[Array, "time batch action"]
    sentence: Int[Array, "sentences batch tokens"]
    rewordings: Rewordings | None = None

    def observed(self, env: Environment) -> "Batch":
        if not isinstance(self.observation, Frames):
            return self
        return self.replace(observation=jax.vmap(jax.vmap(lambda frame: frame.observe(env)))(self.observation))


class Turns(NamedTuple):
    frame: Int[np.ndarray, " turns"]
    steps: Int[np.ndarray, " turns"]
    first: Bool[np.ndarray, " turns"]
    sentence: Int[np.ndarray, " turns"]

    def cut(self, longest: int) -> "Turns":
        """Returns the same steps, in pieces of at most `longest`."""
        pieces = -(-self.steps // longest)
        offset = longest * (np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces))
        frame, steps, first, sentence = (np.repeat(column, pieces) for column in self)
        return Turns(frame + offset, np.minimum(steps - offset, longest), first & (offset == 0), sentence)


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    frames: Frames
    sentences: Int[np.ndarray, "sentences tokens"]
    turns: Turns
    turn: TurnConfig
    rewordings: Rewordings | None = None

    def read(self, updates: range, slots: int, steps: int, motor: bool, standing_orders: bool = False) -> Batch:
        """Returns a stacked batch for each of `updates`: of motor steps, or of turns whose action is the sentence.

        With `standing_orders`, each new sentence sets `first` among motor steps. A turn's input is then the previous
        sentence, and its action is silence unless the sentence changes.
        """
        # A sentence is encoded once per `span` steps, the longest span that never crosses a turn or batch boundary.
        span = math.gcd(self.turn.steps, steps) if motor and not self.turn.until_reached else 1
        table, count = self._pieces(span) if motor else self.turns, steps // span
        read_so_far = (np.array(updates)[:, None] * count + np.arange(count))[..., None]
        length = len(table.frame)
        places = (read_so_far + np.arange(slots) * length // slots) % length
        turns = trees.index(table, places)
        standing = np.where(turns.first, 0, table.sentence[places - 1])
        if standing_orders and motor:
            turns = turns._replace(first=turns.first | (turns.sentence != standing))
        each_step = Turns(*(np.repeat(column, span, axis=1) for column in turns))
        offset = (np.arange(steps) % span)[:, None]
        rows = each_step.frame + np.minimum(offset, each_step.steps)
        frames = jax.tree.map(lambda column: np.asarray(column).take(rows, axis=0), self.frames)
        sentence, target = self.sentences[turns.sentence], frames.target_action()
        action = target.astype(np.int32 if target.dtype.kind in "iub" else np.float32) if motor else sentence
        if standing_orders and not motor:
            action, sentence = np.where((turns.sentence == standing)[..., None], END, action), self.sentences[standing]
        rewordings = None
        if self.rewordings is not None and motor:
            at_once = _REWORDINGS_PER_SENTENCE * slots
            pairs = (at_once * read_so_far + np.arange(at_once)) % len(self.rewordings.plain)
            rewordings = trees.index(self.rewordings, pairs)
        first, valid = each_step.first & (offset == 0), offset < each_step.steps
        return Batch(frames, first, valid, action, sentence, rewordings)  # type: ignore[arg-type]

    @functools.cached_property
    def _pieces(self) -> Callable[[int], Turns]:
        return functools.cache(self.turns.cut)


def corpora(
    demos: Demonstrations,
    selections: Iterable[Iterable[int]],
    tokenizer: Tokenizer,
    turn: TurnConfig,
    reached: Callable[[Int[np.ndarray, "sentences tokens"]], set[tuple[int, int]]] | None = None,
) -> list[Corpus]:
    """Returns a corpus for each selection of episodes, in the selection's order. The corpora share their frames.

    With `turn.until_reached`, `reached(sentences)` pairs each sentence with the frames whose step reaches its goal.
    """
    texts = list(dict.fromkeys(["", *demos.setter_sentences]))
    numbers, sentences, starts = {text: at for at, text in enumerate(texts)}, tokenizer.encode(texts), demos.starts
    ends = reached(sentences) if reached and turn.until_reached else None

    def turns_of(number: int) -> list[tuple[int, int, bool, int]]:
        return _turns(demos.episodes[number], int(starts[number]), numbers, turn.steps, ends)

    tables = (
        np.array([row for number in chosen for row in turns_of(number)]).reshape(-1, 4).T for chosen in selections
    )
    return [
        Corpus(demos.frames, sentences, Turns(frame, steps, first > 0, sentence), turn)
        for frame, steps, first, sentence in tables
    ]


def encode_rewordings(pairs: Sequence[tuple[str, str]], tokenizer: Tokenizer) -> Rewordings | None:
    if not pairs:
        return None
    plain, reworded = (tokenizer.encode(sentences) for sentences in zip(*pairs, strict=True))
    whole = reworded[:, -1] == END  # A truncated sentence may have lost its meaning.
    longest = 1 + np.sum(plain != END, axis=1).max()
    return Rewordings(plain[whole, :longest], reworded[whole]) if whole.any() else None  # type: ignore[arg-type]


def _turns(
    episode: Episode, start: int, numbers: dict[str, int], longest: int, reached: set[tuple[int, int]] | None
) -> list[tuple[int, int, bool, int]]:
    """Returns the rows of `Turns` for one episode. A sentence applies until the next one takes effect.

    With fixed-length turns, a sentence takes effect at the first turn that starts at or after it. Otherwise it starts a
    turn at once, and so does reaching its sub-goal: `reached` has the (frame, sentence) pairs at which that happens.
    """
    grid = longest if reached is None else 1
    heard_at = {-(-step // grid) * grid: numbers[text] for step, text in episode.transcript}
    rows, sentence, step = [], numbers[""], 0
    while step < episode.steps:
        sentence, end = heard_at.get(step, sentence), min(step + longest, episode.steps)
        if reached is not None:
            end = next(
                (at for at in range(step + 1, end) if at in heard_at or (start + at - 1, sentence) in reached), end
            )
        rows.append((start + step, end - step, step == 0, sentence))
        step = end
    return rows
