"""Where an agent lives: registered tasks, or a user's environment. All code above this treats the two alike."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from hrl_lang.config import EnvConfig
from hrl_lang.envs import identity, importing, registry
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError, check_choice


@dataclasses.dataclass(frozen=True, eq=False)
class World:
    """A family of tasks that share their observations and actions."""

    tasks: tuple[str, ...]  # Those to train and evaluate on.
    playable: tuple[str, ...]  # All that an agent of this world can be put in.
    build: Callable[[Sequence[str], int], Environment]  # From tasks and a time limit.
    time_limit: int
    scripts: str = ""  # As in `registry.Entry`,
    frames: str = ""  # and empty where there are none.
    identity: Callable[[], dict[str, Any]] = dict  # For a run's header, beside its config.
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)  # Settings that take the place of a preset's.
    unused: dict[str, str] = dataclasses.field(default_factory=dict)  # Settings without effect, and why.

    def make(self, task: str | Sequence[str] | None = None) -> Environment:
        """One task or, given several, an environment that draws one for each level. By default, `tasks`."""
        names: Any = self.tasks if task is None else task if isinstance(task, list | tuple) else [task]
        for name in names:
            check_choice("task", name, self.playable)
        return self.build(names, self.time_limit)


def open_world(config: EnvConfig, env: Environment | str | None = None) -> World:
    """The user's `env`, or else the registered tasks that `config` names."""
    return _registered(config) if env is None else _own(importing.resolve(env), config.time_limit)


def _registered(config: EnvConfig) -> World:
    entry = registry.entry_for(config.task_names)
    unused: dict[str, str] = {}
    if not entry.scripts:
        raise InputError(f"{config.tasks} has no scripted players, so it is no value for env.tasks; give it as --env.")
    if config.observation != "pixels":
        unused |= dict.fromkeys(["env.height", "env.width"], f"env.observation is {config.observation}")
    if registry.CHAIN not in config.task_names:
        unused |= dict.fromkeys(
            ["env.stages", "demos.chains", "demos.chain_share"], f"the task is not {registry.CHAIN}"
        )

    def build(tasks: Sequence[str], time_limit: int) -> Environment:
        stages = {"stages": config.stages} if registry.CHAIN in tasks else {}
        return registry.make(tasks, config.observation, config.height, config.width, time_limit, **stages)

    build(config.task_names, config.time_limit)  # Refuses unsound settings now.
    return World(config.task_names, entry.tasks, build, config.time_limit, entry.scripts, entry.frames, unused=unused)


def _own(env: Environment, time_limit: int) -> World:
    name = identity.name_of(env)
    defaults = {f"{role}.network.encoder": "generic" for role in ("low", "high", "flat")} | {"low.source": ""}
    unused = ["env.tasks", "env.stages", "env.observation", "env.height", "env.width", "demos.chain_share"]
    return World(
        (name,),
        (name,),
        functools.partial(_limited, env),
        time_limit,
        identity=functools.partial(_identity, env),
        defaults=defaults | {"demos.rehearsal": 0.0, "turn.standing_orders": False},
        unused=dict.fromkeys(unused, "--env takes the place of the built-in tasks"),
    )


def _identity(env: Environment) -> dict[str, Any]:
    return {"env": identity.name_of(env), **identity.checksums(env)}


def _limited(env: Environment, tasks: Sequence[str], time_limit: int) -> Environment:
    return env.with_time_limit(time_limit)
