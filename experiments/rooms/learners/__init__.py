"""The tabular learners, by the names that the result tables use."""

from experiments.rooms.learners.base import Learner
from experiments.rooms.learners.q_learning import CloningAndQ
from experiments.rooms.learners.redistributing import AlignRudder, Rudder
from experiments.rooms.learners.replaying import SQIL, DQfD

METHODS: dict[str, type[Learner]] = {
    "align_rudder": AlignRudder,
    "bc_q": CloningAndQ,
    "dqfd": DQfD,
    "rudder": Rudder,
    "sqil": SQIL,
}
