"""What a run learns from: demonstrations, rewordings of their sentences, and the tokenizer that spells both."""

import collections
import dataclasses
import itertools
import json
import random
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hrl_lang import files, trees
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.guide import Guide
from hrl_lang.config import Config
from hrl_lang.demos import batching, holdout
from hrl_lang.demos.batching import Corpus
from hrl_lang.demos.scripts import DRILLS, Scripts, scripts_of
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.language import noise
from hrl_lang.language.menu import Menu
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import MAX_TOKENS, UNUSED, Tokenizer
from hrl_lang.subgoals import alignment, planning, stored
from hrl_lang.training import folder, hosts

_OWN_SHARE = 0.1  # Of the rewordings, where scripts have others: the demonstrations' own sentences, garbled.
_DRILL_SHARE = 0.6  # Of the low level's steps.
_TOKENIZER_SAMPLE = 50000
_KEPT_SENTENCES = 24
_LONGEST_SENTENCE = 1024  # Tokens. Any 200 characters fit, which is what the browser takes.


class Corpora(NamedTuple):
    trained: Corpus | None = None
    held_out: Corpus | None = None
    drilled: Corpus | None = None  # `trained`, mixed with drills.


def describe(demos: Demonstrations) -> dict[str, Any]:
    """Identifies a set by its content, so that it may move between two sittings."""
    checksum = zlib.crc32(json.dumps(demos.setter_sentences).encode())
    for column in demos.frames.in_stored_order():
        checksum = zlib.crc32(np.ascontiguousarray(column).data, checksum)
    players = sorted({player.kind for episode in demos.episodes for player in (episode.setter, episode.solver)})
    return {"episodes": len(demos.episodes), "players": players, "checksum": checksum}


def prepare_with_plan(
    run: Path, world: World, demos: Demonstrations, guide: Guide, source: Agent | None
) -> tuple[Agent, Corpora]:
    """`prepare`, for an agent with a plan. Its corpus is labelled in hindsight, and nothing is held out."""
    menu = Menu(source.sentences) if source else stored.default_menu(guide)
    hosts.write_once(run / stored.COUNTERS, lambda: stored.write(run, guide, menu))
    agent = folder.blank_agent(run, world)
    assert agent.guide
    return agent, Corpora(planning.corpus(demos, world.make(), agent.guide))


def prepare(
    run: Path, config: Config, world: World, given: Demonstrations | None, source: Agent | None, seed: int
) -> tuple[Agent, Corpora]:
    """An agent without weights yet, and its corpora. The same call gives the same.

    `source` is the agent that is fine-tuned, or whose low level is reused.
    """
    scripts = scripts_of(world)
    parts = [given] if given else []
    if scripts and (given is None or config.demos.rehearsal):
        parts.append(scripts.demonstrations(config, seed))
    demos = _joined(*parts) if len(parts) > 1 else parts[0] if parts else None
    games = demos and _without_drills(demos)
    said, drilled = games.setter_sentences if games else [], games is not demos
    rewordings = _reword(said, config.low.rewordings if config.trains_low_level else 0, scripts, drilled, seed)

    hosts.write_once(run / folder.TOKENIZER, lambda: _write_tokenizer(run, config, said, rewordings, source, given))
    agent, corpora = folder.blank_agent(run, world), Corpora()
    if demos and games:
        corpora = _corpora(agent, demos, games, len(given.episodes) if given else None, scripts, rewordings)
    sentences = agent.tokenizer.encode(list({"", *said}))
    inherited = source.speech_vocabulary if source and config.roles[-1] in source.params else 0
    agent = dataclasses.replace(agent, speech_vocabulary=max(1 + UNUSED, 1 + int(sentences.max()), inherited))
    if begun := folder.begun_speech_vocabulary(run, config):
        agent, corpora = dataclasses.replace(agent, speech_vocabulary=begun), _within(corpora, begun)
    if folder.has_repertoire(config):
        known = [source.repertoire.sentences] if source and source.repertoire else []
        hosts.write_once(
            run / folder.REPERTOIRE, lambda: folder.write_repertoire(run, Repertoire.of(sentences, *known))
        )
        agent = dataclasses.replace(agent, repertoire=folder.read_repertoire(run))
    if config.redistribution.demos:
        hosts.write_once(run / alignment.NAMES, lambda: alignment.find(run, agent, given or games, seed))
    return agent, corpora


