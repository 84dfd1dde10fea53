"""Step 5: a fitted model, which scores episodes and redistributes their returns."""

import dataclasses
import functools
import os
from collections.abc import Hashable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from align.dp.prefix import as_ids, prefix_scores, ragged_prefix_scores
from align.dp.rows import event_scores, extend
from align.errors import InputError, shown
from align.events import EventDefinition
from align.io import stored
from align.plans.plan import Plan
from align.plumbing.checks import check_path
from align.profile import Strategy
from align.redistribution import Redistribution


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model(Redistribution):
    """What `fit` learns. A pytree: pass it to jitted functions, or close over it.

    `score` and `redistribute` take events and run from Python. `rewards`, `init` and `step` take the ids that
    `encode` gives, and work under `jit`, `vmap` and `scan`.

    `subgoals`, `redistribute_all` and `save` are public too, and so are the fields `strategies`, `plan`, `alphabet`,
    `pssms`, `scale` and `definition`.
    """

    pssms: Float[Array, "strategies alphabet columns"]
    """One PSSM per strategy, padded with columns of zeros to the longest."""
    scale: float
    """The paper's `C`: the size of the demonstrations' mean return over their mean score."""
    alphabet: tuple[Hashable, ...] = dataclasses.field(metadata={"static": True})
    """The events of the demonstrations. An event's id is its index here."""
    strategies: tuple[Strategy, ...] = dataclasses.field(metadata={"static": True})
    """Largest first."""
    definition: EventDefinition = dataclasses.field(default_factory=EventDefinition)
    """How the command line turns a file's steps into events. No method here applies it."""
    plan: Plan | None = dataclasses.field(default=None, metadata={"static": True})
    """The same demonstrations' plan, if they have one."""

    def __repr__(self) -> str:
        return f"Model(events={len(self.alphabet)}, strategies={len(self.strategies)}, scale={self.scale})"

    def subgoals(self, threshold: float = 0.8) -> list[Hashable]:
        """The events, in order, that at least a share `threshold` of the largest strategy's members agree on."""
        return self.strategies[0].subgoals(threshold)

    @functools.cached_property
    def paid_plan(self) -> Plan:
        """The plan that the wrappers reward, with this model's ids: `plan`, or else the sub-goals in sequence."""
        if self.plan:
            return dataclasses.replace(self.plan, definition=self.definition)
        if not (subgoals := self.subgoals()):
            raise InputError(
                "the model's demonstrations share no step that could be rewarded; fit others, or pass profile=True"
            )
        return dataclasses.replace(Plan.line(subgoals, self.alphabet), definition=self.definition)

    def rewards(self, event_ids: Int[ArrayLike, "*batch T"]) -> Float[Array, "*batch T"]:
        """The rewards of a padded batch of episodes, without the correction."""
        scores = functools.reduce(jnp.maximum, [prefix_scores(pssm, event_ids) for pssm in self.pssms])
        return self.scale * jnp.diff(scores, prepend=0.0) if scores.size else scores

    def init(self) -> Float[Array, "strategies columns"]:
        """The carry at the start of an episode: one row of the alignment table per strategy."""
        return jnp.zeros_like(self.pssms[:, 0])

    def step(
        self, carry: Float[Array, "strategies columns"], event_id: Int[ArrayLike, ""]
    ) -> tuple[Float[Array, "strategies columns"], Float[Array, ""]]:
        """The next carry and this event's reward. A negative id is no event: same carry, no reward."""
        event_id = as_ids(event_id, single=True)
        if getattr(carry, "shape", None) != self.pssms.shape[::2]:
            raise InputError(f"the carry is {shown(carry)}; give what this model's init or step returned")
        rows, gain = _step(self.pssms, carry, event_id)
        return rows, self.scale * gain

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as versioned JSON, atomically."""
        fields = stored.Fields(self.pssms, self.scale, self.alphabet, self.strategies, self.definition, self.plan)
        stored.write(fields, check_path("path", path))

    @property
    def _reward_per_score(self) -> float:
        return float(self.scale)

    def _prefix_scores(self, episodes: Sequence[Int[np.ndarray, " _T"]]) -> list[Float[np.ndarray, " T+1"]]:
        by_strategy = [ragged_prefix_scores(pssm, episodes) for pssm in np.asarray(self.pssms)]
        return [np.append(0.0, np.max(scores, axis=0)) for scores in zip(*by_strategy, strict=True)]


def load(path: str | os.PathLike[str]) -> Model | Plan:
    """Reads a model or a plan that its `save` or `align-rudder` wrote, in this release or any before it."""
    found = stored.read(check_path("path", path))
    return found if isinstance(found, Plan) else Model(*found)


@jax.jit
def _step(pssms: Array, rows: Array, event: Array) -> tuple[Array, Array]:
    extended = jax.vmap(lambda row, pssm: extend(row, event_scores(pssm, event)))(rows, pssms)
    return extended, extended[:, -1].max() - rows[:, -1].max()
