"""A row's out-of-bag answer: the mean answer of the trees that did not draw it."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.cores import on_all_cores, row_ranges
from sparktree.core.routing import Instances
from sparktree.core.scoring import Scorer

_ROWS_PER_THREAD = 8192


class Votes:
    """Where some rows end in the trees of a forest, and which of those trees left each row out.

    `codes` has shape (features, rows), and `left_out` has shape (trees, rows).
    """

    def __init__(self, scorer: Scorer, codes: Array, left_out: Array) -> None:
        def walk(rows: slice) -> Instances:
            ends = Instances.join(list(scorer.ends(codes[:, rows])))
            return ends._replace(row=ends.row + rows.start)

        nodes, self._left_out = scorer.router.nodes, left_out
        tree = nodes.trees_of(nodes.levels(nodes.roots()))
        #: Where the rows end in every tree.
        self.all_ends = Instances.join(on_all_cores(walk, row_ranges(codes.shape[1], _ROWS_PER_THREAD)))
        #: How many trees left each row out.
        self.voters = left_out.sum(axis=0)
        ends = self.all_ends.where(left_out[tree.take(self.all_ends.node), self.all_ends.row])
        #: Where the rows end in the trees that left them out. Each row's weights add up to 1.
        self.ends = ends._replace(weight=ends.weights() / self.voters.take(ends.row))

    def answers(self, of_nodes: Array, are_probabilities: bool) -> Array:
        """Turns the nodes' answers into those of the rows, with shape (rows, outputs).

        A row that every tree drew gets zeros.
        """
        row, node, weight = self.ends.row, self.ends.node, self.ends.weights()
        sums = [np.bincount(row, column.take(node) * weight, len(self.voters)) for column in of_nodes.T]
        answers = np.stack(sums, axis=1).astype(np.float64, copy=False)
        if not are_probabilities:
            return answers
        # A bag that lacks a row has fewer rows of its class, so on a small table the trees that judge a row
        # would all lean against it. Scaling them to the class shares of the whole forest undoes that.
        roots = of_nodes[: len(self._left_out)]
        of_voters = np.einsum("tr,tc->rc", self._left_out, roots)
        answers *= roots.mean(axis=0) / np.where(of_voters > 0, of_voters, 1)
        return answers / np.maximum(answers.sum(axis=1, keepdims=True), 1e-300)
