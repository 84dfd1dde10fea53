"""What a run learns from: demonstrations, rewordings of their sentences, and the tokenizer that spells both."""

import itertools
import json
import random
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hrl_lang import files
from hrl_lang.agents import agent as agents
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import batching, foreign, scripted, store
from hrl_lang.demos.batching import Corpus
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.envs.keygate import layout
from hrl_lang.envs.keygate.levels import CHAIN
from hrl_lang.errors import InputError
from hrl_lang.language import noise, phrasebook
from hrl_lang.language.tokenizer import UNUSED, Tokenizer
from hrl_lang.training import hosts, subgoals
from hrl_lang.training.config import Config, impose
from hrl_lang.training.presets import BASE

_OWN_SHARE = 0.1  # Of the rewordings: the demonstrations' own sentences, garbled.
_TOKENIZER_SAMPLE = 50000


def load_demos(
    given: Path | Demonstrations, config: Config, overrides: Mapping[str, Any], env: Environment | None
) -> Demonstrations:
    for key in ("demos.episodes", "demos.on_task_share", "demos.chains"):
        if key in overrides and not config["demos"]["rehearsal"]:
            raise InputError(f"{key} only shapes new scripted demonstrations; drop it, or drop --demos.")
    demos = given if isinstance(given, Demonstrations) else store.load(given)
    foreign.check_fit(demos, env)
    batching.check(demos, needs_sentences=env is None)
    return demos


def fit_to_foreign(config: Config, demos: Demonstrations | None, overrides: Mapping[str, Any]) -> None:
    """Settles what the user's own environment, and its demonstrations or their lack, leave no choice about."""
    settings: Config = {f"{role}.network.encoder": "generic" for role in ("low", "high", "flat")}
    settings |= {"low.source": "", "demos.rehearsal": 0.0, "redistribution.by_hand": False}
    impose(config, settings | {"env.tasks": BASE["env"]["tasks"]}, overrides, "Your own environment")
    if demos is None:
        impose(config, {"agent": "flat", "flat.w_bc": 0.0}, overrides, "Training without --demos")
        if not config["flat"]["w_rl"]:
            raise InputError("Without --demos there is only RL to learn from; raise flat.w_rl.")
    elif not batching.speaks(demos):
        impose(config, {"agent": "flat", "flat.w_language": 0.0}, overrides, "A set without sentences")


def describe(demos: Demonstrations) -> dict[str, Any]:
    """Identifies a set by its content, so that it may move between two sittings."""
    checksum = zlib.crc32(json.dumps(batching.setter_sentences(demos)).encode())
    for column in jax.tree.leaves(demos.frames):
        checksum = zlib.crc32(np.ascontiguousarray(column).data, checksum)
    players = sorted({player.kind for episode in demos.episodes for player in (episode.setter, episode.solver)})
    return {"episodes": len(demos.episodes), "players": players, "checksum": checksum}


def prepare(
    run: Path,
    config: Config,
    given: Demonstrations | None,
    source: Agent | None,
    env: Environment | None,
    seed: int,
    fine_tunes: bool,
) -> tuple[Agent, tuple[Corpus, Corpus] | None]:
    """An agent without weights yet, and the corpora to train on and to hold out. The same call gives the same."""
    demos, rehearsal = given or (_play(config, seed) if env is None else None), None
    if given and config["demos"]["rehearsal"]:
        rehearsal = batching.Rehearsal(_play(config, seed), config["demos"]["rehearsal"])
    said = [text for part in (demos, rehearsal and rehearsal.demos) if part for text in batching.setter_sentences(part)]
    hierarchical = config["agent"] == "hierarchical"
    frozen = hierarchical and bool(config["low"]["source"])
    count = config["low"]["rewordings"] if hierarchical and not frozen else 0
    rewordings = _reword(said, count, _OWN_SHARE if env is None else 1, seed)

    def write_tokenizer() -> None:
        tokenizer = source.tokenizer if source else None
        if tokenizer is None or not frozen:
            # The Setter's tokens come first, since the decoder's softmax stops at the last of them.
            tokenizer = Tokenizer.fit(said, config["vocabulary"], tokenizer)
        if source is None:
            sample = [reworded for _, reworded in rewordings[:_TOKENIZER_SAMPLE]]
            tokenizer = Tokenizer.fit(sample, config["vocabulary"], tokenizer)
        files.write_bytes(run / agents.TOKENIZER, tokenizer.model)

    hosts.write_once(run / agents.TOKENIZER, write_tokenizer)
    tokenizer = agents.read_tokenizer(run)
    world, chain_share = agents.make_world(config), config["demos"]["chain_share"] * (CHAIN in agents.tasks_of(config))
    corpora = demos and batching.split(demos, tokenizer, world, rewordings, rehearsal, chain_share)
    needed = 1 + max(UNUSED, int(corpora[0].sentences.max()) if corpora else 0)
    inherited = source.speech_vocabulary if source and fine_tunes else 0
    agent = Agent(config, tokenizer, {}, max(needed, inherited), env)
    if config["redistribution"]["demos"]:
        hosts.write_once(run / subgoals.NAMES, lambda: subgoals.find(run, agent, demos, seed))
    return agent, corpora or None


def _play(config: Config, seed: int) -> Demonstrations:
    settings = config["demos"]
    parts = scripted.collect(settings["episodes"], seed, settings["on_task_share"])
    if CHAIN in agents.tasks_of(config) and settings["chains"]:
        parts = itertools.chain(parts, [scripted.solved_chains(settings["chains"], seed, config["env"]["stages"])])
    return Demonstrations.join(parts)


def _reword(said: list[str], count: int, own_share: float, seed: int) -> list[tuple[str, str]]:
    rng = random.Random(seed)
    own = [(sentence, noise.garble(sentence, rng)) for sentence in rng.choices(said, k=round(own_share * count))]
    pairs = own + list(phrasebook.pairs(count - len(own), layout.COLOURS, rng))
    rng.shuffle(pairs)
    return pairs
