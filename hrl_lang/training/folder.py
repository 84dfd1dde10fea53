"""The files of a run, and the agent that they hold. `docs/formats.md` describes them."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import flax.traverse_util
import jax
import jax.numpy as jnp
import numpy as np
from pydantic import TypeAdapter

from hrl_lang import files, migrations, progress, trees
from hrl_lang.agents import inputs
from hrl_lang.agents.agent import PERCEPTION, Agent
from hrl_lang.agents.network import Params
from hrl_lang.config import Config, GoalsConfig, Role, Settings, config_of, flatten, nest
from hrl_lang.envs import registry, worlds
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.success import Rule
from hrl_lang.errors import InputError
from hrl_lang.goals import plan_file
from hrl_lang.goals.agent import PlanAgent
from hrl_lang.goals.goals import Goals
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.tracker import Tracker
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import MAX_TOKENS, Tokenizer
from hrl_lang.training import checkpoints, settings
from hrl_lang.training.evaluation import Evaluation

VERSION = 3
HEADER, TOKENIZER, EVALUATION, REPORT = "run.json", "tokenizer.model", "evaluation.json", "report.html"
REPERTOIRE, REPLAY = "repertoire.npz", "replay.npz"
SEED_PREFIX = "seed-"  # It starts the name of each run's folder when one command trains several seeds.
SHIPPED = Path(__file__).parents[1] / "pretrained"
SHIPPED_RUNS = {"shipped": SHIPPED, "shipped-pixels": SHIPPED / "pixels"}


@dataclasses.dataclass(frozen=True)
class Header:
    config: Config
    options: Settings  # The options of a built-in world.
    fields: dict[str, Any]  # The rest of the file.

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.config.settings, **self.options}

    @property
    def values(self) -> dict[str, Any]:
        return {**self.config.values, **self.options}

    def write(self, folder: Path) -> None:
        """Writes the header. It includes values that users cannot set, so that a new release does not change them."""
        fixed = {key: value for key, value in self.values.items() if key not in self.settings}
        stored = {"environment_version": registry.VERSION, **self.fields, "config": nest(self.settings), "fixed": fixed}
        files.write_header(folder / HEADER, "run", VERSION, stored)


def seed_runs(folder: Path) -> list[Path]:
    """Returns the runs that `train --seeds` has begun within `folder`."""
    return sorted(header.parent for header in folder.glob(f"{SEED_PREFIX}*/{HEADER}"))


def read_header(folder: Path) -> Header:
    within = seed_runs(folder)
    cure = f"give one seed's folder, such as {within[0]}" if within else "give a folder that `hrl-lang train` wrote"
    fields = files.read_header(folder / HEADER, "run", VERSION, cure)
    with files.reading(folder / HEADER):
        if fields["environment_version"] > registry.VERSION:
            raise InputError(f"{folder} was trained in a newer version of the world; upgrade hrl-lang.")
        del fields["format"]
        stored = fields.pop("fixed", {}) | flatten(fields.pop("config"))
        fields, stored = migrations.run_header(fields.pop("version"), fields, stored)
        values = {**settings.PRESETS.get(fields["preset"], {}), **stored}
        try:
            options = {} if fields.get("env") else settings.BUILT_IN.Options.of(values).values
            return Header(config_of(values), options, fields)
        except InputError as error:
            raise ValueError(str(error)) from error


def load(folder: Path, env: Environment | str | None = None, roles: tuple[Role, ...] | None = None) -> Agent:
    """Loads the agent of a run. With `roles`, it loads only those networks, which must be finished."""
    header = read_header(folder)
    config, trained_on = header.config, header.fields.get("env")
    if trained_on and env is None:
        raise InputError(f"{folder} was trained on {trained_on!r}; name that environment with --env.")
    if env is not None and not trained_on:
        raise InputError(f"{folder} was trained on the built-in tasks; drop --env, or give another run.")
    agent = blank_agent(folder, worlds.open_world(header.settings, env))
    params = _latest_params(folder, config) if roles is None else _final_params(folder, config, roles)
    speech_vocabulary = agent.speech_vocabulary
    if (top := config.roles[-1]) in params and isinstance(agent.tokenizer, Tokenizer):
        with files.reading(params_path(folder, top)):
            speech_vocabulary = min(speech_vocabulary, params[top]["params"]["speech"]["bias"].shape[-1])
    perception = {PERCEPTION: read_params(folder, PERCEPTION)} if agent.world.perceiver else {}
    agent = dataclasses.replace(agent, params=params | perception, speech_vocabulary=speech_vocabulary)
    if perception:
        with files.reading(params_path(folder, PERCEPTION)):
            if not (agent.input_spec and trees.is_finite(perception)):  # Weights that do not fit the frames raise.
                raise ValueError("its weights hold NaN or infinity")
    if "high" in params and has_repertoire(config):
        agent = dataclasses.replace(agent, repertoire=read_repertoire(folder))
    for role in config.roles:
        if role in params:
            _check_weights(folder, agent, role, blame_env=env is not None)
    return agent


def blank_agent(folder: Path, world: worlds.World) -> Agent:
    """Returns the run's agent without its weights."""
    header = read_header(folder)
    with files.reading(folder / HEADER):
        fitted, sentences = inputs.from_json(header.fields.get("inputs", [])), tuple(header.fields.get("sentences", ()))
        rule = TypeAdapter(Rule | None).validate_python(header.fields.get("success_rule"))
    world = dataclasses.replace(world, success=rule, ends_at_success=isinstance(header.config, GoalsConfig))
    if isinstance(header.config, GoalsConfig):
        return PlanAgent.of(header.config, world, read_plan(folder, world.make()), fitted)
    tokenizer = read_tokenizer(folder)

    def tracker(env: Environment) -> Tracker:
        return Tracker(Goals.declared_by(env), jnp.asarray(tokenizer.encode(env.subgoal_sentences)))

    declares = world.make().subgoal_sentences
    return Agent(
        header.config, world, tokenizer, {}, tokenizer.size, sentences, fitted, None, tracker if declares else None
    )


