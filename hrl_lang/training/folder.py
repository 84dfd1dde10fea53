"""The files of a run, and the agent that they hold. `docs/formats.md` describes them."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any, Literal

import flax.traverse_util
import jax
import jax.numpy as jnp
import numpy as np

from hrl_lang import files, progress, trees
from hrl_lang.agents import inputs
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.agents.perceiver import Perceiver, PerceiverNetwork
from hrl_lang.config import Config, Role, flatten
from hrl_lang.envs import registry, worlds
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import MAX_TOKENS, Tokenizer
from hrl_lang.subgoals import stored as plans
from hrl_lang.training import presets, settings
from hrl_lang.training.evaluation import Evaluation

VERSION = 2
HEADER, TOKENIZER, EVALUATION, REPORT = "run.json", "tokenizer.model", "evaluation.json", "report.html"
REPERTOIRE = "repertoire.npz"
SHIPPED = Path(__file__).parents[1] / "pretrained"
SHIPPED_RUNS = {"shipped": SHIPPED, "shipped-pixels": SHIPPED / "pixels"}
Trained = Role | Literal["perception"]
# For each setting that a released format lacks, the value that gives its runs' behaviour, if the default might not.
_FORMER_VALUES = {
    "turn.steps": 8,
    "turn.until_reached": False,
    "turn.standing_orders": False,
    "demos.slow_share": 0.0,
    "low.drills": 0,
    "low.w_bc": 1.0,
    "low.w_rl": 0.0,
    **{f"{role}.network.any_image_layout": False for role in ("low", "high", "flat")},
    **{f"{role}.network.remembers_objects": False for role in ("low", "high", "flat")},
}


@dataclasses.dataclass(frozen=True)
class Header:
    config: Config
    fields: dict[str, Any]  # The rest of the file.
    filled_in: frozenset[str] = frozenset()  # The settings that the file lacks.

    def write(self, folder: Path) -> None:
        stored = {"environment_version": registry.VERSION, **self.fields, "config": dataclasses.asdict(self.config)}
        files.write_header(folder / HEADER, "run", VERSION, stored)


def read_header(folder: Path) -> Header:
    fields = files.read_header(folder / HEADER, "run", VERSION, "give a folder that `hrl-lang train` wrote")
    with files.reading(folder / HEADER):
        if fields["environment_version"] > registry.VERSION:
            raise InputError(f"{folder} was trained in a newer version of the world; upgrade hrl-lang.")
        stored = flatten(fields.pop("config"))
        former = settings.DEFAULTS | presets.PRESETS.get(fields["preset"], {}) | _FORMER_VALUES
        del fields["format"], fields["version"]
        return Header(Config.of(former | stored), fields, frozenset(former.keys() - stored.keys()))


def load(folder: Path, env: Environment | str | None = None, roles: tuple[Role, ...] | None = None) -> Agent:
    """The agent in a run. With `roles`, only those networks, which must be finished."""
    header = read_header(folder)
    config, trained_on = header.config, header.fields.get("env")
    if trained_on and env is None:
        raise InputError(f"{folder} was trained on {trained_on!r}; name that environment with --env.")
    if env is not None and not trained_on:
        raise InputError(f"{folder} was trained on the built-in tasks; drop --env, or give another run.")
    agent = blank_agent(folder, worlds.open_world(config.env, env))
    params = _latest_params(folder, config) if roles is None else {role: read_params(folder, role) for role in roles}
    speech_vocabulary = agent.speech_vocabulary
    if (top := config.roles[-1]) in params and not agent.guide:
        with files.reading(params_path(folder, top)):
            speech_vocabulary = min(speech_vocabulary, params[top]["params"]["speech"]["bias"].shape[-1])
    agent = dataclasses.replace(agent, params=params, speech_vocabulary=speech_vocabulary)
    if config.perception.updates:
        agent = with_perceiver(folder, agent)
    if "high" in params and has_repertoire(config):
        agent = dataclasses.replace(agent, repertoire=read_repertoire(folder))
    for role in params:
        _check_weights(folder, agent, role, blame_env=env is not None)
    return agent


def blank_agent(folder: Path, world: worlds.World) -> Agent:
    """All of a run's agent but its weights."""
    header = read_header(folder)
    with files.reading(folder / HEADER):
        fitted, sentences = inputs.from_json(header.fields.get("inputs", [])), tuple(header.fields.get("sentences", ()))
    if header.config.agent != "subgoals":
        tokenizer = read_tokenizer(folder)
        return Agent(header.config, world, tokenizer, {}, tokenizer.size, sentences, fitted)
    menu = plans.read_menu(folder, guide := plans.read_guide(folder))
    agent = Agent(header.config, world, menu, {}, menu.size, menu.sentences, fitted, guide)
    try:
        jax.eval_shape(functools.partial(guide.advance, guide.start(), env := world.make()), env.observation_spec)
    except KeyError as error:
        raise InputError(f"The plan in {folder} counts {error}, which this environment lacks; give its own.") from None
    return agent


def begun_speech_vocabulary(folder: Path, config: Config) -> int:
    """In a run of an earlier release, that of the top network's latest checkpoint. Otherwise 0."""
    if not read_header(folder).filled_in:
        return 0
    from hrl_lang.training import checkpoints  # Orbax is slow to import.

    latest = checkpoints.latest_params(checkpoints_path(folder, config.roles[-1]))
    return latest[1]["params"]["speech"]["bias"].shape[-1] if latest else 0


