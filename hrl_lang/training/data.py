"""What an agent with sentences learns from: demonstrations, rewordings, and the tokenizer that encodes both."""

import collections
import dataclasses
import functools
import json
import random
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hrl_lang import files, trees
from hrl_lang.agents.agent import Agent
from hrl_lang.config import Config, HierarchyConfig, SentencesConfig
from hrl_lang.demos import batching
from hrl_lang.demos.batching import Corpus
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.demos.holdout import Numbers
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.goals import play
from hrl_lang.goals.goals import Goals
from hrl_lang.language import noise
from hrl_lang.language.menu import Menu
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import MAX_TOKENS, UNUSED, Tokenizer
from hrl_lang.training import folder, hosts

_TOKENIZER_SAMPLE = 50000
_KEPT_SENTENCES = 24
_LONGEST_SENTENCE = 1024  # Tokens. Any 200 characters fit, which is what the browser takes.


class TrainingSet(NamedTuple):
    demos: Demonstrations | None = None
    said: Sequence[str] = ()  # The sentences that the top level learns.
    selections: Sequence[Numbers] = ()  # The episodes of each of the `Corpora`.
    rewordings: Sequence[tuple[str, str]] = ()


class Corpora(NamedTuple):
    trained: Corpus | None = None
    held_out: Corpus | None = None
    of_low_level: Corpus | None = None  # The low level's corpus, if it has more episodes than `trained`.


def describe(demos: Demonstrations) -> dict[str, Any]:
    """Identifies a set by its content, so that it may be moved before the run is resumed."""
    checksum = zlib.crc32(json.dumps(demos.setter_sentences).encode())
    for column in demos.frames.in_stored_order():
        checksum = zlib.crc32(np.ascontiguousarray(column).data, checksum)
    players = sorted({player.kind for episode in demos.episodes for player in (episode.setter, episode.solver)})
    return {"episodes": len(demos.episodes), "players": players, "checksum": checksum}


def rewordings_wanted(config: Config) -> int:
    return config.low.rewordings if isinstance(config, HierarchyConfig) and config.trains_low_level else 0


def garbled(said: Sequence[str], count: int, rng: random.Random) -> list[tuple[str, str]]:
    """Pairs of a sentence and the same with typing errors."""
    return [(sentence, noise.garble(sentence, rng)) for sentence in (rng.choices(said, k=count) if said else ())]


def prepare(
    run: Path,
    config: SentencesConfig,
    world: World,
    episodes: TrainingSet,
    given: Demonstrations | None,
    source: Agent | None,
) -> tuple[Agent, Corpora]:
    """Returns an agent without weights, and its corpora. `source` is fine-tuned, or its low level is reused."""
    hosts.write_once(run / folder.TOKENIZER, lambda: _write_tokenizer(run, config, episodes, source, given))
    agent = folder.blank_agent(run, world)
    sentences = agent.tokenizer.encode(list({"", *episodes.said}))
    inherited = source.speech_vocabulary if source and config.roles[-1] in source.params else 0
    vocabulary = folder.begun_speech_vocabulary(run, config) or max(1 + UNUSED, 1 + int(sentences.max()), inherited)
    agent = dataclasses.replace(agent, speech_vocabulary=vocabulary)
    if folder.has_repertoire(config):
        known = [source.repertoire.sentences] if source and source.repertoire else []
        repertoire = Repertoire.of(sentences, *known)
        hosts.write_once(run / folder.REPERTOIRE, lambda: folder.write_repertoire(run, repertoire))
        agent = dataclasses.replace(agent, repertoire=folder.read_repertoire(run))
    corpora = _corpora(agent, episodes)
    return agent, corpora if sentences.max() < vocabulary else _within(corpora, vocabulary)


def _corpora(agent: Agent, episodes: TrainingSet) -> Corpora:
    if (demos := episodes.demos) is None:
        return Corpora()
    assert isinstance(agent.tokenizer, Tokenizer)
    reached, selections = functools.partial(_reached, demos, agent), episodes.selections
    won = np.array([episode.success for episode in demos.episodes])
    if agent.config.values["demos.successes_only"] and won[selections[0]].any():
        of_low_level = selections[2:] or selections[: agent.config.trains_low_level]
        selections = [*(own[won[own]] if won[own].any() else own for own in selections[:2]), *of_low_level]
    trained, held_out, *more = batching.corpora(demos, selections, agent.tokenizer, agent.config.turn, reached)
    pairs = batching.encode_rewordings(episodes.rewordings, agent.tokenizer)
    trained, *more = (dataclasses.replace(corpus, rewordings=pairs) for corpus in (trained, *more))
    return Corpora(trained, held_out if len(selections[1]) else None, *more)


def _reached(demos: Demonstrations, agent: Agent, sentences: np.ndarray) -> set[tuple[int, int]]:
    """Returns the pairs (frame, sentence) where the step from that frame reaches the sentence's goal."""
    goals = Goals.declared_by(env := agent.world.make())
    rewards = play.mapped(
        lambda step: goals.reward(*(frame.observe(env) for frame in step)),
        lambda rows: (trees.index(demos.frames, rows), trees.index(demos.frames, rows + 1)),
        demos.starts[-1] - 1,
    )
    names = np.all(agent.tokenizer.encode(goals.names)[:, None] == sentences[None], axis=-1)
    return {(frame, sentence) for frame, sentence in np.argwhere((rewards > 0) @ names).tolist()}


def _within(corpora: Corpora, vocabulary: int) -> Corpora:
    """Replaces tokens beyond `vocabulary` with `UNUSED`. A decoder begun on other scripted episodes may lack them."""
    trained, held_out = (
        corpus
        and dataclasses.replace(corpus, sentences=np.where(corpus.sentences < vocabulary, corpus.sentences, UNUSED))
        for corpus in corpora[:2]
    )
    return corpora._replace(trained=trained, held_out=held_out)


def _write_tokenizer(
    run: Path, config: SentencesConfig, episodes: TrainingSet, source: Agent | None, given: Demonstrations | None
) -> None:
    """Writes the tokenizer, and adds the sentence length limit and the commonest `given` sentences to the header."""
    tokenizer = source.tokenizer if source else None
    assert not isinstance(tokenizer, Menu)
    if tokenizer is None or not config.low_source:
        # The Setter's tokens come first, since the decoder's softmax stops at the last of them.
        tokenizer = Tokenizer.fit(episodes.said, config.vocabulary, tokenizer)
    if source is None:
        sample = [reworded for _, reworded in episodes.rewordings[:_TOKENIZER_SAMPLE]]
        tokenizer = Tokenizer.fit(sample, config.vocabulary, tokenizer)

    counts = collections.Counter(text.strip() for text in (given.setter_sentences if given else ()) if text.strip())
    longest = max([source.tokenizer.max_tokens if source else MAX_TOKENS, *tokenizer.lengths(list(counts))])
    if longest > _LONGEST_SENTENCE:
        raise InputError(f"A demonstration has a sentence of {longest} tokens; shorten it to {_LONGEST_SENTENCE}.")
    if source and longest > source.tokenizer.max_tokens and config.values.get("low.network.encoder") == "transformer":
        limit = source.tokenizer.max_tokens
        raise InputError(f"A demonstration has a sentence of {longest} tokens; a trained transformer reads {limit}.")
    common = [text for text, _ in counts.most_common(_KEPT_SENTENCES)] or list(source.sentences if source else ())
    header = folder.read_header(run)
    dataclasses.replace(header, fields=header.fields | {"sentence_tokens": longest, "sentences": common}).write(run)
    files.write_bytes(run / folder.TOKENIZER, tokenizer.model)
