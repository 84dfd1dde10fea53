"""A checksum of the user's own code behind an environment, so that an edit makes it another environment."""

import ast
import contextlib
import dataclasses
import dis
import functools
import inspect
import sys
import sysconfig
import textwrap
import types
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from hrl_lang.envs import identity
from hrl_lang.envs.protocol import Environment

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_FOR_PEOPLE = "render", "describe", "briefing", "keyboard_controls", "play_status", "close"
_CONSTANTS = int, float, str, np.ndarray, np.generic, jax.Array


def checksum(env: Environment) -> int:
    """Returns a checksum of the methods and the functions and constants they use, without comments or rendering."""
    found: dict[str, Any] = {}
    assigned: set[str] = set()  # These are variables, such as counters.

    def visit(name: str, thing: Any) -> None:
        thing = _function_of(thing)
        if _is_constant(thing):
            found[name] = thing
        elif _is_code(thing) and thing.__qualname__ not in found:
            found[thing.__qualname__] = "" if isinstance(thing, type) else _source(thing)
            for part in _parts(thing, assigned):
                visit(*part)

    for thing in _things_in(env):
        for one in (thing, *type(thing).__mro__):
            visit("", one)
    kept = [found[name] for name in sorted(found) if name.rpartition(".")[2] not in assigned]
    return identity.checksum(kept, lambda thing, _: type(thing).__name__)


def _things_in(thing: Any) -> Iterator[Any]:
    """Yields the environment, and all that it wraps or holds."""
    if not _is_constant(thing):
        yield thing
    if isinstance(thing, Environment):
        for field in dataclasses.fields(thing):
            yield from _things_in(getattr(thing, field.name))
        yield from thing.foreign_code


def _parts(thing: type | types.FunctionType, assigned: set[str]) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, type):
        own = {name: part for name, part in vars(thing).items() if not name.startswith(_FOR_PEOPLE)}
        yield from (
            (f"{thing.__qualname__}.{name}", own[name]) for name in own if name[:2] != "__" or name == "__init__"
        )
        return
    names = set()
    for instruction in _instructions(thing.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD"):
            names.add(instruction.argval)
        elif instruction.opname in ("STORE_GLOBAL", "STORE_ATTR"):
            assigned.add(instruction.argval)
    for name in names & thing.__globals__.keys():
        yield name, (used := thing.__globals__[name])
        if isinstance(used, types.ModuleType) and _is_the_users(used.__name__):
            yield from ((f"{name}.{inner}", vars(used)[inner]) for inner in names & vars(used).keys())


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _instructions(inner) if isinstance(inner, types.CodeType) else ()


def _function_of(thing: Any) -> Any:
    if isinstance(thing, property | functools.cached_property | functools.partial):
        thing = thing.fget if isinstance(thing, property) else thing.func
    return inspect.unwrap(thing) if callable(thing) and "__wrapped__" in dir(thing) else thing


def _is_constant(thing: Any) -> bool:
    return all(map(_is_constant, thing)) if isinstance(thing, tuple) else isinstance(thing, _CONSTANTS)


def _is_code(thing: Any) -> bool:
    return isinstance(thing, type | types.FunctionType) and _is_the_users(thing.__module__)


def _is_the_users(module: str | None) -> bool:
    path = getattr(sys.modules.get(module or ""), "__file__", None)
    if path is None:
        return module == "__main__"  # As in a notebook.
    return not path.startswith(_INSTALLED) and str(module).partition(".")[0] not in ("hrl_lang", "align")


def _source(function: types.FunctionType) -> str:
    with contextlib.suppress(OSError, SyntaxError):  # Generated code has none, and a lambda may have half a statement.
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    return ""
