"""Lays out the splits of all a model's trees as flat arrays, for the walk to look up.

A row's position is the number of the split that it has reached or, once it has ended at a node, -1 - node.
A split sends a row to `next[first[split] + offset]`. Splits are numbered by how they find that offset:

1. Those that compare come first. The offset is 1 for an input above the split's cut, and else 0.
2. Then come splits with an entry for every category. The offset is the category's code.
3. The last name only a few of many categories. The offset is the code's place in that list, or else 0.
"""

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING
from sparktree.export.tables.inputs import Input, cuts_of

#: A split has an entry for every category, unless it names under a quarter of more than 64.
_FEW_CATEGORIES, _SMALL_PART = 64, 4


class Tables:
    """The arrays. Unless a comment says otherwise, they have shape (splits,)."""

    def __init__(self, model: FittedModel) -> None:
        self._nodes = nodes = model.scoring_nodes
        compared = np.flatnonzero((nodes.kind == CUT) | (nodes.kind == IS_MISSING))
        grouped = np.flatnonzero(nodes.kind == GROUPS)
        named = np.bincount(nodes.lookups(grouped)[0], minlength=len(grouped))
        known = np.array([len(each.values) for each in model.used_features], int)[nodes.feature[grouped]]
        is_listed = known > np.maximum(_FEW_CATEGORIES, _SMALL_PART * named)
        coded, listed = grouped[~is_listed], grouped[is_listed]

        #: The node of each split.
        self.splits = splits = np.concatenate([compared, coded, listed])
        #: The numbers of the first split of the second sort, and of the third.
        self.first_coded, self.first_listed = len(compared), len(compared) + len(coded)
        #: The position of a row that has reached each node, with shape (nodes,).
        self.positions = -1 - np.arange(len(nodes))
        self.positions[splits] = np.arange(len(splits))

        keys = 2 * nodes.feature[splits] + (nodes.kind[splits] == IS_MISSING)
        #: `input` is the place, among `inputs`, of the double that each split reads.
        distinct, self.input = np.unique(keys, return_inverse=True)
        self.inputs = [Input(key // 2, bool(key % 2)) for key in distinct.tolist()]
        #: The cut of each split that compares.
        self.cut = self._cuts(model, compared)

        has_default = nodes.default[splits] > 0
        default = self.positions[nodes.first_child[splits] + nodes.default[splits] - 1]
        #: Where a null input goes: to the default branch or, if the row blends there, to None.
        self.unknown = np.where(has_default, default, None)  # type: ignore[call-overload]
        sizes = np.concatenate([np.full(len(compared), 2), known[~is_listed] + 1, named[is_listed] + 1])
        self.first = starts_of(sizes)
        #: A category that a split does not name takes the default branch or, failing that, ends there.
        self.next = np.repeat(np.where(has_default, default, -1 - splits), sizes)
        self._link(compared, 0, 0)
        self._link(compared, 1, 1)
        owners, codes, branches = nodes.lookups(coded)
        self._link(coded[owners], codes, branches)
        owners, codes, branches = nodes.lookups(listed)
        starts = starts_of(named[is_listed])
        self._link(listed[owners], 1 + np.arange(len(owners)) - starts[owners], branches)
        #: The codes that each split of the third sort names.
        self.listed = np.split(codes, starts[1:])

    def branches(self) -> list[list[dict[str, float]]]:
        """Lists, for each split, the positions `n` that a blended row goes on to, and their shares `w`."""
        nodes = self._nodes
        children, counts = nodes.children(self.splits), nodes.child_count[self.splits]
        shares = nodes.weight[children] / np.repeat(nodes.weight[self.splits], counts)
        parts = [
            {"n": n, "w": w} for n, w in zip(self.positions[children].tolist(), shares.tolist(), strict=True)
        ]
        return [parts[start : start + count] for start, count in zip(starts_of(counts), counts, strict=True)]

    def _link(self, nodes: Array, offsets: Array | int, branches: Array | int) -> None:
        """Makes these offsets of these nodes' splits lead down these branches."""
        children: Array = self._nodes.first_child[nodes] + branches
        entries: Array = self.first[self.positions[nodes]] + offsets
        self.next[entries] = self.positions[children]

    def _cuts(self, model: FittedModel, compared: Array) -> Array:
        """Returns the threshold of each of the `compared` splits, as a double.

        A split that asks whether a value is missing cuts at 0, below the 1 of a value that is present.
        """
        nodes = self._nodes
        by_feature = [[0, *([] if each.categorical else cuts_of(each))] for each in model.used_features]
        starts = starts_of(np.array([len(cuts) for cuts in by_feature], int))
        codes = np.where(nodes.kind[compared] == CUT, nodes.cut[compared], 0)
        every_cut = np.array([cut for cuts in by_feature for cut in cuts], np.float64)
        return every_cut[starts[nodes.feature[compared]] + codes]
