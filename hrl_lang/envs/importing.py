"""Opens a user's environment from its import path, its Gymnasium id or its registered name."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from hrl_lang.envs import conformance, registry
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError

_GYMNASIUM = "gymnasium:"


def resolve(source: Environment | str) -> Environment:
    """Returns the environment that `source` gives: an environment, a task, "gymnasium:ID", or an import path.

    It may also be a `gymnasium.Env` class. An import path is "package.module:name" or "file.py:name". It names an
    environment, or a callable that makes one, of this library or of Gymnasium.
    """
    env = _open(source) if isinstance(source, str) else source
    if isinstance(env, type) and issubclass(env, _gymnasium_class()):
        from hrl_lang.envs.adapters.hosted import from_gymnasium

        env = from_gymnasium(env)
    if isinstance(env, _gymnasium_class()):
        raise InputError("Training needs several Gymnasium instances; give the class, or from_gymnasium(function).")
    if isinstance(env, type):
        raise InputError(f"{env.__name__} is a class; give an instance, as in {env.__name__}().")
    conformance.check_types(env)
    return env


def _gymnasium_class() -> Any:
    """Returns `gymnasium.Env`, or no class at all if Gymnasium has not been imported."""
    return sys.modules["gymnasium"].Env if "gymnasium" in sys.modules else ()


def _open(name: str) -> Environment:
    if name in registry.ALL_TASKS:
        return registry.make(name)
    if name.startswith(_GYMNASIUM):
        from hrl_lang.envs.adapters.hosted import from_gymnasium  # Gymnasium is an optional extra.

        _add_to_path(Path.cwd())  # An id may name the module that registers it, as in "lab:Lab-v0".
        return from_gymnasium(name.removeprefix(_GYMNASIUM))
    return _import(name)


def _import(path: str) -> Environment:
    where, _, name = path.rpartition(":")
    if not where or not name.isidentifier():
        raise InputError(f"{path!r} is not an import path; write package.module:name, file.py:name or gymnasium:ID.")
    try:
        found = getattr(_module(where), name)
        env = found if isinstance(found, Environment) else found()
    except Exception as error:  # The user's code may raise anything.
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        raise InputError(f"Could not make {path} ({cause}); `python -c` will show where it fails.") from error
    if not isinstance(env, _gymnasium_class()):
        return env
    from hrl_lang.envs.adapters.hosted import from_gymnasium

    env.close()
    return from_gymnasium(found)


def _add_to_path(folder: Path) -> None:
    """Adds `folder` to `sys.path`, as `python` would. An installed command lacks the current and a file's folder."""
    if os.fspath(folder) not in sys.path:
        sys.path.append(os.fspath(folder))


def _module(where: str) -> ModuleType:
    file = Path(where).expanduser().resolve() if where.endswith(".py") else None
    _add_to_path(file.parent if file else Path.cwd())
    if file is None:
        return importlib.import_module(where)
    spec = importlib.util.spec_from_file_location(f"_environment_{file.stem}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # A worker process could not import it by this name.
    return module
