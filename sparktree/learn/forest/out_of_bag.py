"""Judges a forest on a sample of its training rows, each by the trees that did not draw it."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedForest
from sparktree.core.losses import log_losses
from sparktree.core.nodes import Nodes
from sparktree.core.ranks import Ranks
from sparktree.core.scoring import Scorer
from sparktree.data.copies import copies_of, feature_hashes, merge_copies
from sparktree.learn.count.layout import Layout
from sparktree.learn.forest.samples import DistinctRows
from sparktree.learn.forest.votes import Votes
from sparktree.learn.objective import ClassCounts

#: Out-of-bag answers that follow the labels by fewer standard errors than this may do so by chance.
_LEAST_SIGNAL = 2.5


class OutOfBag:
    """Holds some training rows, and where they end in the trees.

    The cuts of `nodes` must still be the codes that training used, and not those of the finished model.
    """

    def __init__(self, nodes: Nodes, layout: Layout, rows: DistinctRows) -> None:
        assert layout.bagging is not None
        # Merging puts the rows in one order, so that the sums here do not depend on the partitioning.
        self._block = block = merge_copies(rows.block())
        self._nodes, self._objective = nodes, layout.objective
        self._has_classes = isinstance(layout.objective, ClassCounts)
        scorer = Scorer(nodes, nodes.stats, layout.widths)
        self.votes = Votes(scorer, block.codes, layout.bagging.left_out(block))

        #: For each row, its chance of being in the sample, and the weight that it stands for in the table.
        self.chances = rows.shares[rows.strata.of(block.labels)]
        self.weights = copies_of(block) / self.chances
        if block.weights is not None:
            self.weights *= block.weights / block.weights.max()
        #: The labels in the form of answers, with shape (rows, outputs). Numbers are in the objective's unit.
        self.actual = block.labels[:, None] / self._objective.unit
        if self._has_classes:
            self.actual = self.actual == np.arange(self._objective.outputs)
        self._judged_weights = self.weights * (self.votes.voters > 0)

    @property
    def is_empty(self) -> bool:
        """Whether every tree drew every row."""
        return not self.votes.voters.any()

    def errors(self, of_nodes: Array) -> Array:
        """Returns `actual` less the out-of-bag answers, or zeros for a row that every tree drew."""
        errors = self.actual - self._answers(of_nodes)
        return errors * (self.votes.voters[:, None] > 0)

    def squared_error(self, of_nodes: Array) -> float:
        """Returns the mean squared error under these node answers. For classes it is Brier's score."""
        return self._mean((self.errors(of_nodes) ** 2).sum(axis=1))

    def figures(self, forest: FittedForest) -> dict[str, float]:
        """Returns the figures by the names that they have in a model's `training`."""
        labels, figures = self._block.labels, {}
        if self._has_classes:
            answers = self._answers(forest.answers)
            figures["accuracy"] = self._mean(forest.decide(answers) == labels)
            figures["log_loss"] = self._mean(log_losses(labels.astype(np.int64), answers))
            if aucs := self._aucs(answers):
                figures["auc"] = sum(aucs) / len(aucs)
        else:
            errors, unit = self.errors(forest.answers)[:, 0], self._objective.unit
            figures = {"rmse": self._mean(errors**2) ** 0.5 * unit, "mae": self._mean(np.abs(errors)) * unit}
        # The last bits of a sum or a logarithm differ between NumPy versions, and the model file must not.
        rounded = {f"oob_{name}": float(f"{figure:.8g}") for name, figure in figures.items()}
        return {"oob_rows": int(copies_of(self._block)[self.votes.voters > 0].sum()), **rounded}

    def importances(self, of_nodes: Array, features: int) -> Array:
        """Returns each feature's importance, as a share, judged on the rows that each tree did not draw.

        A split moves each such row's answer from the parent's to a child's. It earns the covariance between
        those moves and the rows' labels, which on noise is 0 on average (Li and others, 2019). A feature's
        importance is what its splits earn, and never below 0. If the forest as a whole does no better than
        chance, all the shares are 0.
        """
        if not self._has_signal(of_nodes):
            return np.zeros(features)
        nodes, ends = self._nodes, self.votes.ends
        row, node, share = ends.row, ends.node, ends.weights()
        answers, weight = of_nodes / self._objective.unit, share * self.weights.take(row)
        at_ends = np.bincount(node, weight, len(nodes))
        label_sums = np.stack(
            [np.bincount(node, weight * each.take(row), len(nodes)) for each in self.actual.T]
        )
        arrived, label_sums = (nodes.over_leaves(each, nodes.roots()) for each in (at_ends, label_sums.T))

        earned = np.zeros(features)
        for splits in nodes.split_levels(nodes.roots()):
            children, parents = nodes.children(splits), splits.repeat(nodes.child_count[splits])
            surprise = label_sums[children] - arrived[children, None] * answers[parents]
            covariance = (surprise * (answers[children] - answers[parents])).sum(axis=1)
            earned += np.bincount(nodes.feature[parents], covariance, features)
        earned = np.maximum(earned, 0)
        return np.round(earned / (earned.sum() or 1.0), 9)

    def _answers(self, of_nodes: Array) -> Array:
        return self.votes.answers(of_nodes, self._has_classes) / self._objective.unit

    def _mean(self, of_rows: Array) -> float:
        return float(np.average(of_rows, weights=self._judged_weights))

    def _has_signal(self, of_nodes: Array) -> bool:
        answers, actual = (
            each - np.average(each, axis=0, weights=self._judged_weights)
            for each in (self._answers(of_nodes), self.actual)
        )
        products = (answers * actual).sum(axis=1) * self._judged_weights
        return bool(products.sum() > _LEAST_SIGNAL * np.sqrt((products**2 / copies_of(self._block)).sum()))

    def _aucs(self, answers: Array) -> list[float]:
        """Returns the AUC of each class against the rest, or with two classes that of the second."""
        _, alike = np.unique(feature_hashes(self._block), return_inverse=True)
        aucs = []
        for index in range(answers.shape[1] == 2, answers.shape[1]):
            scores, in_class = answers[:, index], self.actual[:, index]
            if (auc := self._auc(scores, in_class)) is None:
                continue
            # Rows with equal features get one answer from the forest, but different trees judge them here.
            # The difference between these two areas is what their pairs gain by not counting as ties.
            by_features, then_by_score = (self._auc(each, in_class) for each in (alike, alike + scores / 2))
            aucs.append(auc - ((then_by_score or 0) - (by_features or 0)))
        return aucs

    def _auc(self, scores: Array, in_class: Array) -> float | None:
        ranks = Ranks(len(scores))
        ranks.add(scores, self._judged_weights, in_class)
        return ranks.auc()
