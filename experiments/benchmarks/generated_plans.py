"""Random plans and scripted episodes of them, on which the settings of `align.fit_plan` were chosen."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from jaxtyping import Bool
from sklearn.metrics import roc_auc_score

import align
from align.plans.route import closure, direct_edges

Order = Bool[np.ndarray, "steps steps"]
Pairs = set[tuple[Hashable, Hashable]]

STRAY_EVENTS, STRAY_RATE, REDO_RATE = 20, 0.3, 0.03  # The rates are per step.


def random_order(rng: np.random.Generator, steps: int) -> Order:
    """Each step waits for one or two of the few before it, or sometimes for none."""
    direct = np.zeros((steps, steps), bool)
    for step in range(1, steps):
        direct[rng.integers(max(0, step - 4), step, rng.choice(3, p=[0.1, 0.55, 0.35])), step] = True
    return closure(direct)


def follow(rng: np.random.Generator, order: Order, habit: float = 0) -> list[int]:
    """Any ready step; or, with probability `habit`, the first of them, as people follow a written list."""
    left, steps = np.ones(len(order), bool), []
    while left.any():
        ready = np.flatnonzero(left & ~(left @ order))
        steps.append(int(ready[0] if rng.random() < habit else rng.choice(ready)))
        left[steps[-1]] = False
    return steps


def with_noise(rng: np.random.Generator, steps: Sequence[int]) -> list[str]:
    """Names the steps, and adds stray events and redone steps."""
    events = []
    for place, step in enumerate(steps):
        events += [f"stray {one}" for one in rng.integers(STRAY_EVENTS, size=rng.poisson(STRAY_RATE))]
        events.append(f"step {step}")
        if rng.random() < REDO_RATE:
            events.append(f"step {steps[int(rng.integers(place + 1))]}")
    return events


def spoil(rng: np.random.Generator, order: Order, steps: Sequence[int]) -> list[int]:
    """Drops a step, or moves one ahead of a step that it needs."""
    edges = direct_edges(order)
    earlier, moved = edges[rng.integers(len(edges))]
    rest = [step for step in steps if step != moved]
    if rng.random() < 0.5:
        rest.insert(rest.index(earlier), moved)
    return rest


def f1(found: Pairs, true: Pairs) -> float:
    return 2 * len(found & true) / (len(found) + len(true))


def recovery(plans: int = 50, demos: int = 10, seed: int = 0) -> Iterator[tuple[float, float]]:
    """The recall and the precision of the ordered pairs, on plans of 5 to 30 steps."""
    rng = np.random.default_rng(seed)
    for _ in range(plans):
        order = random_order(rng, int(rng.integers(5, 31)))
        plan = align.fit_plan([with_noise(rng, follow(rng, order)) for _ in range(demos)])
        true = {(f"step {i}", f"step {j}") for i, j in np.argwhere(order)}
        found = {(plan.steps[i], plan.steps[j]) for i, j in np.argwhere(plan.strategies[0].before)}
        yield len(found & true) / len(true), len(found & true) / len(found)


def like_people(plans: int = 60, seed: int = 0) -> Iterator[tuple[float, float]]:
    """The AUC from 3 episodes and the F1 of the direct edges from 6 to 20, with habits, and a slip in 1 of 10."""
    rng = np.random.default_rng(seed)
    for _ in range(plans):
        order = random_order(rng, int(rng.integers(7, 25)))
        walks = [follow(rng, order, habit=0.5) for _ in range(40)]
        good = [with_noise(rng, spoil(rng, order, walk) if rng.random() < 0.1 else walk) for walk in walks[:20]]
        bad = [with_noise(rng, spoil(rng, order, walk)) for walk in walks[20:]]
        scores = list(map(align.fit_plan(good[:3]).score, good[3:] + bad))
        plan = align.fit_plan(good[: rng.integers(6, 21)])
        true: Pairs = {(f"step {i}", f"step {j}") for i, j in direct_edges(order)}
        found = {(plan.steps[i], plan.steps[j]) for i, j in plan.edges}
        yield roc_auc_score([1] * 17 + [0] * 20, scores), f1(found, true)
