"""How the options of the two `RedistributeReward` wrappers determine their rewards."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from align.errors import InputError, shown
from align.model import Model
from align.plans.plan import Plan
from align.plumbing.checks import check_number, check_type

# The default shaping reward, as a share of a plan's total. The last step subtracts the shaping reward again, and must
# still be a gain for a learner that discounts.
SHAPING_SHARE = 0.25
# The default factor on all rewards. A critic learns to cancel shaping, and with a factor of 1 PPO's critic does so
# before the policy has followed it. The task's reward is scaled too, or subtracting the shaping would outweigh a win.
GAIN = 20.0


class Terms(NamedTuple):
    """How the wrapper combines a model's reward with the task's reward."""

    gain: float
    """Multiplies every reward."""
    keeps_reward: bool
    """Whether the task's reward is paid as it comes."""
    settles: bool
    """Whether a terminated episode's last step makes up the difference from the task's return."""
    settles_at_limit: bool
    """Whether a time limit does too, and is therefore reported as termination."""


def reward_terms(correction: bool | None = None, keep_reward: bool | None = None, discount: float = 1.0) -> Terms:
    """Returns how a wrapper with these options combines rewards.

    A time limit stays a truncation wherever a learner that bootstraps there still finds the best policy.
    That fails without a discount, because idling forever would keep the shaping reward. It also fails if the task's
    reward has been withheld until the end.
    """
    check_type("correction", correction, bool | np.bool_ | None, "True, False or None")
    check_number("discount", discount, 0, 1)
    check_type("keep_reward", keep_reward, bool | np.bool_ | None, "True or False")
    keeps_reward = not correction if keep_reward is None else bool(keep_reward)
    if correction is None:
        return Terms(GAIN, keeps_reward, True, discount == 1 or not keeps_reward)
    return Terms(1.0, keeps_reward, bool(correction), bool(correction))


def reward_model(model: Any, correction: bool | None = None, profile: bool = False, discount: float = 1.0) -> Any:
    """Returns the model to reward with: a `Model`'s plan, unless its profile is asked for.

    Any other object with `init` and `step` is used directly.
    """
    if not callable(getattr(model, "step", None)):
        raise InputError(f"model is {shown(model)}; give what align.fit_plan, align.fit or align.load returns")
    check_type("correction", correction, bool | np.bool_ | None, "True, False or None")
    check_type("profile", profile, bool | np.bool_, "True or False")
    if check_number("discount", discount, 0, 1) != 1 and not (correction or correction is None):
        raise InputError(
            "discount has no effect with correction=False, which never takes a reward back; give one of them"
        )
    if profile and isinstance(model, Plan):
        raise InputError("a plan has no profile; leave profile=True out, or give what align.fit returns")
    paying = model.paid_plan if isinstance(model, Model) and not (correction or profile) else model
    if isinstance(paying, Plan) and correction is None:
        return dataclasses.replace(paying, total=SHAPING_SHARE * paying.total)
    return paying
