"""What the two `RedistributeReward` wrappers pay, by their options."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from align.errors import InputError, shown
from align.model import Model
from align.plans.plan import Plan
from align.plumbing.checks import check_number, check_type

# Of a plan's total, by default. The last step takes the pay back, and must stay a gain for a learner that discounts.
SHAPING_SHARE = 0.25
# Of all rewards, by default. A critic learns to cancel shaping, and at a gain of 1 PPO's does so before the policy has
# followed it. The task's reward must grow too, or taking the pay back would outweigh a win.
GAIN = 20.0


class Terms(NamedTuple):
    """How a model's pay and the task's reward make the wrapper's."""

    gain: float
    """Multiplies every reward."""
    keeps_reward: bool
    """Whether the task's reward is paid as it comes."""
    settles: bool
    """Whether a terminated episode's last step makes up the difference from the task's return."""
    settles_at_limit: bool
    """Whether a time limit does too, and is therefore reported as termination."""


def reward_terms(correction: bool | None = None, keep_reward: bool | None = None, discount: float = 1.0) -> Terms:
    """A time limit stays a truncation wherever a learner that bootstraps there still finds the best policy.

    It cannot without a discount, since idling for ever would keep the pay; nor if the task's reward is still owed.
    """
    check_type("correction", correction, bool | np.bool_ | None, "True, False or None")
    check_number("discount", discount, 0, 1)
    check_type("keep_reward", keep_reward, bool | np.bool_ | None, "True or False")
    keeps_reward = not correction if keep_reward is None else bool(keep_reward)
    if correction is None:
        return Terms(GAIN, keeps_reward, True, discount == 1 or not keeps_reward)
    return Terms(1.0, keeps_reward, bool(correction), bool(correction))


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
