"""What a run learns from: demonstrations, rewordings of their sentences, and the tokenizer that spells both."""

import collections
import dataclasses
import json
import random
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hrl_lang import files
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.guide import Guide
from hrl_lang.config import Config
from hrl_lang.demos import batching, holdout
from hrl_lang.demos.batching import Corpus
from hrl_lang.demos.scripts import Scripts, scripts_of
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.language import noise
from hrl_lang.language.menu import Menu
from hrl_lang.language.tokenizer import MAX_TOKENS, UNUSED, Tokenizer
from hrl_lang.subgoals import alignment, planning, stored
from hrl_lang.training import folder, hosts

_OWN_SHARE = 0.1  # Of the rewordings, where scripts have others: the demonstrations' own sentences, garbled.
_TOKENIZER_SAMPLE = 50000
_KEPT_SENTENCES = 24
_LONGEST_SENTENCE = 1024  # Tokens. Any 200 characters fit, which is what the browser takes.


class Corpora(NamedTuple):
    trained: Corpus | None = None
    held_out: Corpus | None = None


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
    said = [text for part in parts for text in part.setter_sentences]
    trains_low = "low" in config.roles and not config.low.source
    rewordings = _reword(said, config.low.rewordings if trains_low else 0, scripts, seed)

    hosts.write_once(run / folder.TOKENIZER, lambda: _write_tokenizer(run, config, said, rewordings, source, given))
    tokenizer, corpora = folder.read_tokenizer(run), Corpora()
    if parts:
        demos = parts[0] if len(parts) == 1 else _joined(*parts)
        scarce = (scripts.scarce_task, config.demos.chain_share) if scripts else ()
        own, rehearsal = len(parts[0].episodes), config.demos.rehearsal
        selections = holdout.split(demos, own, rehearsal, *scarce, hold_out=config.demos.hold_out)
        trained, held_out = batching.corpora(demos, selections, tokenizer, world.make(), config.turn)
        trained = dataclasses.replace(trained, rewordings=batching.encode_rewordings(rewordings, tokenizer))
        corpora = Corpora(trained, held_out if len(selections[1]) else None)

    needed = 1 + max(UNUSED, int(corpora.trained.sentences.max()) if corpora.trained else 0)
    inherited = source.speech_vocabulary if source and config.roles[-1] in source.params else 0
    agent = dataclasses.replace(folder.blank_agent(run, world), speech_vocabulary=max(needed, inherited))
    if config.redistribution.demos:
        hosts.write_once(run / alignment.NAMES, lambda: alignment.find(run, agent, parts[0] if parts else None, seed))
    return agent, corpora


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


def _reword(said: list[str], count: int, scripts: Scripts | None, seed: int) -> list[tuple[str, str]]:
    rng = random.Random(seed)
    own = rng.choices(said, k=round(_OWN_SHARE * count) if scripts else count) if said else []
    pairs = [(sentence, noise.garble(sentence, rng)) for sentence in own]
    pairs += scripts.rewordings(count - len(pairs), rng) if scripts else ()
    rng.shuffle(pairs)
    return pairs
