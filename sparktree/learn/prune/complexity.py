"""Weakest-link pruning: the subtree that minimises impurity + alpha × leaves."""

import heapq

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import LEAF, Nodes


def critical_alphas(nodes: Nodes, savings: Array) -> Array:
    """For each test, the least alpha at which it is pruned away."""
    levels = nodes.split_levels()
    alphas = np.zeros(len(nodes))
    first, count, saved = nodes.first_child.tolist(), nodes.child_count.tolist(), savings.tolist()
    # For each finished subtree, the parts that fall at different alphas: (-alpha, saving, leaves added).
    parts_under: dict[int, list[tuple[float, float, int]]] = {}
    for test in (test for tests in reversed(levels) for test in tests.tolist()):
        heaps = [parts_under.pop(child, []) for child in range(first[test], first[test] + count[test])]
        *smaller, parts = sorted(heaps, key=len)
        for part in (part for heap in smaller for part in heap):
            heapq.heappush(parts, part)
        saving, leaves = saved[test], count[test] - 1
        while parts and -parts[0][0] >= saving / leaves:  # A part that outlasts the test falls with it.
            _, its_saving, its_leaves = heapq.heappop(parts)
            saving, leaves = saving + its_saving, leaves + its_leaves
        alphas[test] = saving / leaves
        heapq.heappush(parts, (-saving / leaves, saving, leaves))
        parts_under[test] = parts
    parents = nodes.parents()
    for tests in levels[1:]:
        alphas[tests] = np.minimum(alphas[tests], alphas[parents[tests]])
    return alphas


def best_alpha(nodes: Nodes, alphas: Array, validation_savings: Array) -> float:
    """The alpha of the smallest subtree with the fewest validation errors."""
    tests = np.flatnonzero(nodes.kind != LEAF)
    tests = tests[np.argsort(-alphas[tests], kind="stable")]
    starts, _ = runs(alphas[tests])
    saved = np.concatenate([[0], np.cumsum(np.add.reduceat(validation_savings[tests], starts))])
    best = np.argmax(saved >= saved.max() * (1 - 1e-9))
    return max(0.0, float(np.append(alphas[tests[starts]], 0.0)[best]))


def prune_at(nodes: Nodes, alphas: Array, alpha: float) -> None:
    nodes.make_leaves(np.flatnonzero(alphas <= alpha * (1 + 1e-12)))
