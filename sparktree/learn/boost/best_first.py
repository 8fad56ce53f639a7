"""Keeps trees that grow level by level within a number of leaves, as if their best leaf had split first."""

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import LEAF, Nodes
from sparktree.learn.criteria import Criterion
from sparktree.learn.objective import Objective


class BestFirst:
    """Keeps each tree within `leaves` by undoing its weakest splits. The builder calls it after each level.

    A split is worth what it saves, but no more than the split above it, without which it could not be made.
    Splitting the best leaf first makes exactly the splits that are worth the most. Every split has two
    branches, and the roots are the first nodes.
    """

    def __init__(self, roots: int, leaves: int, criterion: Criterion, objective: Objective) -> None:
        self._most_splits, self._criterion, self._objective = leaves - 1, criterion, objective
        #: For each node so far, its tree, and what it is worth or, until it is split, could be worth.
        self._tree, self._worth = np.arange(roots), np.full(roots, np.inf)

    def __call__(self, nodes: Nodes) -> Array:
        """Undoes the splits beyond each tree's budget, in place, and marks the nodes still worth searching.

        Those are the children of the splits that rank above the budget's last place. A child ranks below its
        parent, so no other node could get a place.
        """
        splits = np.flatnonzero(nodes.kind != LEAF)
        self._judge(nodes, splits[nodes.first_child[splits] >= len(self._tree)])

        # The sort is stable, so a split comes before an equal one under it.
        splits = splits[np.lexsort((-self._worth[splits], self._tree[splits]))]
        starts, counts = runs(self._tree[splits])
        rank = np.arange(1, len(splits) + 1) - np.repeat(starts, counts)
        first_children = nodes.first_child[splits[rank < self._most_splits]]
        nodes.make_leaves(splits[rank > self._most_splits])
        is_promising = np.zeros(len(nodes), bool)
        is_promising[first_children] = is_promising[first_children + 1] = True
        return is_promising

    def _judge(self, nodes: Nodes, new_splits: Array) -> None:
        """Finds the worth of the newest level's splits, and hands it down to their children."""
        new_splits = new_splits[np.argsort(nodes.first_child[new_splits])]
        first, objective = nodes.first_child[new_splits], self._objective
        whole, left, right = (
            (objective.sums(stats), objective.weight(stats))
            for stats in (nodes.stats[each].T for each in (new_splits, first, first + 1))
        )
        saved = self._criterion.merit(*left, *right) + self._criterion.baseline(*whole)
        self._worth[new_splits] = np.minimum(self._worth[new_splits], saved)
        self._tree = np.append(self._tree, self._tree[new_splits].repeat(2))
        self._worth = np.append(self._worth, self._worth[new_splits].repeat(2))