def with_perceiver(folder: Path, agent: Agent) -> Agent:
    env, params = agent.world.make(), read_params(folder, "perception")
    perceiver = Perceiver(PerceiverNetwork.of(env), params, len(env.event_observer.observation_spec["objects"]))
    with files.reading(params_path(folder, "perception")):
        expected = jax.eval_shape(perceiver.network.init, jax.random.key(0), env.observation_spec)
        if jax.tree.map(jnp.shape, params) != jax.tree.map(jnp.shape, expected) or not trees.is_finite(params):
            raise ValueError(f"its arrays are not finite, or do not fit the frames that {HEADER} describes")
    return dataclasses.replace(agent, perceiver=perceiver)


def has_repertoire(config: Config) -> bool:
    """A high level that clones no sentences has to find its own."""
    return config.has_standing_orders and config.high.w_bc > 0


def write_repertoire(folder: Path, repertoire: Repertoire) -> None:
    with files.atomic_write(folder / REPERTOIRE) as file:
        np.savez_compressed(file, sentences=repertoire.sentences)


def read_repertoire(folder: Path) -> Repertoire:
    with files.reading(path := _existing(folder / REPERTOIRE)), np.load(path) as archive:
        return Repertoire.of(archive["sentences"])


def is_finished(folder: Path, config: Config) -> bool:
    words = plans.COUNTERS if config.agent == "subgoals" else TOKENIZER
    needed = [folder / EVALUATION, folder / words, *(params_path(folder, role) for role in config.roles)]
    needed += [folder / REPERTOIRE] if has_repertoire(config) else []
    needed += [params_path(folder, "perception")] if config.perception.updates else []
    return all(path.exists() for path in needed)


def read_tokenizer(folder: Path) -> Tokenizer:
    with files.reading(_existing(folder / TOKENIZER)):
        max_tokens = int(read_header(folder).fields.get("sentence_tokens", MAX_TOKENS))
        return Tokenizer((folder / TOKENIZER).read_bytes(), max_tokens)


def read_evaluation(folder: Path) -> Evaluation:
    with files.reading(folder / EVALUATION):
        stored = json.loads((folder / EVALUATION).read_bytes())
        optional = {"returns": stored.get("returns", {}), "reached": list(map(float, stored.get("reached", [])))}
        result = Evaluation(stored["episodes"], stored["seed"], stored["successes"], **optional)
        files.checked(result).table()  # Raises unless the counts make sense.
        return result


def params_path(folder: Path, role: Trained) -> Path:
    return folder / f"{role}.npz"


def checkpoints_path(folder: Path, role: Trained) -> Path:
    return folder / "checkpoints" / role


def write_params(folder: Path, role: Trained, params: Params) -> None:
    with files.atomic_write(params_path(folder, role)) as file:
        np.savez(file, **flax.traverse_util.flatten_dict(jax.device_get(params), sep="/"))


def read_params(folder: Path, role: Trained) -> Params:
    path = _existing(params_path(folder, role))
    with files.reading(path), np.load(path) as archive:
        arrays = {name: archive[name].astype(np.float32, casting="same_kind") for name in archive}
        params = flax.traverse_util.unflatten_dict(arrays, sep="/")
    return jax.device_put(params)  # Out here, since a full device is no damage to the file.


def _existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path.parent} has no {path.name} yet; repeat its `hrl-lang train` command to finish it.")
    return path


def _latest_params(folder: Path, config: Config) -> dict[Role, Params]:
    """Each network's final weights, or its latest checkpoint if the run stopped before them."""
    params: dict[Role, Params] = {}
    for role in config.roles:
        if params_path(folder, role).exists() or (folder / EVALUATION).exists():
            params[role] = read_params(folder, role)
            continue
        from hrl_lang.training import checkpoints  # Orbax is slow to import, and finished runs do not need it.

        if latest := checkpoints.latest_params(checkpoints_path(folder, role)):
            update, params[role] = latest
            where = f"at update {update} of {config.stage(role).updates}, its latest checkpoint"
            progress.note(f"{folder} is unfinished. Its {role} network is opened {where}.")
        elif params and config.agent == "subgoals":
            progress.note(f"{folder} is unfinished, and has no high level yet. The plan takes its place.")
        elif params:
            progress.note(f"{folder} is unfinished, and has no high level yet. The low level hears only what you say.")
        else:
            _existing(params_path(folder, role))
    return params


def _check_weights(folder: Path, agent: Agent, role: Role, blame_env: bool) -> None:
    with files.reading(folder / HEADER):
        spec = agent.without_perceiver().world.make().observation_spec
        expected = jax.eval_shape(lambda: agent.network(role).initial_params(jax.random.key(0), spec))
    with files.reading(params_path(folder, role)):
        if jax.tree.map(jnp.shape, agent.params[role]) != jax.tree.map(jnp.shape, expected):
            if blame_env:
                raise InputError(f"The weights in {folder} do not fit this environment; give the one that it learned.")
            raise ValueError(f"its arrays do not fit the network that {HEADER} and {TOKENIZER} describe")
        if not trees.is_finite(agent.params[role]):
            raise ValueError("its weights hold NaN or infinity")
