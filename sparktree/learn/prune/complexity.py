"""Weakest-link pruning: the subtree that minimises impurity + alpha × leaves."""

import heapq

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import LEAF, Nodes


def critical_alphas(nodes: Nodes, savings: Array) -> Array:
    """Returns, for each node, the least alpha at which its split is pruned away.

    A split goes once alpha reaches what its subtree saves per added leaf. Parts of the subtree that go at a
    lower alpha are gone by then, and do not count.
    """
    levels = nodes.split_levels()
    alphas = np.zeros(len(nodes))
    first, count, saved = nodes.first_child.tolist(), nodes.child_count.tolist(), savings.tolist()
    # For each finished subtree, the parts that fall at different alphas: (-alpha, saving, leaves added).
    parts_under: dict[int, list[tuple[float, float, int]]] = {}
    for split in (split for splits in reversed(levels) for split in splits.tolist()):
        heaps = [parts_under.pop(child, []) for child in range(first[split], first[split] + count[split])]
        *smaller, parts = sorted(heaps, key=len)
        for part in (part for heap in smaller for part in heap):
            heapq.heappush(parts, part)
        saving, leaves = saved[split], count[split] - 1
        while parts and -parts[0][0] >= saving / leaves:  # A part that outlasts the split falls with it.
            _, its_saving, its_leaves = heapq.heappop(parts)
            saving, leaves = saving + its_saving, leaves + its_leaves
        alphas[split] = saving / leaves
        heapq.heappush(parts, (-saving / leaves, saving, leaves))
        parts_under[split] = parts
    parents = nodes.parents()
    for splits in levels[1:]:
        alphas[splits] = np.minimum(alphas[splits], alphas[parents[splits]])
    return alphas


def strongest_first(nodes: Nodes, alphas: Array) -> tuple[Array, Array, Array]:
    """Returns the splits by falling alpha, and the start and the length of each run that goes together."""
    splits = np.flatnonzero(nodes.kind != LEAF)
    splits = splits[np.argsort(-alphas[splits], kind="stable")]
    return splits, *runs(alphas[splits])


def best_alpha(nodes: Nodes, alphas: Array, validation_savings: Array) -> float:
    """Returns the alpha of the smallest subtree with the fewest validation errors."""
    splits, starts, _ = strongest_first(nodes, alphas)
    saved = np.concatenate([[0], np.cumsum(np.add.reduceat(validation_savings[splits], starts))])
    best = np.argmax(saved >= saved.max() * (1 - 1e-9))
    return max(0.0, float(np.append(alphas[splits[starts]], 0.0)[best]))


def prune_at(nodes: Nodes, alphas: Array, alpha: float) -> None:
    """Makes a leaf of each node whose critical alpha is at most `alpha`."""
    nodes.make_leaves(np.flatnonzero(alphas <= alpha * (1 + 1e-12)))
