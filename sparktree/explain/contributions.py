"""Exact Shapley contributions: how far each column moves a row's answer from the model's base value.

A feature that is absent from a coalition follows every branch by its share. If each feature is present
with probability t, a row reaches a node with the product, over the features on the path, of its factor:
(1 - t) × reach when absent + t × reach when present. A feature's Shapley value is the integral over t of
the answer's derivative by its own factor. That is a polynomial, so Gauss-Legendre quadrature is exact.

Tests are visited depth first, in groups: one at a time for many rows, and a whole level at a time for a few.
Arrays are (tests, rows), or (points, tests, rows) where they depend on t.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparktree.core.arrays import Array, runs, starts_of
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF, Nodes
from sparktree.core.routing import BLEND, Instances, apply_splits

#: A group's arrays fit the processor's cache. Those kept for a whole tree, or along a path, fit memory.
_CELLS_PER_GROUP = 2**16
_CELLS_KEPT = 2**22


def contributions(model: FittedModel, codes: Array, outputs: Array) -> Array:
    """An array (rows, used features + 1). With the base value, last, a row's values sum to its answer.

    `outputs` says for each row which column of the answers is meant. A forest's are the mean of its trees'.
    """
    nodes, values = model.scoring_nodes, np.zeros((codes.shape[1], len(codes) + 1))
    for root in range(model.num_trees):
        members = np.concatenate(nodes.levels(np.array([root])))
        leaves = members[nodes.kind[members] == LEAF]
        values[:, -1] += (nodes.weight[leaves] / nodes.weight[root] @ model.answers[leaves])[outputs]
        if len(members) > 1:
            tree = _Tree(nodes, model.answers, members[nodes.kind[members] != LEAF])
            for start in range(0, len(values), tree.block):
                rows = slice(start, start + tree.block)
                visit = _Visit(tree, codes[:, rows], outputs[rows])
                values[rows, :-1] += visit.run().T
    return values / model.num_trees


class _Tree:
    """One tree's tests, numbered level by level."""

    def __init__(self, nodes: Nodes, answers: Array, tests: Array) -> None:
        self.nodes, self.answers, self.tests, self.feature = nodes, answers, tests, nodes.feature[tests]
        starts, sizes = runs(nodes.depth[tests])
        self._levels = list(map(slice, starts, starts + sizes))

        children = nodes.children(tests)
        owners = np.repeat(np.arange(len(tests)), nodes.child_count[tests])
        shares, is_leaf = nodes.weight[children] / nodes.weight[tests[owners]], nodes.kind[children] == LEAF
        self.parent, self.share = np.append(0, owners[~is_leaf]), np.append(1.0, shares[~is_leaf])
        #: The tests right under test i are those from `first_below[i]` up to `first_below[i + 1]`.
        self.first_below = 1 + np.searchsorted(self.parent[1:], np.arange(len(tests) + 1))
        #: The answers of each test's leaves, by their shares: where a row that blends ends at this test.
        self.blended = np.add.reduceat(
            answers[children] * (shares * is_leaf)[:, None], starts_of(nodes.child_count[tests])
        )
        self.earlier = self._earlier_branches()

        points, weights = np.polynomial.legendre.leggauss((self._most_features_on_a_path() + 1) // 2)
        self.t, self.weights = (points[:, None, None] + 1) / 2, weights / 2
        kept = _CELLS_KEPT // max(len(tests), 4 * len(points) * len(starts))
        self.block = max(1, min(kept, _CELLS_PER_GROUP // len(points)))

    def _earlier_branches(self) -> Array:
        """For each test, the test on its path that comes right after the last one of the same feature.

        0, the root, if its feature has not been tested before.
        """
        earlier = np.arange(len(self.tests))
        seeking = earlier[1:].copy()
        while len(seeking := seeking[self.feature[self.parent[earlier[seeking]]] != self.feature[seeking]]):
            earlier[seeking] = self.parent[earlier[seeking]]
            seeking = seeking[earlier[seeking] > 0]
        return earlier

    def _most_features_on_a_path(self) -> int:
        features = (self.earlier == 0).astype(np.int64)
        for level in self._levels[1:]:
            features[level] += features[self.parent[level]]
        return int(features.max())


class _Visit:
    """One block of rows, taken through every test of one tree."""

    def __init__(self, tree: _Tree, codes: Array, outputs: Array) -> None:
        self.tree, self.outputs = tree, outputs
        # Rows share few codes, so tests are put to those, and the results spread to the rows.
        self.distinct, self.places = _distinct(codes)
        # The reach of each test along its parent's feature alone, when that is absent and when it is present.
        self.absent = np.ones((len(tree.tests), 1))
        self.present = np.ones((len(tree.tests), len(outputs)))
        self.totals = np.zeros(codes.shape)
        self.group = max(1, _CELLS_PER_GROUP // (len(tree.t) * len(outputs)))

    def run(self) -> Array:
        """An array (used features, rows)."""
        # Generators stand in for recursion, which a deep tree would exhaust.
        pending = [self._visit(slice(0, 1), np.ones((len(self.tree.t), 1, len(self.outputs))), [])]
        while pending:
            if below := next(pending[-1], None):
                pending.append(below)
            else:
                pending.pop()
        return self.totals

    def _visit(self, group: slice, reach: Array, sums: list[Array]) -> Iterator[Any]:
        """Credits the tests' features, and appends to `sums` the sum of reach × answer under each test."""
        tree = self.tree
        absent, present = self.absent[tree.earlier[group]], self.present[tree.earlier[group]]
        is_repeat = tree.earlier[group].any()
        factor = self._mix(absent, present) if is_repeat else absent
        others = np.divide(reach, factor, out=reach) if is_repeat else reach

        child = self._route(tree.tests[group])
        places = self.places[tree.feature[group]]
        blended = tree.blended[group].take(self.outputs, axis=1)
        end_absent, end_present = absent * blended, present * self._answer_here(group, child, places, blended)
        credit = (end_present - end_absent) * self._integral(others)
        under = self._mix(end_absent, end_present)
        under *= others

        for below in self._groups_below(group):
            above, share = tree.parent[below] - group.start, tree.share[below, None]
            taken = child[above]
            self.absent[below] = absent[above] * share
            gate = np.where(taken == BLEND, share, taken == tree.tests[below, None])
            np.multiply(present[above], _spread(gate, places[above]), out=self.present[below])
            entering = self._mix(self.absent[below], self.present[below])
            yield self._visit(below, others.take(above, axis=1) * entering, sums)
            deeper = sums.pop()
            _add_to(credit, above, self._slope(self.absent[below], self.present[below], entering, deeper))
            _add_to(under, above, deeper)

        if is_repeat:  # An earlier test of the feature is credited for these ends too, by an outdated factor.
            credit -= self._slope(absent, present, factor, under)
        _add_to(self.totals, tree.feature[group], credit)
        sums.append(under)

    def _groups_below(self, group: slice) -> Iterator[slice]:
        first, stop = self.tree.first_below[group.start], self.tree.first_below[group.stop]
        return (slice(at, min(at + self.group, stop)) for at in range(first, stop, self.group))

    def _mix(self, absent: Array, present: Array) -> Array:
        mixed = self.tree.t * (present - absent)
        mixed += absent
        return mixed

    def _slope(self, absent: Array, present: Array, factor: Array, under: Array) -> Array:
        """The integral of the derivative of `under` by one of its factors, which is used up."""
        return (present - absent) * self._integral(np.divide(under, factor, out=factor))

    def _integral(self, values: Array) -> Array:
        return np.einsum("q,qtr->tr", self.tree.weights, values)

    def _route(self, tests: Array) -> Array:
        """The child (or STAY or BLEND) at each of the tests, for each distinct code."""
        codes = self.distinct.shape[1]
        everywhere = Instances(np.tile(np.arange(codes), len(tests)), np.repeat(tests, codes))
        return apply_splits(self.tree.nodes, self.distinct, everywhere).child.reshape(-1, codes)

    def _answer_here(self, group: slice, child: Array, places: Array, blended: Array) -> Array:
        """The answer for the part of each row that goes on to no further test."""
        tree = self.tree
        node = np.where(child < 0, tree.tests[group, None], child)
        ends = (child < 0) | (tree.nodes.kind.take(node) == LEAF)
        answers = tree.answers.reshape(-1).take(_spread(node * tree.answers.shape[1], places) + self.outputs)
        if not ends.all():
            answers *= _spread(ends, places)
        blends = child == BLEND
        return np.where(_spread(blends, places), blended, answers) if blends.any() else answers


def _distinct(codes: Array) -> tuple[Array, Array]:
    """Each feature's distinct codes, padded with its first, and each row's place among them."""
    order = np.argsort(codes, axis=1, kind="stable")
    ascending = np.take_along_axis(codes, order, axis=1)
    ranks = np.cumsum(np.diff(ascending, axis=1, prepend=ascending[:, :1]) != 0, axis=1)
    distinct, places = np.repeat(ascending[:, :1], ranks.max() + 1, axis=1), np.empty_like(ranks)
    np.put_along_axis(distinct, ranks, ascending, axis=1)
    np.put_along_axis(places, order, ranks, axis=1)
    return distinct, places


def _spread(by_code: Array, places: Array) -> Array:
    """From (tests, distinct codes) to (tests, rows)."""
    return by_code.reshape(-1).take(places + by_code.shape[1] * np.arange(len(places))[:, None])


def _add_to(totals: Array, places: Array, values: Array) -> None:
    """Adds each test's values at its place in the totals. Places may repeat."""
    for test, place in enumerate(places.tolist()):
        total = totals[..., place, :]
        total += values[..., test, :]
