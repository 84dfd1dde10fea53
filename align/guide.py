"""Step 3, first half: the guide tree, and the strategies that it holds."""

import numpy as np
from jaxtyping import Float
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from align.errors import InputError

# Two branches are different strategies when the similarity between them is at most `MAX_CROSS_SIMILARITY` of that
# within each, and the difference is at least `MIN_SEPARATION` standard deviations of the pairs' similarities.
MAX_CROSS_SIMILARITY = 0.8
MIN_SEPARATION = 3.0

Tree = Float[np.ndarray, "merges 4"]
"""SciPy's linkage format."""


def similarities(scores: Float[np.ndarray, "n n"]) -> Float[np.ndarray, "n n"]:
    """Pair scores as a share of the pair's mean score with itself: 1 for identical sequences."""
    own = (scores.diagonal()[:, None] + scores.diagonal()[None, :]) / 2
    return np.minimum(np.divide(scores, own, out=np.zeros_like(scores), where=own > 0), 1)


def guide_tree(similarity: Float[np.ndarray, "n n"]) -> Tree:
    """Average linkage (UPGMA)."""
    if len(similarity) < 2:
        return np.zeros((0, 4))
    return hierarchy.linkage(squareform(1 - similarity, checks=False), "average")


def branches(tree: Tree) -> list[np.ndarray]:
    """The leaves under every node: first the leaves themselves, last the root."""
    leaves = [np.array([leaf]) for leaf in range(len(tree) + 1)]
    for left, right in tree[:, :2].astype(int):
        leaves.append(np.concatenate([leaves[left], leaves[right]]))
    return leaves


def find_strategies(tree: Tree, similarity: Float[np.ndarray, "n n"], count: int | None) -> list[np.ndarray]:
    """Splits the sequences into `count` groups, or into as many as stand clearly apart. Largest first."""
    if count is None:
        groups = _adopt_strays(_distinct_branches(tree, similarity), similarity)
    elif not (isinstance(count, int | np.integer) and 1 <= count <= len(similarity)):
        raise InputError(f"cannot find {count} strategies in {len(similarity)} demonstrations; ask for 1 to that many")
    else:
        undone = tree[len(tree) - count + 1 :, :2].astype(int)
        leaves = branches(tree)
        roots = [node for node in undone.ravel() if node <= 2 * len(tree) - count + 1] or [-1]
        groups = [leaves[node] for node in roots]
    return sorted(map(np.sort, groups), key=lambda group: (-len(group), group[0]))


def _distinct_branches(tree: Tree, similarity: np.ndarray) -> list[np.ndarray]:
    """Works up the tree, keeping for each node the strategies below it; a lone sequence is never one."""
    leaves = branches(tree)
    found: list[list[np.ndarray]] = [[] for _ in similarity]
    for left, right in tree[:, :2].astype(int):
        below = found[left] + found[right]
        apart = all(_stand_apart(a, b, similarity) for a in found[left] for b in found[right])
        found.append(below if apart and len(below) > 1 else [leaves[len(found)]])
    return found[-1] or [leaves[-1]]


def _stand_apart(a: np.ndarray, b: np.ndarray, similarity: np.ndarray) -> bool:
    within = [similarity[np.ix_(group, group)][np.triu_indices(len(group), 1)] for group in (a, b)]
    between = similarity[np.ix_(a, b)].ravel()
    spread = np.sqrt(np.mean(np.concatenate([pairs - pairs.mean() for pairs in (*within, between)]) ** 2))
    looser = min(pairs.mean() for pairs in within)
    return between.mean() < min(MAX_CROSS_SIMILARITY * looser, looser - MIN_SEPARATION * spread)


def _adopt_strays(groups: list[np.ndarray], similarity: np.ndarray) -> list[np.ndarray]:
    """Puts each sequence that is in no group into the one that it is most like."""
    nearest = np.argmax([similarity[group].mean(axis=0) for group in groups], axis=0)
    for label, group in enumerate(groups):
        nearest[group] = label
    return [np.flatnonzero(nearest == label) for label in range(len(groups))]
