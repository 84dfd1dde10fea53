"""What the two `RedistributeReward` wrappers pay, by their options."""

from typing import Any

import numpy as np

from align.errors import InputError, shown
from align.model import Model
from align.plans.plan import Plan
from align.plumbing.checks import check_type


def reward_model(model: Any, correction: bool = False, profile: bool = False) -> Any:
    """A model's plan, unless its profile is asked for. Anything else with `init` and `step` pays as it is."""
    if not callable(getattr(model, "step", None)):
        raise InputError(f"model is {shown(model)}; give what align.fit_plan, align.fit or align.load returns")
    for name, switch in ("correction", correction), ("profile", profile):
        check_type(name, switch, bool | np.bool_, "True or False")
    if profile and isinstance(model, Plan):
        raise InputError("a plan has no profile; leave profile=True out, or give what align.fit returns")
    return model.paid_plan if isinstance(model, Model) and not (correction or profile) else model
