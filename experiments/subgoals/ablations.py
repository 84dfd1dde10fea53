"""Takes away the parts of the main job that have no setting."""

import contextlib
from collections.abc import Mapping
from unittest import mock

from jaxtyping import Array, Float

from hrl_lang.agents.inputs import Grid
from hrl_lang.goals import task


def without(method: str) -> contextlib.AbstractContextManager:
    if method == "no_carry_over":
        return mock.patch.object(task, "CARRY_OVER", 0.0)
    if method == "plain_grids":
        return mock.patch.object(Grid, "__call__", _cell_by_cell)
    return contextlib.nullcontext()


def _cell_by_cell(
    grid: Grid, parts: Mapping[str, Array], batch: tuple[int, ...]
) -> Float[Array, "*batch cells planes"]:
    """A plane for each category, neither centred on the agent nor summed by sector."""
    return grid.split(parts[grid.part], len(batch)).reshape(*batch, -1, len(grid.planes))
