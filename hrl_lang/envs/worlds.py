"""The tasks that an agent trains on: registered ones, or a user's environment. Callers treat the two alike."""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

from hrl_lang.config import EnvConfig, Settings
from hrl_lang.envs import identity, importing, registry
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.success import Rule
from hrl_lang.envs.wrappers import SuccessBar
from hrl_lang.errors import check_choice

# These settings adapt a built-in world's preset to any environment.
_FOR_ANY_ENVIRONMENT = {
    **{f"{role}.network.encoder": "generic" for role in ("low", "high", "flat")},
    "low.source": "",
    "turn.standing_orders": False,
}


@dataclasses.dataclass(frozen=True, eq=False)
class World:
    """A family of tasks that share their observations and actions."""

    tasks: tuple[str, ...]  # Those to train and evaluate on.
    playable: tuple[str, ...]  # All that an agent of this world can be put in.
    build: Callable[[Sequence[str], int], Environment]  # From tasks and a time limit.
    time_limit: int
    entry: registry.Entry = registry.Entry((), "")  # noqa: RUF009  # Empty for a user's environment.
    options: Settings = dataclasses.field(default_factory=dict)  # Its own settings.
    defaults: Settings = dataclasses.field(default_factory=dict)  # Settings that take the place of a preset's.
    perceiver: Callable[[Any], Any] | None = None  # From trained weights to an `agents.policy.Perceiver`.
    success: Rule | None = None  # The demonstrations' rule. Without it, the rule is inferred from the agent's episodes.
    ends_at_success: bool = False  # For an agent whose reward comes from goals, and not from the task.

    def make(self, task: str | Sequence[str] | None = None) -> Environment:
        """Makes one task or, given several, an environment that samples one per level. The default is `tasks`."""
        names: Any = self.tasks if task is None else task if isinstance(task, list | tuple) else [task]
        for name in names:
            check_choice("task", name, self.playable)
        env = self.build(names, self.time_limit)
        if not self.ends_at_success:
            return env
        if self.success and self.success.bar:
            return SuccessBar(env.until_success(), self.success.bar)
        return env.until_success()


def open_world(settings: Settings, env: Environment | str | None = None) -> World:
    """Returns the world of the user's `env`, or else of the built-in tasks that `settings` name."""
    if env is None:
        return importlib.import_module(registry.DEFAULT.recipe).open_world(settings)
    env = importing.resolve(env)
    names = (identity.name_of(env),)
    time_limit = settings.get("env.time_limit") or env.own_time_limit or EnvConfig().time_limit
    return World(names, names, functools.partial(_limited, env), time_limit, defaults=_FOR_ANY_ENVIRONMENT)


def _limited(env: Environment, tasks: Sequence[str], time_limit: int) -> Environment:
    return env.with_time_limit(time_limit)