def has_plan(folder: Path) -> bool:
    return (folder / plan_file.STEPS).exists() or migrations.has_older_plan(folder)


def keep_plan(folder: Path, plan: Plan) -> None:
    if not has_plan(folder):
        plan_file.write_for_run(folder, plan)


def read_plan(folder: Path, env: Environment) -> Plan:
    if migrations.has_older_plan(folder):
        return plan_file.fitting(migrations.older_plan(folder, env), env, folder)
    return plan_file.read_of_run(_existing(folder / plan_file.STEPS).parent, env)


def begun_speech_vocabulary(folder: Path, config: Config) -> int:
    """Returns the size of the speech vocabulary in the top network's latest checkpoint, or 0 if there is none."""
    latest = checkpoints.latest_params(checkpoints_path(folder, config.roles[-1]))
    return latest[1]["params"]["speech"]["bias"].shape[-1] if latest else 0


def has_repertoire(config: Config) -> bool:
    """Returns whether the high level has a repertoire. One that clones no sentences has to find its own."""
    return config.has_standing_orders and config.stage("high").w_bc > 0


def write_repertoire(folder: Path, repertoire: Repertoire) -> None:
    with files.atomic_write(folder / REPERTOIRE) as file:
        np.savez_compressed(file, sentences=repertoire.sentences)


def read_repertoire(folder: Path) -> Repertoire:
    with files.reading(path := _existing(folder / REPERTOIRE)), np.load(path) as archive:
        return Repertoire.of(archive["sentences"])


def is_finished(folder: Path) -> bool:
    """Returns whether the folder has every file that the run's own settings require."""
    if not ((folder / EVALUATION).exists() and (folder / HEADER).exists()):
        return False
    config, options = (header := read_header(folder)).config, header.options
    needed = [params_path(folder, role) for role in config.roles if role not in config.optional_roles]
    needed += [folder / REPERTOIRE] if has_repertoire(config) else []
    needed += [params_path(folder, PERCEPTION)] if options.get(f"{PERCEPTION}.updates") else []
    return all(path.exists() for path in needed) and (has_plan(folder) or (folder / TOKENIZER).exists())


def read_tokenizer(folder: Path) -> Tokenizer:
    with files.reading(_existing(folder / TOKENIZER)):
        max_tokens = int(read_header(folder).fields.get("sentence_tokens", MAX_TOKENS))
        return Tokenizer((folder / TOKENIZER).read_bytes(), max_tokens)


def read_evaluation(folder: Path) -> Evaluation:
    with files.reading(folder / EVALUATION):
        result = TypeAdapter(Evaluation).validate_python(json.loads((folder / EVALUATION).read_bytes()))
        result.table()  # Raises unless the counts make sense.
        return result


def params_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.npz"


def checkpoints_path(folder: Path, name: str) -> Path:
    return folder / "checkpoints" / name


def write_weights(path: Path, params: Params) -> None:
    with files.atomic_write(path) as file:
        np.savez(file, **flax.traverse_util.flatten_dict(jax.device_get(params), sep="/"))


def read_weights(path: Path) -> Params:
    with files.reading(path), np.load(path) as archive:
        arrays = {name: archive[name].astype(np.float32, casting="same_kind") for name in archive}
        params = flax.traverse_util.unflatten_dict(arrays, sep="/")
    return jax.device_put(params)  # Outside `reading`, since a full device does not mean a damaged file.


def read_params(folder: Path, name: str) -> Params:
    return read_weights(_existing(params_path(folder, name)))


def _existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path.parent} has no {path.name} yet; repeat its `hrl-lang train` command to finish it.")
    return path


def _final_params(folder: Path, config: Config, roles: tuple[Role, ...]) -> dict[str, Params]:
    kept = [role for role in roles if role not in config.optional_roles or params_path(folder, role).exists()]
    return {role: read_params(folder, role) for role in kept}


def _latest_params(folder: Path, config: Config) -> dict[str, Params]:
    """Each network's final weights, or its latest checkpoint if the run stopped before them."""
    if (folder / EVALUATION).exists():
        return _final_params(folder, config, config.roles)
    params: dict[str, Params] = {}
    for role in config.roles:
        if params_path(folder, role).exists():
            params[role] = read_params(folder, role)
        elif latest := checkpoints.latest_params(checkpoints_path(folder, role)):
            update, params[role] = latest
            where = f"at update {update} of {config.stage(role).updates}, its latest checkpoint"
            progress.note(f"{folder} is unfinished. Its {role} network is opened {where}.")
        elif not params:
            _existing(params_path(folder, role))
        elif role not in config.optional_roles:
            progress.note(f"{folder} is unfinished, and has no high level yet. The low level hears only what you say.")
    return params


def _check_weights(folder: Path, agent: Agent, role: Role, blame_env: bool) -> None:
    with files.reading(folder / HEADER):
        expected = jax.eval_shape(lambda: agent.network(role).initial_params(jax.random.key(0), agent.input_spec))
    with files.reading(params_path(folder, role)):
        if jax.tree.map(jnp.shape, agent.params[role]) != jax.tree.map(jnp.shape, expected):
            if blame_env:
                raise InputError(
                    f"The weights in {folder} do not fit this environment; give the one that it was trained in."
                )
            raise ValueError(f"its arrays do not fit the network that {HEADER} and {TOKENIZER} describe")
        if not trees.is_finite(agent.params[role]):
            raise ValueError("its weights hold NaN or infinity")
