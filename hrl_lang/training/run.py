"""A whole run: demonstrations, tokenizer, each network in turn, and the final evaluation.

Every part is written once, atomically, and skipped if it is there, so the same call resumes a run.
"""

import contextlib
import functools
import json
from collections.abc import Mapping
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
from hrl_lang.training import evaluation, hosts, material, reuse, stage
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

    with contextlib.ExitStack() as stack:
        if hosts.on_leader(lambda: _claim(run, preset, settings, stack)):
            progress.note(f"{run} is already finished.")
            return agents.load(run, world)
        progress.note(f"Training {preset!r} in {run} on {describe_devices()}.")
        agent, corpora = material.prepare(run, config, demos, source, world, seed, fine_tunes=bool(init))
        del demos
        for number, role in enumerate(ROLES[config["agent"]]):
            if not hosts.on_leader(agents.params_path(run, role).exists):
                key = jax.random.fold_in(seeds.key(seed, seeds.Stream.TRAINING), number)
                if source and config[role].get("source"):
                    params = source.params[role]
                else:
                    initial = source.params[role] if source and init else None
                    params = stage.train(run, agent, role, corpora, key, seed, initial)
                hosts.on_leader(functools.partial(agents.write_params, run, role, params))
            agent = agent.with_params(role, agents.read_params(run, role))
        hosts.on_leader(lambda: _evaluate(run, agent, seed))
    return agent


def read_evaluation(run: Path) -> Evaluation:
    with files.reading(run / EVALUATION):
        stored = json.loads((run / EVALUATION).read_bytes())
        result = Evaluation(stored["episodes"], stored["seed"], stored["successes"], returns=stored.get("returns"))
        files.checked(result).table()  # Raises unless the counts make sense.
        return result


def describe_devices() -> str:
    device, count, processes = jax.devices()[0], jax.device_count(), jax.process_count()
    kind = "CPU" if device.platform == "cpu" else f"{device.platform.upper()} ({device.device_kind})"
    return f"the {kind}" if count == 1 else f"{count} x {kind}" + f" in {processes} processes" * (processes > 1)


def _evaluate(run: Path, agent: Agent, seed: int) -> None:
    result = evaluation.with_progress(agent, agent.config["evaluation"]["episodes"], seed).as_dict()
    files.write_bytes(run / EVALUATION, (json.dumps(result | {"device": describe_devices()}, indent=2) + "\n").encode())


def _claim(run: Path, preset: str, settings: dict[str, Any], stack: contextlib.ExitStack) -> bool:
    """Starts a run in an unused folder, or makes sure that the run in it is this one. True if it is finished.

    An unfinished one is locked until `stack` closes. The system frees the lock of a killed process.
    """
    if not (run / agents.HEADER).exists():
        files.check_unused(run, "run", but=_LOCK)
        run.mkdir(parents=True, exist_ok=True)
    if not (run / EVALUATION).exists():
        try:
            stack.enter_context(filelock.FileLock(run / _LOCK).acquire(blocking=False))
        except filelock.Timeout:
            raise InputError(f"Another process is training in {run}; wait for it, or choose another --out.") from None
    if not (run / agents.HEADER).exists():
        agents.write_header(run, {"preset": preset, **settings})
    stored, wanted = (
        {name: record.get(field) for field, name in _IDENTITY.items()} | configs.flatten(record["config"])
        for record in (agents.read_header(run), settings)
    )
    if changed := [key for key in wanted if stored.get(key) != wanted[key]]:
        key, more = changed[0], f", and {len(changed) - 1} more differ" * (len(changed) > 1)
        raise InputError(
            f"{run} holds a run with a different config ({key} is {stored.get(key)!r}, not {wanted[key]!r}{more}); "
            "repeat its settings to resume it, or choose another --out."
        )
    return (run / EVALUATION).exists()
