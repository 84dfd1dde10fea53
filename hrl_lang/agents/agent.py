"""A trained agent, and the folder that holds one. `docs/formats.md` describes the files."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.traverse_util
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import envs, files
from hrl_lang.agents import ROLES, Role
from hrl_lang.agents.hierarchy import Hierarchy
from hrl_lang.agents.network import Architecture, Network, Params, compute_dtype
from hrl_lang.envs import identity, importing
from hrl_lang.envs.keygate import layout
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.envs.keygate.levels import CHAIN
from hrl_lang.envs.keygate.scene import NONE
from hrl_lang.envs.wrappers import limited
from hrl_lang.errors import InputError, check_count
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.language.tokenizer import MAX_TOKENS, Tokenizer

VERSION = 1
HEADER, TOKENIZER = "run.json", "tokenizer.model"
SHIPPED = Path(__file__).parents[1] / "pretrained"


class AvatarPath(struct.PyTreeNode):
    """Where the avatar went. The first row is the start."""

    position: Float[Array, "steps+1 3"]  # Metres: x toward the gates, y left, z up.
    yaw: Float[Array, " steps+1"]  # Radians from +x, left positive, not wrapped.
    holding: Bool[Array, " steps+1"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Agent:
    """A high level over a low level, or a flat agent, from `hrl_lang.load`. Only `follow` is public API."""

    config: Mapping[str, Any]
    tokenizer: Tokenizer
    params: dict[Role, Params]
    speech_vocabulary: int  # The decoder stops at the last token that its demonstrations used.
    foreign: envs.Environment | None = None  # The user's own environment, in place of the key and gate tasks.

    def __repr__(self) -> str:
        where = f"sees {self.config['env']['observation']}" if self.foreign is None else f"in {self.tasks[0]}"
        return f"<Agent: {self.config['agent']}, {where}>"

    def follow(
        self, sentence: str, key: PRNGKeyArray, steps: int = STEPS_PER_SENTENCE, task: str = "KeyChoice"
    ) -> AvatarPath:
        """Has the low level alone follow `sentence` from the start of a fresh level. It can be jitted and vmapped."""
        env = self.hierarchy(task)
        if not isinstance(key, jax.Array | np.ndarray):
            raise InputError(f"The key must come from `jax.random.key(seed)`, not be {key!r}.")
        return _follow(env, self.tokens_of(sentence), key, check_count("steps", steps, least=0))

    def tokens_of(self, sentence: str) -> Int[np.ndarray, " tokens"]:
        if not isinstance(sentence, str):
            raise InputError(f"The sentence must be a string, not {type(sentence).__name__}.")
        if self.tokenizer.count_too_long([sentence]):
            warnings.warn(f"Only the first {MAX_TOKENS} tokens of the sentence are heard.", stacklevel=3)
        return self.tokenizer.encode([sentence])[0]

    @property
    def tasks(self) -> tuple[str, ...]:
        return tasks_of(self.config) if self.foreign is None else (identity.name_of(self.foreign),)

    def world(self, task: str | tuple[str, ...] = envs.TASKS) -> envs.Environment:
        if self.foreign is None:
            return make_world(self.config, task)
        return limited(self.foreign, self.config["env"]["time_limit"])

    def hierarchy(self, task: str) -> Hierarchy:
        """A key and gate task inside the low level, for whoever would speak to it."""
        if self.foreign is not None:
            raise InputError("Only an agent of the key and gate tasks can be given sentences this way.")
        if not isinstance(env := self.environment(task), Hierarchy):
            raise InputError("A flat agent does not follow sentences; give a hierarchical run.")
        return env

    def environment(self, task: str | tuple[str, ...]) -> envs.Environment:
        return self.around(self.world(task))

    def around(self, world: envs.Environment) -> envs.Environment:
        """What the agent's top level acts in: the world, inside the frozen low level if there is one."""
        return Hierarchy(world, self.params["low"], self.network("low")) if "low" in self.params else world

    def network(self, role: Role) -> Network:
        architecture = Architecture(**self.config[role]["network"])
        vocabulary = self.tokenizer.size if role == "low" else self.speech_vocabulary
        return Network(role, architecture, vocabulary, self.world().action_spec, compute_dtype())

    @property
    def policy(self) -> tuple[Network, Params]:
        """The top level."""
        role = ROLES[self.config["agent"]][-1]
        return self.network(role), self.params[role]

    def with_params(self, role: Role, params: Params) -> "Agent":
        return dataclasses.replace(self, params={**self.params, role: params})


