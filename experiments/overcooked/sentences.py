"""The script that labels the games, from what the cooks hold next."""

import numpy as np
from jaxtyping import Bool

from experiments.overcooked.kitchen import EMPTY, HATCH, ONION, PLATE, POT, SOUP
from experiments.overcooked.picture import COOKS

CLAUSES = ("fetch an onion", "fetch a plate", "collect the soup", "fill the pot", "serve the soup", "put it down")
HORIZON = 3  # Steps.


def label(
    holding: Bool[np.ndarray, "steps+1 2 things"], faced: Bool[np.ndarray, "steps+1 2 fixtures"], by_name: bool
) -> list[str]:
    """For each step, the next change in what each cook holds, if it comes within the horizon.

    "blue fetch a plate and green fill the pot" has two such changes, and "wait" none. Unless `by_name`, a sentence
    with one kind of change names no cook: "fetch a plate".
    """
    got = holding[1:] & ~holding[:-1]
    let_go, at_pot, at_hatch = got[..., EMPTY], faced[:-1, :, POT], faced[:-1, :, HATCH]
    kinds = [got[..., ONION], got[..., PLATE], got[..., SOUP], let_go & at_pot, let_go & at_hatch, let_go]
    changes = np.select(kinds, CLAUSES, "")
    sentences = []
    for step in range(len(changes)):
        coming = zip(COOKS, changes[step : step + HORIZON].T, strict=True)
        clauses = {cook: clause for cook, ahead in coming if (clause := next(filter(None, ahead), ""))}
        if not by_name and len(set(clauses.values())) == 1:
            sentences.append(str(next(iter(clauses.values()))))
        else:
            sentences.append(" and ".join(f"{cook} {clause}" for cook, clause in clauses.items()) or "wait")
    return sentences
