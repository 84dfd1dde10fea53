"""Step 3, first half: the guide tree, and the strategies that it holds."""

import collections
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from align.errors import InputError
from align.plumbing.checks import check_count

# Two branches are different strategies when the similarity between them is at most `MAX_CROSS_SIMILARITY` of that
# within each, and the difference is at least `MIN_SEPARATION` standard deviations of the pairs' similarities.
MAX_CROSS_SIMILARITY = 0.75
MIN_SEPARATION = 1.5
MIN_GROUPED = 0.75  # The share of the sequences that must be in a strategy before the others join the nearest one.
MAX_CUT = 32
MAX_COMPARED = 512  # At most this many evenly spaced sequences of a group are used to estimate its similarities.

Tree = Float[np.ndarray, "merges 4"]
"""SciPy's linkage format."""


def similarities(
    scores: Float[np.ndarray, "n n"], combine: Callable[..., np.ndarray] = lambda a, b: (a + b) / 2
) -> Float[np.ndarray, "n n"]:
    """Pair scores as a share of what the two score with themselves: 1 for identical sequences."""
    own = combine(scores.diagonal()[:, None], scores.diagonal()[None, :])
    return np.minimum(np.divide(scores, own, out=np.zeros_like(scores), where=own > 0), 1)


def guide_tree(scores: Float[np.ndarray, "n n"]) -> Tree:
    """Average linkage (UPGMA) of pair scores."""
    if len(scores) < 2:
        return np.zeros((0, 4))
    return hierarchy.linkage(squareform(1 - similarities(scores), checks=False), "average")


def branches(tree: Tree) -> list[np.ndarray]:
    """The leaves under every node: first the leaves themselves, last the root."""
    leaves = [np.array([leaf]) for leaf in range(len(tree) + 1)]
    for left, right in tree[:, :2].astype(int):
        leaves.append(np.concatenate([leaves[left], leaves[right]]))
    return leaves


def find_strategies(
    tree: Tree, scores: Float[np.ndarray, "n n"], sequences: Sequence[np.ndarray], count: int | None
) -> list[np.ndarray]:
    """Splits the sequences into `count` groups, or into as many as stand clearly apart. Largest first.

    Groups stand apart if the similarity between them is under 0.75 of that within the looser one, and 1.5 standard
    deviations below it. Their usual events must differ in more than one step, or in their order, so an optional step
    makes no strategy. Lone demonstrations join the nearest group.
    """
    if count is None:
        groups = _distinct_groups(tree, scores, sequences)
    elif (count := check_count("strategies", count)) <= len(scores):
        groups = _cut(tree, branches(tree), count)
    else:
        raise InputError(f"cannot find {count} strategies in {len(scores)} demonstrations; ask for 1 to {len(scores)}")
    return sorted(map(np.sort, groups), key=lambda group: (-len(group), group[0]))


def _cut(tree: Tree, leaves: list[np.ndarray], count: int) -> list[np.ndarray]:
    """The groups that remain when the last `count - 1` merges are undone."""
    undone = tree[len(tree) - count + 1 :, :2].astype(int).ravel()
    return [leaves[node] for node in undone if node <= len(leaves) - count] or [leaves[-1]]


def _distinct_groups(tree: Tree, scores: np.ndarray, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Returns the finest cut of the tree whose groups are all distinct. A lone sequence joins the nearest group."""
    leaves = branches(tree)
    # Measured against the shorter of a pair, so that an optional step does not make a strategy.
    overlap = similarities(scores, np.minimum)
    for count in range(min(len(scores), MAX_CUT), 1, -1):
        groups = [group for group in _cut(tree, leaves, count) if len(group) > 1]
        if (
            len(groups) > 1
            and sum(map(len, groups)) >= MIN_GROUPED * len(scores)
            and all(_are_separate(a, b, overlap) for a, b in itertools.combinations(groups, 2))
        ):
            steps = [_usual_events([sequences[member] for member in group]) for group in groups]
            if not any(itertools.starmap(_differ_in_one_step, itertools.combinations(steps, 2))):
                return _assign_ungrouped(groups, similarities(scores))
    return [leaves[-1]]


def _are_separate(a: np.ndarray, b: np.ndarray, similarity: np.ndarray) -> bool:
    a, b = (group[:: math.ceil(len(group) / MAX_COMPARED)] for group in (a, b))
    within = [similarity[np.ix_(group, group)][np.triu_indices(len(group), 1)] for group in (a, b)]
    between = similarity[np.ix_(a, b)].ravel()
    spread = np.sqrt(np.mean(np.concatenate([pairs - pairs.mean() for pairs in (*within, between)]) ** 2))
    looser = min(pairs.mean() for pairs in within)
    return between.mean() < min(MAX_CROSS_SIMILARITY * looser, looser - MIN_SEPARATION * spread)


def _usual_events(sequences: Sequence[np.ndarray]) -> list[int]:
    """Returns the events that most of the sequences have, sorted by the mean position of their first occurrence."""
    places = collections.defaultdict(list)
    for sequence in sequences:
        for event, first in zip(*np.unique(sequence, return_index=True), strict=True):
            places[int(event)].append(first / len(sequence))
    usual = {event: np.mean(own) for event, own in places.items() if len(own) > len(sequences) / 2}
    return sorted(usual, key=usual.__getitem__)


def _differ_in_one_step(a: list[int], b: list[int]) -> bool:
    """Returns whether the lists differ in just one step, which counts as noise although rare events score the most."""
    shared = set(a) & set(b)
    same_order = [event for event in a if event in shared] == [event for event in b if event in shared]
    return bool(shared) and same_order and max(len(a), len(b)) == len(shared) + 1


def _assign_ungrouped(groups: list[np.ndarray], similarity: np.ndarray) -> list[np.ndarray]:
    """Puts each sequence that is in no group into the one that it is most like."""
    nearest = np.argmax([similarity[group].mean(axis=0) for group in groups], axis=0)
    for label, group in enumerate(groups):
        nearest[group] = label
    return [np.flatnonzero(nearest == label) for label in range(len(groups))]