def tasks_of(config: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(name.strip() for name in config["env"]["tasks"].split(","))


def make_world(config: Mapping[str, Any], task: str | tuple[str, ...] = envs.TASKS) -> KeyGate:
    options = ("observation", "height", "width", "time_limit", *["stages"] * (task in (CHAIN, (CHAIN,))))
    return envs.make(task, **{name: config["env"][name] for name in options})


@functools.partial(jax.jit, static_argnames="steps")
def _follow(env: Hierarchy, sentence: Int[Array, " tokens"], key: PRNGKeyArray, steps: int) -> AvatarPath:
    start = env.start(key)
    _, _, path = env.follow(start, sentence, steps)
    scenes = jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start.world.scene, path.scene)
    return AvatarPath(scenes.position, scenes.yaw, scenes.held != NONE)


def load(run: str | os.PathLike[str] | None = None, env: envs.Environment | str | None = None) -> Agent:
    """Opens the agent in a run's folder or, by default, the one that is shipped in the package.

    A run on your own environment needs `env` again, since a stored file never chooses what code is run.
    """
    folder = SHIPPED if run is None else Path(run).expanduser()
    header = read_header(folder)
    config, trained_on = header["config"], header.get("env")
    if trained_on and env is None:
        raise InputError(f"{folder} was trained on {trained_on!r}, so only `eval` and `train` open it, with --env.")
    if env is not None and not trained_on:
        raise InputError(f"{folder} was trained on the key and gate tasks; drop --env, or give another run.")
    with files.reading(folder / HEADER):
        roles = ROLES[config["agent"]]
    tokenizer, params = read_tokenizer(folder), {role: read_params(folder, role) for role in roles}
    with files.reading(params_path(folder, roles[-1])):
        speech_vocabulary = params[roles[-1]]["params"]["speech"]["bias"].shape[-1]
    agent = Agent(
        config,
        tokenizer,
        params,
        min(speech_vocabulary, tokenizer.size),
        None if env is None else importing.resolve(env),
    )
    for role in roles:
        _check_fit(folder, agent, role)
    return agent


def write_header(folder: Path, fields: dict[str, Any]) -> None:
    files.write_header(folder / HEADER, "run", VERSION, {"environment_version": layout.VERSION, **fields})


def read_header(folder: Path) -> dict[str, Any]:
    header = files.read_header(folder / HEADER, "run", VERSION, "give a folder that `hrl-lang train` wrote")
    with files.reading(folder / HEADER):
        if header["environment_version"] > layout.VERSION:
            raise InputError(f"{folder} was trained in a newer version of the world; upgrade hrl-lang.")
        make_world(header["config"], tasks_of(header["config"]))
    return header


def read_tokenizer(folder: Path) -> Tokenizer:
    if not (folder / TOKENIZER).exists():
        raise InputError(f"{folder} has no {TOKENIZER} yet; repeat its `hrl-lang train` command to finish it.")
    with files.reading(folder / TOKENIZER):
        return Tokenizer((folder / TOKENIZER).read_bytes())


def params_path(folder: Path, role: Role) -> Path:
    return folder / f"{role}.npz"


def write_params(folder: Path, role: Role, params: Params) -> None:
    with files.atomic_write(params_path(folder, role)) as file:
        np.savez(file, **flax.traverse_util.flatten_dict(jax.device_get(params), sep="/"))


def read_params(folder: Path, role: Role) -> Params:
    path = params_path(folder, role)
    if not path.exists():
        raise InputError(f"{folder} has no {path.name} yet; repeat its `hrl-lang train` command to finish it.")
    with files.reading(path), np.load(path) as archive:
        return jax.device_put(flax.traverse_util.unflatten_dict(dict(archive), sep="/"))


def _check_fit(folder: Path, agent: Agent, role: Role) -> None:
    with files.reading(folder / HEADER):
        spec = agent.world().observation_spec
        expected = jax.eval_shape(lambda: agent.network(role).initial_params(jax.random.key(0), spec))
    with files.reading(params_path(folder, role)):
        if jax.tree.map(jnp.shape, agent.params[role]) != jax.tree.map(jnp.shape, expected):
            if agent.foreign is not None:
                raise InputError(f"The weights in {folder} do not fit this environment; give the one that it learned.")
            raise ValueError(f"its arrays do not fit the network that {HEADER} and {TOKENIZER} describe")
