"""A wrapper's model and event function as text, since Gymnasium and Minari store a wrapper's arguments as JSON."""

import pkgutil
import sys
from typing import Any

from align import rudder
from align.errors import InputError, shown
from align.io import stored, stored_plan
from align.model import Model
from align.plans.plan import Plan
from align.plumbing.documents import reading

_SOURCE = "the spec's model"


class Argument(str):
    """A string for JSON that also holds the original value, so that within a process a spec can rebuild a lambda."""

    value: Any


def _argument(text: str, value: Any) -> Argument:
    argument = Argument(text)
    argument.value = value
    return argument


def of_model(model: Plan | Model | rudder.Model) -> Argument:
    """Returns the model as the text that `model.save` would write."""
    kind: Any = stored_plan if isinstance(model, Plan) else stored if isinstance(model, Model) else rudder
    try:
        return _argument(kind.FORMAT.text(kind.to_json(model)), model)
    except InputError:  # The model's events cannot be saved, but the wrapper can still use it.
        return _argument(repr(model), model)


def of_events(events: Any) -> Argument | None:
    """Returns the event function as text: its import path, if it has one."""
    module, name = getattr(events, "__module__", ""), getattr(events, "__qualname__", type(events).__name__)
    importable = getattr(sys.modules.get(module), name, None) is events
    return None if events is None else _argument(f"{module}:{name}" if importable else f"<{name}>", events)


def model_from(given: Any) -> Any:
    if isinstance(given, Argument):
        return given.value
    if not (isinstance(given, str) and given.startswith("{")):
        return given
    document = stored.FORMAT.parse(given, _SOURCE, stored_plan.FORMAT, rudder.FORMAT)
    with reading(_SOURCE):
        found = (rudder if document["format"] == rudder.FORMAT.name else stored).from_json(document)
    return Model(*found) if isinstance(found, stored.Fields) else found


def events_from(given: Any) -> Any:
    if isinstance(given, Argument):
        return given.value
    try:
        return pkgutil.resolve_name(given) if isinstance(given, str) else given
    except (ValueError, ImportError, AttributeError):
        cure = "give a function, and define it at a module's top level for a stored spec to find"
        raise InputError(f"events is {shown(given)}, which cannot be imported; {cure}") from None
