"""Judges a forest on its training rows, each by the trees that did not draw it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparktree.core.answers import smoothed_answers
from sparktree.core.arrays import Array, round_to, runs, sum_by
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import Nodes, pair, unpair
from sparktree.core.router import Router
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.data.copies import row_hashes
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.learn.draws import MOST_COPIES
from sparktree.learn.objective import ClassCounts, exact_step

#: Probabilities that agree in their first 8 bits count as ties in the AUC.
_DROPPED_BITS = 44
_INSTANCES_AT_ONCE = 4_000_000
_LEAST_PROBABILITY = 1e-15
#: More than a row's log loss, or its squared error in measured labels.
_MOST_LOSS = 64


class _LeftOut(NamedTuple):
    """Rows that some tree did not draw, and where they end in those trees."""

    block: Block
    #: Each row's weights add up to 1.
    ends: Instances

    def answers(self, of_nodes: Array) -> Array:
        """One column per row."""
        shares = (column.take(self.ends.node) * self.ends.weights() for column in of_nodes.T)
        return np.stack([np.bincount(self.ends.row, each, len(self.block.labels)) for each in shares])


@dataclass(frozen=True)
class OutOfBag:
    #: The fitted nodes, but with their cuts in the codes of training.
    nodes: Nodes
    layout: Layout
    #: Has the forest's costs and threshold.
    decider: FittedModel

    def squared_errors(self, smoothings: Sequence[float], block: Block) -> KeyedSums:
        """Of the answers under each smoothing. For classes this is Brier's score."""
        objective, errors = self.layout.objective, np.zeros(len(smoothings))
        for left_out in self._left_out(block):
            labels, weight = left_out.block.labels, self._weights(left_out.block)
            actual = labels == np.arange(objective.outputs)[:, None] if self._has_classes else labels
            for at, smoothing in enumerate(smoothings):
                answers = left_out.answers(smoothed_answers(self.nodes, not self._has_classes, smoothing))
                squares = (((answers - actual) / objective.unit) ** 2).sum(axis=0)
                errors[at] += self._exact(weight * squares).sum()
        return KeyedSums(np.arange(len(smoothings)), errors[None])

    def count(self, of_nodes: Array, block: Block) -> KeyedSums:
        """Four totals under the keys 0 and 1, and each class's ranks under pair(class + 1, score)."""
        objective, total = self.layout.objective, RunningSum([KeyedSums(np.arange(2), np.zeros((2, 2)))])
        for left_out in self._left_out(block):
            labels, answers = left_out.block.labels, left_out.answers(of_nodes)
            weight = self._weights(left_out.block)
            if self._has_classes:
                of_actual = np.maximum(answers[labels, np.arange(len(labels))], _LEAST_PROBABILITY)
                measures = self.decider.decide(answers.T) == labels, -np.log(of_actual)
            else:
                error = np.abs(answers[0] - labels) / objective.unit
                measures = error, error**2
            rows = len(labels) if left_out.block.frequencies is None else left_out.block.frequencies.sum()
            sums = [rows, weight.sum(), *(self._exact(weight * each).sum() for each in measures)]
            total.add(KeyedSums(np.arange(2), np.reshape(sums, (2, 2))))
            for index in range(objective.outputs == 2, objective.outputs) if self._has_classes else ():
                total.add(_ranks(index, answers[index], labels == index, weight))
        return total.result()

    def figures(self, counted: KeyedSums) -> dict[str, float]:
        """From `count`, as a model's `training` names them. Empty if every tree drew every row."""
        objective, (rows, weight, first, second) = (
            self.layout.objective,
            counted.stats[:, :2].ravel().tolist(),
        )
        if not weight:
            return {}
        if not self._has_classes:
            mae, rmse = (objective.unit * each for each in (first / weight, (second / weight) ** 0.5))
            return {"oob_rows": round(rows), "oob_rmse": rmse, "oob_mae": mae}
        log_loss = round(second / weight, 8)  # A logarithm's last bits differ between NumPy versions.
        figures = {"oob_rows": round(rows), "oob_accuracy": first / weight, "oob_log_loss": log_loss}
        by_class = np.split(counted.stats, runs(unpair(counted.keys)[0])[0][1:], axis=1)[1:]
        aucs = [auc for outside, inside in by_class if (auc := area_under_curve(outside, inside)) is not None]
        return figures | ({"oob_auc": sum(aucs) / len(aucs)} if aucs else {})

    @property
    def _has_classes(self) -> bool:
        return isinstance(self.layout.objective, ClassCounts)

    def _left_out(self, block: Block) -> Iterator[_LeftOut]:
        bagging, router = self.layout.bagging, Router(self.nodes, self.layout.widths)
        assert bagging is not None
        together = max(1, _INSTANCES_AT_ONCE // max(bagging.trees, self.layout.objective.outputs))
        for start in range(0, len(block.labels), together):
            part = block.take(np.arange(start, min(start + together, len(block.labels))))
            hashes = row_hashes(part)
            # One of many copies hardly moves a tree. All trees speak for it, so that equal rows stay tied.
            frequencies = np.ones(len(hashes)) if part.frequencies is None else part.frequencies
            is_common = frequencies > MOST_COPIES
            ends: list[Instances] = []
            for root, key in enumerate(bagging.root_keys()):
                # A tree speaks for a repeated row by the number of its copies that it left out.
                _, copies = bagging.draw(hashes, part.frequencies, key)
                copies[is_common] = 1
                rows = np.flatnonzero(copies > 0)
                ends += router.ends(part.codes, Instances(rows, np.full(len(rows), root), copies.take(rows)))
            row, node, _ = joined = Instances.join(ends)
            votes = np.bincount(row, joined.weights(), len(hashes))
            if (is_judged := votes > 0).any():
                position, share = (np.cumsum(is_judged) - 1).take(row), joined.weights() / votes.take(row)
                yield _LeftOut(part.take(np.flatnonzero(is_judged)), Instances(position, node, share))

    def _weights(self, block: Block) -> Array:
        heaviest = self.layout.objective.heaviest
        copies = np.ones(len(block.labels)) if block.frequencies is None else block.frequencies
        if heaviest is None or block.weights is None:
            return copies
        return self._exact(copies * block.weights / heaviest)

    def _exact(self, addends: Array) -> Array:
        return round_to(addends, exact_step(self.layout.objective.population * _MOST_LOSS))


def _ranks(index: int, probabilities: Array, in_class: Array, weight: Array) -> KeyedSums:
    scores = np.maximum(probabilities, _LEAST_PROBABILITY).view(np.int64) >> _DROPPED_BITS
    lowest = scores.min()
    stats = sum_by(
        scores - lowest, np.stack([weight * ~in_class, weight * in_class]), scores.max() - lowest + 1
    )
    filled = np.flatnonzero(stats.any(axis=0))
    return KeyedSums(pair(np.full(len(filled), index + 1), filled + lowest), stats[:, filled])


def area_under_curve(outside: Array, inside: Array) -> float | None:
    """From the weight outside a class and inside it, at each score from the lowest. None without both."""
    pairs = outside.sum() * inside.sum()
    return float((inside * (np.cumsum(outside) - outside / 2)).sum() / pairs) if pairs else None
