"""One row of global alignment with affine gaps (Gotoh)."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from align.dp.tuning import running_max, shift
from align.plumbing.minmax import larger

IMPOSSIBLE = -1e30

# A move's low bits give the direction from which a cell's best path arrives. Its high bits say whether a gap that
# arrives at the cell also opens there.
MATCH, DOWN, ACROSS = 0, 1, 2
ARRIVAL, DOWN_OPENS, ACROSS_OPENS = 3, 4, 8


class Edge(NamedTuple):
    """Scores along a row or a column of the table: of the best path, and of the best that leaves it in a gap."""

    best: Array
    in_gap: Array


class GapCosts(NamedTuple):
    """What gaps cost along one of the two things aligned, per position.

    Leaving position `i` unmatched costs `extend[i]`. Starting such a run while the other side rests after its
    position `j` costs `open[i] * other.site[j]` more.
    """

    open: Array
    extend: Array
    site: Array


def advance(
    above: Edge,
    left: Edge,
    corner: Float[Array, ""],
    scores: Float[Array, " columns"],
    down: GapCosts,
    across: GapCosts,
    travelled: Float[Array, " columns"],
) -> tuple[Edge, Edge, UInt8[Array, " columns"]]:
    """Fills a row from the row `above`, the cell to its `left` and the `corner` between them.

    `down` holds this row's costs and `across` the columns'; `travelled` is the running sum of `across.extend`.
    Returns the row, its last cell, and the moves. Gaps win ties, so events that score 0 are never paired for nothing.
    """
    opened = above.best - down.open * across.site
    going_down = larger(opened, above.in_gap) - down.extend
    matched = shift(above.best, corner) + scores
    entered = larger(matched, going_down)

    # Adding the distance travelled makes every start of a gap comparable at every later column.
    starts = shift(entered + travelled, left.best) - across.open * down.site
    best_start = larger(running_max(starts), left.in_gap)
    going_across = best_start - travelled
    best = larger(entered, going_across)

    arrival = jnp.where(going_across >= entered, ACROSS, jnp.where(going_down >= matched, DOWN, MATCH))
    moves = arrival + DOWN_OPENS * (opened >= above.in_gap) + ACROSS_OPENS * (starts >= best_start)
    return Edge(best, going_down), Edge(best[-1], going_across[-1]), moves.astype(jnp.uint8)
