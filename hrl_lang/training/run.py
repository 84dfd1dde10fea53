"""A whole run: demonstrations, tokenizer, each network in turn, and the final evaluation.

Every part is written once, atomically, and skipped if it is there, so the same call resumes a run.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import jax

from hrl_lang import files, progress, seeds
from hrl_lang.agents import ROLES
from hrl_lang.agents import agent as agents
from hrl_lang.agents.agent import Agent
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs import Environment, identity, importing
from hrl_lang.errors import InputError
from hrl_lang.training import config as configs
from hrl_lang.training import evaluation, material, reuse, stage
from hrl_lang.training.evaluation import Evaluation

EVALUATION, _LOCK = "evaluation.json", "run.lock"
_IDENTITY = {
    "seed": "seed",
    "init": "--init",
    "env": "--env",
    "env_checksum": "the checksum of --env",
    "demos": "demonstration set",
}  # Besides the config.


def train(
    run: Path,
    preset: str,
    overrides: Mapping[str, Any] | None = None,
    demos: Path | Demonstrations | None = None,
    seed: int = 0,
    init: str | None = None,
    env: Environment | str | None = None,
) -> Agent:
    """Trains in the folder `run`, or finishes the same run there.

    Without `demos`, the scripts play. `init` is a run to fine-tune, or "shipped". `env` takes the place of
    the key and gate tasks.
    """
    seeds.check(seed)
    overrides = overrides or {}
    if preset == "finetune" and not init:
        raise InputError("The finetune preset needs a run to start from; add --init=DIR or --init=shipped.")
    config = configs.build(preset, overrides)
    world = None if env is None else importing.resolve(env)
    source = reuse.adopt_networks(config, init, preset, overrides, world) if init else None
    demos = None if demos is None else material.load_demos(demos, config, overrides, world)
    if world is not None:
        material.fit_to_foreign(config, demos, overrides)
    if source and source.config["agent"] != config["agent"]:
        raise InputError(f"{init} is hierarchical, so fine-tuning it needs --demos with sentences.")
    source = reuse.adopt_low_level(config) or source
    agents.make_world(config, agents.tasks_of(config))
    configs.check_used(config, overrides)
    settings = {"seed": seed, "init": init, "demos": demos and material.describe(demos), "config": config}
    if world is not None:
        settings |= {"env": identity.name_of(world), "env_checksum": identity.checksum(world)}
    _claim(run, preset, settings)
    if (run / EVALUATION).exists():
        progress.note(f"{run} is already finished.")
        return agents.load(run, world)

    with _alone_in(run):
        progress.note(f"Training {preset!r} in {run} on {describe_device()}.")
        agent, corpora = material.prepare(run, config, demos, source, world, seed, fine_tunes=bool(init))
        del demos
        for number, role in enumerate(ROLES[config["agent"]]):
            if not agents.params_path(run, role).exists():
                key = jax.random.fold_in(seeds.key(seed, seeds.Stream.TRAINING), number)
                if source and config[role].get("source"):
                    params = source.params[role]
                else:
                    initial = source.params[role] if source and init else None
                    params = stage.train(run, agent, role, corpora, key, seed, initial)
                agents.write_params(run, role, params)
            agent = agent.with_params(role, agents.read_params(run, role))

        result = evaluation.with_progress(agent, config["evaluation"]["episodes"], seed)
        files.write_bytes(
            run / EVALUATION, (json.dumps(result.as_dict() | {"device": describe_device()}, indent=2) + "\n").encode()
        )
    return agent


def read_evaluation(run: Path) -> Evaluation:
    with files.reading(run / EVALUATION):
        stored = json.loads((run / EVALUATION).read_bytes())
        return Evaluation(stored["episodes"], stored["seed"], stored["successes"], returns=stored.get("returns"))


def describe_device() -> str:
    device = jax.devices()[0]
    return "the CPU" if device.platform == "cpu" else f"{device.platform.upper()} {device.id} ({device.device_kind})"


def _claim(run: Path, preset: str, settings: dict[str, Any]) -> None:
    """Starts a run in an unused folder, or makes sure that the run in it is this one."""
    if not (run / agents.HEADER).exists():
        files.check_unused(run, "run")
        run.mkdir(parents=True, exist_ok=True)
        agents.write_header(run, {"preset": preset, **settings})
        return
    header = agents.read_header(run)
    stored, wanted = (
        {name: record.get(field) for field, name in _IDENTITY.items()} | configs.flatten(record["config"])
        for record in (header, settings)
    )
    if changed := [key for key in wanted if stored.get(key) != wanted[key]]:
        key, more = changed[0], f", and {len(changed) - 1} more differ" * (len(changed) > 1)
        raise InputError(
            f"{run} holds a run with a different config ({key} is {stored.get(key)!r}, not {wanted[key]!r}{more}); "
            "repeat its settings to resume it, or choose another --out."
        )


@contextlib.contextmanager
def _alone_in(run: Path) -> Iterator[None]:
    """The system frees the lock of a killed process."""
    try:
        lock = filelock.FileLock(run / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is training in {run}; wait for it, or choose another --out.") from None
    with lock:
        yield
