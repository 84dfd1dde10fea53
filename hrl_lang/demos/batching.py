"""Turns demonstrations into batches for cloning, on the device.

Episodes are cut into turns of eight steps and laid end to end. Each slot of a batch reads on from where it
stopped, so a network's memory can be carried from batch to batch, and no step is spent on padding an episode.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, PyTree

from hrl_lang import progress, trees
from hrl_lang.demos.store import Demonstrations, Episode, Frames
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.errors import InputError
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.language.tokenizer import MAX_TOKENS, Tokenizer

_HELD_OUT_SHARE = 0.05


class Batch(struct.PyTreeNode):
    """Time-major. There is one sentence for each turn, and a turn is one step or eight."""

    observation: PyTree
    first: Bool[Array, "time batch"]
    valid: Bool[Array, "time batch"]
    action: Int[Array, "time batch action"]
    sentence: Int[Array, "turns batch tokens"]


class Turns(struct.PyTreeNode):
    frame: Int[Array, " turns"]
    steps: Int[Array, " turns"]  # Under eight at an episode's end.
    first: Bool[Array, " turns"]
    sentence: Int[Array, " turns"]


class Corpus(struct.PyTreeNode):
    world: KeyGate
    frames: Frames
    sentences: Int[Array, "sentences tokens"]
    turns: Turns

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
        observation = jax.vmap(jax.vmap(lambda frame: self.world.observe_scene(frame.scene())))(frames)
        sentence = self.sentences[turns.sentence]
        action = frames.meant_action.astype(jnp.int32) if motor else sentence
        batch = Batch(observation, each_step.first & (offset == 0), offset < each_step.steps, action, sentence)
        return (cursor + count) % len(self), batch


def setter_sentences(demos: Demonstrations) -> list[str]:
    return [said.text for episode in demos.episodes for said in episode.utterances if said.role == "setter"]


def check(demos: Demonstrations) -> None:
    if sum(episode.steps > 0 for episode in demos.episodes) < 2:
        raise InputError("Training needs at least 2 demonstrations, since one is held out; collect more.")
    if not any(text.strip() for text in setter_sentences(demos)):
        raise InputError("The Setter says nothing in these demonstrations; use a set that has sentences.")


def split(demos: Demonstrations, tokenizer: Tokenizer, world: KeyGate) -> tuple[Corpus, Corpus]:
    """A corpus to train on, and one of whole held-out episodes. They share their frames."""
    check(demos)
    numbers = {text: number for number, text in enumerate(dict.fromkeys(["", *setter_sentences(demos)]))}
    if too_long := tokenizer.count_too_long(list(numbers)):
        progress.note(f"Warning: {too_long} sentences are longer than {MAX_TOKENS} tokens; training uses their start.")
    starts = np.cumsum([0, *(episode.steps + 1 for episode in demos.episodes)]).tolist()
    playable = [number for number, episode in enumerate(demos.episodes) if episode.steps > 0]
    order = np.random.default_rng(0).permutation(playable)
    frames, sentences = jax.device_put((demos.frames, tokenizer.encode(list(numbers))))

    def corpus(chosen: np.ndarray) -> Corpus:
        rows = [row for number in chosen for row in _turns(demos.episodes[number], starts[number], numbers)]
        frame, steps, first, sentence = np.array(rows, np.int32).T
        return Corpus(world, frames, sentences, jax.device_put(Turns(frame, steps, first > 0, sentence)))

    held_out = max(1, round(_HELD_OUT_SHARE * len(order)))
    return corpus(order[held_out:]), corpus(order[:held_out])


def _turns(episode: Episode, start: int, numbers: dict[str, int]) -> list[tuple[int, int, bool, int]]:
    """A sentence is heard at the first turn that starts at or after it, and stands until the next."""
    said = sorted((u for u in episode.utterances if u.role == "setter"), key=lambda u: u.step)
    heard_at = {-(-u.step // STEPS_PER_SENTENCE) * STEPS_PER_SENTENCE: numbers[u.text] for u in said}
    rows, sentence = [], numbers[""]
    for step in range(0, episode.steps, STEPS_PER_SENTENCE):
        sentence = heard_at.get(step, sentence)
        rows.append((start + step, min(STEPS_PER_SENTENCE, episode.steps - step), step == 0, sentence))
    return rows