def _without_drills(demos: Demonstrations) -> Demonstrations:
    """Drills come last."""
    count = len(list(itertools.dropwhile(lambda episode: episode.goal == DRILLS, reversed(demos.episodes))))
    if count == len(demos.episodes):
        return demos
    return Demonstrations(demos.episodes[:count], trees.index(demos.frames, slice(demos.starts[count])))


def _corpora(
    agent: Agent,
    demos: Demonstrations,
    games: Demonstrations,
    own: int | None,
    scripts: Scripts | None,
    rewordings: list[tuple[str, str]],
) -> Corpora:
    config, tokenizer = agent.config, agent.tokenizer
    assert isinstance(tokenizer, Tokenizer)
    scarce = (scripts.scarce_task, config.demos.chain_share) if scripts else ()
    selections = [*holdout.split(games, own, config.demos.rehearsal, *scarce, hold_out=config.demos.hold_out)]
    if drills := np.arange(len(games.episodes), len(demos.episodes)).tolist():
        steps, rng = np.diff(demos.starts), np.random.default_rng(0)
        selections.append(holdout.mixed(steps, selections[0], np.array(drills), _DRILL_SHARE, rng))
    trained, held_out, *drilled = batching.corpora(demos, selections, tokenizer, agent.world.make(), config.turn)
    pairs = batching.encode_rewordings(rewordings, tokenizer)
    trained, *drilled = (dataclasses.replace(corpus, rewordings=pairs) for corpus in (trained, *drilled))
    return Corpora(trained, held_out if len(selections[1]) else None, *drilled)


def _within(corpora: Corpora, vocabulary: int) -> Corpora:
    """For a decoder that was begun on an earlier release's scripts, and may lack a token of today's."""
    trained, held_out = (
        corpus
        and dataclasses.replace(corpus, sentences=np.where(corpus.sentences < vocabulary, corpus.sentences, UNUSED))
        for corpus in corpora[:2]
    )
    return corpora._replace(trained=trained, held_out=held_out)


def _joined(given: Demonstrations, scripted: Demonstrations) -> Demonstrations:
    if type(given.frames) is not type(scripted.frames):
        raise InputError("A set of observations cannot be mixed with scripted episodes; set demos.rehearsal to 0.")
    return Demonstrations.join([given, scripted])


def _write_tokenizer(
    run: Path,
    config: Config,
    said: list[str],
    rewordings: list[tuple[str, str]],
    source: Agent | None,
    given: Demonstrations | None,
) -> None:
    """Also notes in the header how long the run's sentences may be, and the commonest of those that were `given`."""
    tokenizer = source.tokenizer if source else None
    assert not isinstance(tokenizer, Menu)
    if tokenizer is None or not ("low" in config.roles and config.low.source):
        # The Setter's tokens come first, since the decoder's softmax stops at the last of them.
        tokenizer = Tokenizer.fit(said, config.vocabulary, tokenizer)
    if source is None:
        sample = [reworded for _, reworded in rewordings[:_TOKENIZER_SAMPLE]]
        tokenizer = Tokenizer.fit(sample, config.vocabulary, tokenizer)

    counts = collections.Counter(text.strip() for text in (given.setter_sentences if given else ()) if text.strip())
    longest = max([source.tokenizer.max_tokens if source else MAX_TOKENS, *tokenizer.lengths(list(counts))])
    if longest > _LONGEST_SENTENCE:
        raise InputError(f"A demonstration has a sentence of {longest} tokens; shorten it to {_LONGEST_SENTENCE}.")
    if source and longest > source.tokenizer.max_tokens and config.low.network.encoder == "transformer":
        limit = source.tokenizer.max_tokens
        raise InputError(f"A demonstration has a sentence of {longest} tokens; a trained transformer reads {limit}.")
    common = [text for text, _ in counts.most_common(_KEPT_SENTENCES)] or list(source.sentences if source else ())
    header = folder.read_header(run)
    dataclasses.replace(header, fields=header.fields | {"sentence_tokens": longest, "sentences": common}).write(run)
    files.write_bytes(run / folder.TOKENIZER, tokenizer.model)


def _reword(said: list[str], count: int, scripts: Scripts | None, drilled: bool, seed: int) -> list[tuple[str, str]]:
    rng = random.Random(seed)
    own = rng.choices(said, k=round(_OWN_SHARE * count) if scripts else count) if said else []
    pairs = [(sentence, noise.garble(sentence, rng)) for sentence in own]
    pairs += scripts.rewordings(count - len(pairs), rng, drilled) if scripts else ()
    rng.shuffle(pairs)
    return pairs
