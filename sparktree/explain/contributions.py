"""Exact Shapley contributions: how far each feature moves a row's answer from the model's base value.

Imagine that each of a row's features is revealed with some chance t, and is otherwise hidden. At a split on a
revealed feature the row takes its own branch. At a split on a hidden one it takes a branch at random, by the
branches' shares of the training weight. The expected answer is then the base value at t = 0, and the row's
own answer at t = 1. A feature's Shapley value is the part of that change which comes from the rise of its own
chance (Owen, 1972).

By the chain rule, one split adds the product of three things to that part:

    the chance that the row reaches the split
    × how fast the chance rises that the split's feature is revealed, for a row that reaches it
    × how much the expected answer under the split differs between a revealed feature and a hidden one

A sweep down the levels finds the first two, and a sweep back up finds the third. For each feature the sum is
a polynomial in t, so its values at a few Gauss-Legendre points give its integral exactly.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparktree.core.arrays import Array, pack, starts_of
from sparktree.core.cores import on_all_cores, row_ranges
from sparktree.core.decision import class_index
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.routing import BLEND, STAY, Instances

#: So many pairs of a node and a row are worked on at a time, which keeps a level's arrays in the cache.
_PAIRS_AT_ONCE = 200_000


def contribution_names(model: FittedModel) -> list[str]:
    """Returns a name for each column of `contributions`: the used features, and then the base value."""
    names, base = [feature.name for feature in model.used_features], "(base)"
    while base in names:
        base += "_"
    return [*names, base]


def explained_classes(model: FittedModel, codes: Array, for_class: Any = None) -> Array:
    """Returns the index of the class that each row's contributions explain, or zeros for regression.

    Unless `for_class` names one, it is the positive class of two, and among more the row's predicted class.
    """
    rows = codes.shape[1]
    if model.is_regression and for_class is not None:
        raise SparktreeError(f"Contributions to the class {for_class!r} were asked of a regression model.")
    if for_class is not None:
        return np.full(rows, class_index(model.spec.label, for_class, "for_class"))
    if len(model.classes) > 2:
        return model.decide(model.answer(codes))
    return np.full(rows, model.positive_index or 0)


def contributions(model: FittedModel, codes: Array, for_class: Any = None) -> Array:
    """Returns the contributions of coded rows, with shape (rows, used features + 1). The base value is last.

    A row's values add up to its margin. For a tree or a forest, that is the predicted number or the
    probability of the class that `explained_classes` gives. For a booster it is the answer before the link.
    """
    rows, combination = codes.shape[1], model.combination
    outputs, signs = explained_classes(model, codes, for_class), np.ones(rows)
    if combination.link == "logistic":
        # The one output is the log odds of the second class, and the first class has their negative.
        outputs, signs = np.zeros_like(outputs), np.where(outputs, 1.0, -1.0)

    sums = np.zeros((rows, len(codes) + 1))
    tree_sizes = np.full(model.num_trees, len(model.nodes) / model.num_trees)
    for some in pack(tree_sizes * max(rows, 1), _PAIRS_AT_ONCE):
        trees = _Trees(model, np.arange(model.num_trees)[some])
        blocks = row_ranges(rows, max(1, _PAIRS_AT_ONCE // len(trees.nodes)))
        on_all_cores(partial(_add_block, trees, codes, outputs, sums), blocks)
    sums /= combination.divisor
    sums[:, -1] += combination.base[outputs]
    return sums * signs[:, None]


class _Level(NamedTuple):
    """The splits at one depth, and all their children."""

    #: Their positions among all the splits.
    splits: slice
    #: The children's positions among all the branches.
    branches: slice
    #: Which of those children are splits in their turn.
    inner: Array
    #: For each of these inner children, the position of its parent within this level.
    parent_of_inner: Array


class _Trees:
    """What the sweeps need to know about some trees. Nodes are listed level by level, the roots first.

    Every node but a root is also a branch, that of its parent which leads to it.
    """

    def __init__(self, model: FittedModel, roots: Array) -> None:
        nodes, self.router, self.values = model.scoring_nodes, model.scorer.router, model.answers
        levels = nodes.levels(roots)
        self.nodes, self.roots = np.concatenate(levels), len(roots)
        is_split = nodes.child_count[self.nodes] > 0
        self.splits, self.branches = self.nodes[is_split], self.nodes[self.roots :]
        self.feature, self.fan_out = nodes.feature[self.splits], nodes.child_count[self.splits]
        #: For each branch, the position of its split, and its share of that split's training weight.
        self.owner = np.repeat(np.arange(len(self.splits)), self.fan_out)
        self.share = (nodes.weight[self.branches] / nodes.weight[self.splits][self.owner])[:, None]
        #: For each split, the branch that leads to it. It is negative for a root.
        self.entry = np.flatnonzero(is_split) - self.roots
        self.earlier = self._earlier_splits()

        leaves = self.nodes[~is_split]
        root_weights = nodes.weight[roots][nodes.trees_of(levels)[~is_split]]
        self.base = nodes.weight[leaves] / root_weights @ self.values[leaves]

        self.levels: list[_Level] = []
        first_split = first_branch = 0
        for children in levels[1:]:
            branches = slice(first_branch, first_branch + len(children))
            splits = slice(first_split, int(self.owner[branches.stop - 1]) + 1)
            inner = np.flatnonzero(is_split[self.roots :][branches])
            self.levels.append(_Level(splits, branches, inner, self.owner[branches][inner] - first_split))
            first_split, first_branch = splits.stop, branches.stop

        # A polynomial of degree 2n - 1 needs n points, and each feature on a path adds one to the degree.
        points, weights = np.polynomial.legendre.leggauss(max(1, (self._most_features_on_a_path() + 1) // 2))
        self.t, self.weights = (points + 1) / 2, weights / 2

    def _earlier_splits(self) -> Array:
        """Returns, for each split, the split on its path that lies just below the last use of its feature.

        Take the nearest ancestor that splits on the same feature. The result is that ancestor's child on the
        way down, which may be the split itself, or the root if there is no such ancestor. What is known of
        the feature on entering that node still holds at the split. Results are positions in `splits`.
        """
        earlier = np.arange(len(self.splits))
        seeking = np.flatnonzero(self.entry >= 0)
        while len(seeking):
            parent = self.owner[self.entry[earlier[seeking]]]
            goes_on = self.feature[parent] != self.feature[seeking]
            seeking, parent = seeking[goes_on], parent[goes_on]
            earlier[seeking] = parent
            seeking = seeking[self.entry[parent] >= 0]
        return earlier

    def _most_features_on_a_path(self) -> int:
        features = (self.entry[self.earlier] < 0).astype(np.int64)
        for level in self.levels[1:]:
            features[level.splits] += features[self.owner[self.entry[level.splits]]]
        return int(features.max(initial=0))


def _add_block(trees: _Trees, codes: Array, outputs: Array, sums: Array, rows: slice) -> None:
    """Adds what these trees contribute to some rows."""
    codes, outputs = np.ascontiguousarray(codes[:, rows]), outputs[rows]
    sums[rows, -1] += trees.base[outputs]
    if not len(trees.splits):
        return
    everywhere = Instances.at_each(trees.splits, len(outputs))
    child = trees.router.visit(codes, everywhere).child.reshape(len(trees.splits), -1)
    # Revealing a feature changes the chance of each branch from its share to 1 or 0, unless the row blends.
    taken = child.take(trees.owner, axis=0)
    change = (taken == trees.branches[:, None]) - trees.share
    change[taken == BLEND] = 0

    credits = _sweep_up(trees, _sweep_down(trees, change), change, child == STAY, outputs)
    cells = trees.feature[:, None] + np.arange(len(outputs)) * len(codes)
    sums[rows, :-1] += np.bincount(cells.ravel(), credits.ravel(), codes.size).reshape(len(outputs), -1)


def _sweep_down(trees: _Trees, change: Array) -> list[tuple[Array, Array]]:
    """Returns two arrays of chances for each level, from the roots down, at each of the points t.

    The first is the chance that a row reaches each split. The second is the chance that the split's feature
    is revealed, given that the row has reached it. Both broadcast to shape (points, splits, rows).

    `change` has shape (branches, rows). It says how much revealing the feature adds to each branch's chance.
    """
    t = trees.t[:, None, None]
    # A row that has taken its own branch at earlier splits on a feature has probably had that feature
    # revealed, and one that has strayed has not. The evidence is the factor on the odds, by Bayes' rule.
    evidence_on_entry = np.ones((len(trees.splits), change.shape[1]))
    reach, chances = np.ones((1, trees.levels[0].splits.stop, 1)), []
    for level in trees.levels:
        evidence = evidence_on_entry.take(trees.earlier[level.splits], axis=0)
        revealed = t * evidence
        revealed /= revealed + (1 - t)
        chances.append((reach, revealed))

        parent, inner = level.parent_of_inner, level.branches.start + level.inner
        share, inner_change = trees.share[inner], change.take(inner, axis=0)
        below = slice(level.splits.stop, level.splits.stop + len(inner))
        evidence_on_entry[below] = evidence.take(parent, axis=0) * (1 + inner_change / share)
        chance_of_branch = revealed.take(parent, axis=1)
        chance_of_branch *= inner_change
        chance_of_branch += share
        reach = np.multiply(chance_of_branch, reach.take(parent, axis=1), out=chance_of_branch)
    return chances


def _sweep_up(
    trees: _Trees, chances: list[tuple[Array, Array]], change: Array, stays: Array, outputs: Array
) -> Array:
    """Returns what each split contributes to its feature, with shape (splits, rows).

    `stays` has that shape too, and marks where a row's category has no branch, so that it ends at the split.

    `chances` is the result of `_sweep_down`, and is used up: its arrays are overwritten and the list is
    emptied.
    """
    credits = np.empty(stays.shape)
    # The chance p that a feature is revealed rises with t at the rate p (1 - p) / (t (1 - t)).
    weights = trees.weights / (trees.t * (1 - trees.t))
    expected = np.zeros((len(trees.t), 0, len(outputs)))
    for level in reversed(trees.levels):
        reach, revealed = chances.pop()
        own_values = trees.values[trees.branches[level.branches, None], outputs]
        of_children = np.repeat(own_values[None], len(trees.t), axis=0)
        of_children[:, level.inner] = expected

        fan_out = trees.fan_out[level.splits]
        if_hidden = _sum_by_split(of_children * trees.share[level.branches], fan_out)
        of_children *= change[level.branches]
        difference = _sum_by_split(of_children, fan_out)
        if stays[level.splits].any():
            difference += stays[level.splits] * trees.values[trees.splits[level.splits, None], outputs]

        difference *= revealed
        expected = np.add(if_hidden, difference, out=if_hidden)
        difference *= np.subtract(1, revealed, out=revealed)
        difference *= reach
        credits[level.splits] = np.einsum("p,psr->sr", weights, difference)
    return credits


def _sum_by_split(of_branches: Array, fan_out: Array) -> Array:
    """Turns an array of shape (points, branches, rows) into one of shape (points, splits, rows)."""
    if (fan_out == 2).all():
        return of_branches[:, 0::2] + of_branches[:, 1::2]
    return np.add.reduceat(of_branches, starts_of(fan_out), axis=1)
