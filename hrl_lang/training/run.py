"""A whole run: demonstrations, tokenizer, each network in turn, and the final evaluation.

Every part is written once, atomically, and skipped if it is there, so the same call resumes a run.
"""

import contextlib
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import jax

from hrl_lang import files, progress, seeds
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.config import Config, Role, Settings
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.training import checkpoints, data, evaluation, folder, hosts, perception, reuse, stage
from hrl_lang.training.folder import EVALUATION, Header
from hrl_lang.training.request import Request, settle

_LOCK = "run.lock"
_TUNED = "low.", "high.", "flat.", "turn.", "perception.", "demos.episodes", "demos.slow_share", "vocabulary"
# What makes a run the same run, besides its config.
_IDENTITY = {
    "seed": "seed",
    "env": "--env",
    "env_checksum": "the checksum of --env",
    "env_fingerprint": "the checksum of --env",
    "source_checksum": "the checksum of the weights that it starts from",
    "demos": "demonstration set",
    "plan_checksum": "the checksum of the plan",
}


def train(
    run: Path,
    preset: str | None,
    overrides: Settings | None = None,
    demos: Path | Demonstrations | None = None,
    seed: int = 0,
    init: str | None = None,
    env: Environment | str | None = None,
    on_plan: Callable[[Agent], object] = lambda _: None,
) -> Agent:
    """Trains in the folder `run`, or finishes the same run there.

    Without `demos`, the world's scripts play, if it has any. `init` is a run to fine-tune, or "shipped". `env` takes
    the place of the built-in tasks. `on_plan` gets an agent with a plan before it is trained.
    """
    request = settle(run, preset, overrides, demos, seed, init, env)
    source, seed, preset = request.source, request.fields["seed"], request.fields["preset"]
    with contextlib.ExitStack() as stack:
        if hosts.on_leader(lambda: _claim(run, request, stack)):
            progress.note(f"{run} is already finished.")
            return folder.load(run, request.env)
        config = folder.read_header(run).config  # An older run keeps its own values of newer settings.
        kind = "flat" if config.agent == "flat" else "hierarchical"
        progress.note(f"Training a {kind} agent with the preset {preset!r} in {run} on {describe_devices()}.")
        if request.guide and request.demos:
            agent, corpora = data.prepare_with_plan(run, request.world, request.demos, request.guide, source)
            hosts.on_leader(lambda: on_plan(agent))
        else:
            agent, corpora = data.prepare(run, config, request.world, request.demos, source, seed)
        if config.perception.updates:
            agent = _with_perceiver(run, agent, corpora, source, seed)
        for number, role in enumerate(config.roles):
            if not hosts.on_leader(folder.params_path(run, role).exists):
                key = jax.random.fold_in(seeds.key(seed, seeds.Stream.TRAINING), number)
                is_frozen = role == "low" and config.low.source
                params = _source_params(run, agent, source, role) if source and (init or is_frozen) else None
                if params is None or not is_frozen:
                    params = stage.train(run, agent, role, corpora, key, seed, params)
                hosts.on_leader(functools.partial(folder.write_params, run, role, params))
            agent = agent.with_params(role, folder.read_params(run, role))
        hosts.on_leader(lambda: _evaluate(run, agent, seed))
    return agent


def describe_devices() -> str:
    device, count, processes = jax.devices()[0], jax.device_count(), jax.process_count()
    kind = "CPU" if device.platform == "cpu" else f"{device.platform.upper()} ({device.device_kind})"
    if count == 1:
        return f"the {kind}"
    return f"{count} x {kind} in {processes} processes" if processes > 1 else f"{count} x {kind}"


def _source_params(run: Path, agent: Agent, source: Agent, role: Role) -> Params | None:
    """The weights that a network starts from. If a release has replaced them, only a checkpoint can go on."""
    if not isinstance(agent.tokenizer, Tokenizer) or agent.tokenizer.extends(source.tokenizer):
        return source.params[role]
    if checkpoints.latest_params(folder.checkpoints_path(run, role)):
        return None
    raise InputError(f"{run} began from an earlier release's shipped agent; finish it there, or choose another --out.")


