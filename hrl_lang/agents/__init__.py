"""The network, its heads, the hierarchy, and trained agents."""

from typing import Literal

Role = Literal["low", "high", "flat"]
# The networks of each kind of agent, in the order of their training.
ROLES: dict[str, tuple[Role, ...]] = {"hierarchical": ("low", "high"), "flat": ("flat",)}
