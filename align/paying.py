"""What the two `RedistributeReward` wrappers pay, by their options."""

import dataclasses
from typing import Any

import numpy as np

from align.errors import InputError, shown
from align.model import Model
from align.plans.plan import Plan
from align.plumbing.checks import check_number, check_type

# Of a plan's total, by default. The last step takes the pay back, and must stay a gain for a learner that discounts.
SHAPING_SHARE = 0.25


def reward_model(model: Any, correction: bool | None = None, profile: bool = False, discount: float = 1.0) -> Any:
    """A model's plan, unless its profile is asked for. Anything else with `init` and `step` pays as it is."""
    if not callable(getattr(model, "step", None)):
        raise InputError(f"model is {shown(model)}; give what align.fit_plan, align.fit or align.load returns")
    check_type("correction", correction, bool | np.bool_ | None, "True, False or None")
    check_type("profile", profile, bool | np.bool_, "True or False")
    if check_number("discount", discount, 0, 1) != 1 and not (correction or correction is None):
        raise InputError("discount does nothing with correction=False, which takes no pay back; give one of them")
    if profile and isinstance(model, Plan):
        raise InputError("a plan has no profile; leave profile=True out, or give what align.fit returns")
    paying = model.paid_plan if isinstance(model, Model) and not (correction or profile) else model
    if isinstance(paying, Plan) and correction is None:
        return dataclasses.replace(paying, total=SHAPING_SHARE * paying.total)
    return paying
