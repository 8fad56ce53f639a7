"""A tree's leaves as segments of any rows: how many fall in each, and how they turned out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, sum_by
from sparktree.core.dtypes import arrow_type, to_json
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedTree
from sparktree.core.nodes import LEAF
from sparktree.explain.captions import Captions, captions_of
from sparktree.explain.display import count, counted, html_table, number, percent, show, table
from sparktree.explain.reasons import leaves
from sparktree.explain.rules import rule_texts
from sparktree.metrics.drift import Drift, psi_terms
from sparktree.metrics.labels import LabelCounts
from sparktree.metrics.result import Result
from sparktree.metrics.scan import Outcomes

_SHOWN_AS: dict[str, Callable[[Any], str]] = {
    "leaf": str,
    "rows": count,
    "share": percent,
    "training_share": percent,
    "training_rate": percent,
    "positives": count,
    "rate": percent,
    "lift": "{:.2f}".format,
    "capture": percent,
    "training_mean": number,
    "mean": number,
    "prediction": show,
    "accuracy": percent,
    "rule": str,
}


class LeafTotals:
    """For each node, of the rows that end there: their number, the labelled ones' weight, and their outcome.

    The outcome is the sum of the label, or the weight of the positive class, or else of the predicted one.
    """

    def __init__(self, tree: FittedTree) -> None:
        self.labels = LabelCounts(tree.spec.label)
        self.sums = np.zeros((3, len(tree.nodes)))

    def add_coded(self, tree: FittedTree, codes: Array, outcomes: Outcomes) -> None:
        node, size = leaves(tree, codes), len(tree.nodes)
        self.sums[0] += np.bincount(node, outcomes.frequencies, size)
        counts, actual = self.labels.add(outcomes)
        node, weights = node[counts], outcomes.weights[counts]
        outcome = captions_of(tree).outcomes(actual, node)
        self.sums[1:] += sum_by(node, np.stack([weights, weights * outcome]), size)

    def merge(self, other: LeafTotals) -> None:
        self.labels.merge(other.labels)
        self.sums += other.sums


@dataclass(frozen=True, repr=False)
class Segments(Result):
    """A row for each leaf, the riskiest in training first."""

    _table: pa.Table
    #: The population stability index of `share` against `training_share`.
    psi: float
    drift: Drift
    #: The class that rates speak of, or None.
    positive_class: Any
    _heading: str

    def __len__(self) -> int:
        return len(self._table)

    def to_table(self) -> pa.Table:
        return self._table

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        rows = [{name: to_json(value) for name, value in row.items()} for row in self._table.to_pylist()]
        about = {"positive_class": to_json(self.positive_class), "psi": self.psi}
        return about | {"drift": self.drift.to_dict(), "segments": rows}

    def to_text(self) -> str:
        return "\n\n".join([self._heading, table(*self._cells()), self.drift.to_text()])

    def _repr_html_(self) -> str:
        return html_table(
            *self._cells(), " ".join([f"{self._heading}; PSI {self.psi:.3f}.", *self.drift.findings])
        )

    def _cells(self) -> tuple[list[list[str]], str]:
        """The rule comes last, where its length disturbs nothing."""
        names = [name for name in _SHOWN_AS if name in self._table.column_names]
        rows = [
            ["-" if row[name] is None else _SHOWN_AS[name](row[name]) for name in names]
            for row in self._table.to_pylist()
        ]
        header = [name.replace("training_", "train ") for name in names]
        return [header, *rows], ">" * (len(names) - 1) + "<"


def segments_of(tree: FittedTree, totals: LeafTotals, column: str | None, drift: Drift) -> Segments:
    """`column` names the labels, if the rows had any."""
    if not totals.sums[0].any():
        raise SparktreeError("There is nothing to segment: the table has no rows.")
    if column:
        totals.labels.check(column, "wrong" if tree.positive_index is None else "not positive")
    captions, listed = captions_of(tree), np.flatnonzero((tree.nodes.kind == LEAF) | (totals.sums[0] > 0))
    has_order = not captions.classes or captions.positive is not None
    listed = listed[np.argsort(-(captions.observed if has_order else tree.nodes.rows)[listed], kind="stable")]
    rows, weight, outcome = totals.sums[:, listed]
    training_share = np.where(
        tree.nodes.kind[listed] == LEAF, tree.nodes.rows[listed] / tree.nodes.rows[0], 0
    )
    columns = {
        "leaf": listed,
        "rule": pa.array(rule_texts(tree, listed), pa.string()),
        "rows": _amounts(rows),
        "share": rows / rows.sum(),
        "training_share": training_share,
        **_in_training(captions, listed),
        **(_outcome_columns(tree, weight, outcome) if column else {}),
    }
    heading = f"{counted(rows.sum(), 'row')} in {counted(len(listed), 'segment')}"
    if tree.positive_index is not None:
        heading += f", for {show(tree.spec.label.name)} = {show(tree.positive_class)}"
    if column and has_order:
        heading += f" ({captions.figure(outcome.sum() / weight.sum())} overall)"
    # Training shared a blended row out over its leaves. Drift does so too, but the table counts it in one.
    psi = drift.psi if tree.blends else float(psi_terms(rows, training_share, rows.sum()).sum())
    return Segments(pa.table(columns), psi, drift, tree.positive_class, heading)


def _in_training(captions: Captions, nodes: Array) -> dict[str, Any]:
    tree = captions.tree
    if not captions.classes or captions.positive is not None:
        return {"training_rate" if captions.classes else "training_mean": captions.observed[nodes]}
    classes = pa.array(tree.classes, arrow_type(tree.spec.label.dtype))
    return {"prediction": classes.take(tree.decide(tree.answers[nodes]))}


@np.errstate(invalid="ignore", divide="ignore")
def _outcome_columns(tree: FittedTree, weight: Array, outcome: Array) -> dict[str, pa.Array]:
    """A ratio of nothing to nothing is null."""
    mean = outcome / weight
    if tree.is_regression or tree.positive_index is None:
        return {"mean" if tree.is_regression else "accuracy": pa.array(mean, from_pandas=True)}
    running = np.cumsum(outcome)
    ratios = {"rate": mean, "lift": mean / (running[-1] / weight.sum()), "capture": running / running[-1]}
    return {"positives": _amounts(outcome)} | {
        name: pa.array(values, from_pandas=True) for name, values in ratios.items()
    }


def _amounts(amounts: Array) -> pa.Array:
    """Integers, unless weights or frequencies made them fractional."""
    are_whole = ((amounts == amounts.round()) & (amounts < 2**53)).all()
    return pa.array(amounts.astype(np.int64) if are_whole else amounts)
