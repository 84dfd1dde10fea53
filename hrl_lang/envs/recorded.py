"""Replaces the environment when there are only demonstrations. It has their specs, and cannot be stepped."""

from flax import struct
from jaxtyping import Array, PRNGKeyArray, PyTree

from hrl_lang.envs.protocol import Environment, Outcome, Spec, State


class Recorded(Environment):
    blank: PyTree  # An observation.
    actions: Spec = struct.field(pytree_node=False)
    names: tuple[tuple[str, tuple[int, int]], ...] = struct.field(pytree_node=False, default=())

    @property
    def action_spec(self) -> Spec:
        return self.actions

    @property
    def named_entries(self) -> dict[str, tuple[int, int]]:
        return dict(self.names)

    def start(self, key: PRNGKeyArray) -> State:
        return self.blank

    def observe(self, state: State) -> PyTree:
        return state

    def advance(self, state: State, action: Array) -> tuple[State, Outcome]:
        raise NotImplementedError("Recorded episodes cannot be played.")