def _with_perceiver(run: Path, agent: Agent, corpora: data.Corpora, source: Agent | None, seed: int) -> Agent:
    """A reused low level brings its own, and a fine-tuned one starts from it."""
    if not folder.params_path(run, "perception").exists():
        params = source.perceiver.params if source and source.perceiver else None
        if params is None or not agent.config.low.source:
            assert corpora.trained
            key = jax.random.fold_in(seeds.key(seed, seeds.Stream.TRAINING), len(agent.config.roles))
            frames = corpora.trained.frames
            params = perception.train(run, agent.config.perception, agent.world.make(), frames, key, params)
        folder.write_params(run, "perception", params)
    return folder.with_perceiver(run, agent)


def _evaluate(run: Path, agent: Agent, seed: int) -> None:
    result = evaluation.with_progress(agent, agent.config.evaluation.episodes, seed).as_dict()
    files.write_bytes(run / EVALUATION, (json.dumps(result | {"device": describe_devices()}, indent=2) + "\n").encode())


def _claim(run: Path, request: Request, stack: contextlib.ExitStack) -> bool:
    """Starts a run in an unused folder, or makes sure that the run in it is this one. True if it is finished.

    An unfinished one is locked until `stack` closes. The system frees the lock of a killed process.
    """
    if not (run / folder.HEADER).exists():
        files.check_unused(run, "run", but=_LOCK)
        run.mkdir(parents=True, exist_ok=True)
    if not folder.is_finished(run, request.config):
        try:
            stack.enter_context(filelock.FileLock(run / _LOCK).acquire(blocking=False))
        except filelock.Timeout:
            raise InputError(f"Another process is training in {run}; wait for it, or choose another --out.") from None
    if not (run / folder.HEADER).exists():
        Header(request.config, request.fields).write(run)
    if changes := _changes(folder.read_header(run), request):
        more = f", and {len(changes) - 1} more differ" if len(changes) > 1 else ""
        raise InputError(
            f"{run} holds a run with a different config ({changes[0]}{more}); "
            "repeat its settings to resume it, or choose another --out."
        )
    if finished := folder.is_finished(run, request.config):
        return finished
    for name in (EVALUATION, folder.REPORT):  # Whatever is missing gets made again, and they would not describe it.
        (run / name).unlink(missing_ok=True)
    return False


def _changes(header: Header, request: Request) -> list[str]:
    """How the request differs from the stored run, in what takes effect."""
    by_content = "source_checksum" in header.fields

    def identity(config: Config, fields: dict[str, Any]) -> dict[str, Any]:
        sources = {"--init": fields["init"], "low.source": config.low.source}
        # Where their weights are on record, only whether there is a source matters, and not where it lies now.
        sources = {
            key: bool(name) if by_content else name and str(reuse.path_of(name)) for key, name in sources.items()
        }
        # A run of the first release has fewer checksums.
        known = [field for field in _IDENTITY if field in header.fields or not field.endswith(("sum", "print"))]
        return {field: fields.get(field) for field in known} | config.settings | sources

    stored, wanted = identity(header.config, header.fields), identity(request.config, request.fields)
    ignored = request.unused | (header.filled_in - request.overridden)
    if header.filled_in and header.fields["preset"] == request.fields["preset"]:  # Its release had other defaults.
        ignored |= {key for key in wanted if key.startswith(_TUNED)} - request.overridden - {"low.source"}
    if {request.fields["init"], request.config.low.source} & folder.SHIPPED_RUNS.keys():
        ignored |= {"source_checksum"}  # A release may bring new weights; see `_source_params`.
    return [
        f"{_IDENTITY.get(key, key)} is {stored[key]!r}, not {wanted[key]!r}"
        for key in wanted
        if stored[key] != wanted[key] and key not in ignored
    ]
