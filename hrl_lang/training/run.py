"""A whole run: demonstrations, tokenizer, each network in turn, and the final evaluation.

Every part is written once, atomically, and skipped if it is there, so the same call resumes a run.
"""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hrl_lang import envs, files, progress, seeds
from hrl_lang.agents import ROLES
from hrl_lang.agents import agent as agents
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import batching, scripted, store
from hrl_lang.demos.store import Demonstrations
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.training import config as configs
from hrl_lang.training import evaluation, stage
from hrl_lang.training.config import Config
from hrl_lang.training.evaluation import Evaluation

EVALUATION = "evaluation.json"


def train(
    run: Path, preset: str, overrides: Mapping[str, Any] | None = None, demos_folder: Path | None = None, seed: int = 0
) -> Evaluation:
    """Trains in the folder `run`, or finishes the same run there. Without `demos_folder`, the scripts play."""
    seeds.check(seed)
    config = configs.build(preset, overrides)
    source = _adopt_low_level(config)
    demos = None if demos_folder is None else _load_demos(demos_folder, overrides or {})
    settings = {"seed": seed, "demos": None if demos is None else _describe(demos), "config": config}
    _claim(run, preset, settings)
    if (run / EVALUATION).exists():
        progress.note(f"{run} is already finished.")
        return read_evaluation(run)

    progress.note(f"Training {preset!r} in {run} on {describe_device()}.")
    if demos is None:
        demos = Demonstrations.join(scripted.collect(seed=seed, **config["demos"]))
    if not (run / agents.TOKENIZER).exists():
        tokenizer = (
            source.tokenizer if source else Tokenizer.fit(batching.setter_sentences(demos), config["vocabulary"])
        )
        files.write_bytes(run / agents.TOKENIZER, tokenizer.model)
    agent = Agent(config, agents.read_tokenizer(run), {})
    corpora = batching.split(demos, agent.tokenizer, agents.make_world(config))
    del demos

    for number, role in enumerate(ROLES[config["agent"]]):
        if not agents.params_path(run, role).exists():
            key = jax.random.fold_in(seeds.key(seed, seeds.Stream.TRAINING), number)
            params = (
                source.params[role] if source and role == "low" else stage.train(run, agent, role, corpora, key, seed)
            )
            agents.write_params(run, role, params)
        agent = agent.with_params(role, agents.read_params(run, agent, role))

    episodes = config["evaluation"]["episodes"]
    with progress.bar("evaluation", episodes * len(envs.TASKS), "level") as bar:
        result = evaluation.evaluate(agent, episodes, seed, on_progress=bar.update)
    files.write_bytes(
        run / EVALUATION, (json.dumps(result.as_dict() | {"device": describe_device()}, indent=2) + "\n").encode()
    )
    return result


def read_evaluation(run: Path) -> Evaluation:
    with files.reading(run / EVALUATION):
        stored = json.loads((run / EVALUATION).read_bytes())
        return Evaluation(stored["episodes"], stored["seed"], stored["successes"])


def describe_device() -> str:
    device = jax.devices()[0]
    return "the CPU" if device.platform == "cpu" else f"{device.platform.upper()} {device.id} ({device.device_kind})"


def _adopt_low_level(config: Config) -> Agent | None:
    """Opens the agent whose low level is to be reused, and takes that level's settings into `config`."""
    name = config["low"]["source"]
    if not name or config["agent"] == "flat":
        return None
    source = agents.load(None if name == "shipped" else name)
    if "low" not in source.params:
        raise InputError(f"{name} is a flat agent, with no low level to reuse; give a hierarchical run as low.source.")
    if agents.make_world(source.config).observation_spec != agents.make_world(config).observation_spec:
        raise InputError(
            f"The low level of {name!r} was trained on another observation; add --config.low.source= to train one."
        )
    config["low"] = {**source.config["low"], "source": name}
    config["vocabulary"] = source.config["vocabulary"]
    return source


def _load_demos(folder: Path, overrides: Mapping[str, Any]) -> Demonstrations:
    for key in overrides:
        if key.startswith("demos."):
            raise InputError(f"{key} only shapes new scripted demonstrations; drop it, or drop --demos.")
    demos = store.load(folder)
    batching.check(demos)
    return demos


def _describe(demos: Demonstrations) -> dict[str, Any]:
    """Identifies a set by its content, so that it may move between two sittings."""
    checksum = zlib.crc32(json.dumps(batching.setter_sentences(demos)).encode())
    for column in jax.tree.leaves(demos.frames):
        checksum = zlib.crc32(np.ascontiguousarray(column).data, checksum)
    players = sorted({player.kind for episode in demos.episodes for player in (episode.setter, episode.solver)})
    return {"episodes": len(demos.episodes), "players": players, "checksum": checksum}


def _claim(run: Path, preset: str, settings: dict[str, Any]) -> None:
    """Starts a run in an unused folder, or makes sure that the run in it is this one."""
    if settings["demos"] is None and settings["config"]["demos"]["episodes"] < 2:
        raise InputError("demos.episodes must be at least 2, since one episode is held out.")
    if not (run / agents.HEADER).exists():
        files.check_unused(run, "run")
        run.mkdir(parents=True, exist_ok=True)
        agents.write_header(run, {"preset": preset, **settings})
        return
    header = agents.read_header(run)
    stored = {"seed": header.get("seed"), "demonstration set": header.get("demos"), **configs.flatten(header["config"])}
    wanted = {"seed": settings["seed"], "demonstration set": settings["demos"], **configs.flatten(settings["config"])}
    if changed := [key for key in wanted if stored.get(key) != wanted[key]]:
        key, more = changed[0], f", and {len(changed) - 1} more differ" * (len(changed) > 1)
        raise InputError(
            f"{run} holds a run with a different config ({key} is {stored.get(key)!r}, not {wanted[key]!r}{more}); "
            "repeat its settings to resume it, or choose another --out."
        )
