"""A tree's leaves as segments of any rows: how many fall in each, and how they turned out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, sum_by
from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedTree
from sparktree.core.nodes import LEAF
from sparktree.core.spec import Label
from sparktree.explain.captions import Captions, captions_of, positive_outcome
from sparktree.explain.conditions import path_text
from sparktree.explain.display import count, counted, number, percent, show
from sparktree.explain.reasons import leaves
from sparktree.metrics.drift import Drift, psi_terms
from sparktree.metrics.labels import LabelCounts
from sparktree.metrics.result import Result, plain_fields, plain_rows
from sparktree.metrics.scan import OutcomeColumns, Outcomes
from sparktree.render.sections import Section

_SHOWN_AS: dict[str, Callable[[Any], str]] = {
    "leaf": str,
    "rows": count,
    "share": percent,
    "training_share": percent,
    "weight": count,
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
    """Adds up the rows that end at each node of a tree.

    `sums` has shape (4, nodes): the rows, their weight, the weight of those with a label, and their outcome.
    The outcome is the sum of the label, or the weight of the positive class, or else of the predicted one.
    """

    def __init__(self, label: Label, nodes: int) -> None:
        self.labels, self.sums = LabelCounts(label), np.zeros((4, nodes))

    def add_coded(self, tree: FittedTree, codes: Array, outcomes: Outcomes) -> None:
        """Finds the leaves of rows from their codes, of shape (used features, rows), and adds them."""
        node, size = leaves(tree, codes), len(tree.nodes)
        self.sums[:2] += sum_by(node, np.stack([outcomes.frequencies, outcomes.weights]), size)
        is_judged, actual = self.labels.add(outcomes)
        node, weights = node[is_judged], outcomes.weights[is_judged]
        outcome = captions_of(tree).outcomes(actual, node)
        self.sums[2:] += sum_by(node, np.stack([weights, weights * outcome]), size)

    def merge(self, other: LeafTotals) -> None:
        """Adds the sums of other rows to these."""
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
        """Returns an Arrow table with a row for each leaf."""
        return self._table

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, and the rows of the table as "segments", in values that JSON can hold."""
        return plain_fields(self) | {"segments": plain_rows(self._table)}

    def sections(self) -> list[Section]:
        """Returns the heading, the table of the leaves, and the drift."""
        # The rule comes last, where its length disturbs nothing.
        names = [name for name in _SHOWN_AS if name in self._table.column_names]
        rows = [
            ["-" if row[name] is None else _SHOWN_AS[name](row[name]) for name in names]
            for row in self._table.to_pylist()
        ]
        header = [name.replace("training_", "train ") for name in names]
        table = Section("", [header, *rows], ">" * (len(names) - 1) + "<", style="wide")
        return [Section(self._heading), table, *self.drift.sections()]


def segments_of(tree: FittedTree, totals: LeafTotals, given: OutcomeColumns, drift: Drift) -> Segments:
    """Turns the totals of each node into the table. `given` names the columns that the rows had."""
    if not totals.sums[0].any():
        raise SparktreeError("There is nothing to segment: the table has no rows.")
    if given.label:
        totals.labels.check(given.label, "wrong" if tree.positive_index is None else "not positive")
    captions, is_leaf = captions_of(tree), tree.nodes.kind == LEAF
    listed = np.flatnonzero(is_leaf | (totals.sums[0] > 0))
    risks = captions.observed if captions.is_comparable else tree.nodes.rows
    listed = listed[np.argsort(-risks[listed], kind="stable")]
    rows, weight, labelled_weight, outcome = totals.sums[:, listed]
    training_share = np.where(is_leaf, tree.nodes.rows / tree.nodes.rows[0], 0)[listed]
    columns = {
        "leaf": listed,
        "rule": pa.array([path_text(captions.view.path(node)) for node in listed.tolist()], pa.string()),
        "rows": _amounts(rows),
        "share": rows / rows.sum(),
        "training_share": training_share,
        **({"weight": weight} if given.weight else {}),
        **_in_training(captions, listed),
        **(_outcome_columns(tree, labelled_weight, outcome) if given.label else {}),
    }
    heading = f"{counted(rows.sum(), 'row')} in {counted(len(listed), 'segment')}"
    if tree.positive_index is not None:
        heading += f", for {positive_outcome(tree)}"
    if given.label and captions.is_comparable:
        heading += f" ({captions.figure(outcome.sum() / labelled_weight.sum())} overall)"
    if given.weight:
        heading += f", weighted by {show(given.weight)}"
    elif given.label and not np.allclose(captions.weight, tree.nodes.rows, rtol=1e-4, atol=0):
        heading += "\nTraining weighted its rows, and these have no weights. Set weightCol to compare alike."
    # Training shared a blended row out over its leaves. Drift does so too, but the table counts it in one.
    psi = drift.psi if tree.blends else float(psi_terms(rows, training_share, rows.sum()).sum())
    return Segments(pa.table(columns), psi, drift, tree.positive_class, heading)


def _in_training(captions: Captions, nodes: Array) -> dict[str, Any]:
    tree = captions.tree
    if captions.is_comparable:
        return {f"training_{captions.statistic}": captions.observed[nodes]}
    classes = pa.array(tree.classes, arrow_type(tree.spec.label.dtype))
    return {"prediction": classes.take(tree.decide(tree.answers[nodes]))}


@np.errstate(invalid="ignore", divide="ignore")
def _outcome_columns(tree: FittedTree, weight: Array, outcome: Array) -> dict[str, pa.Array]:
    """Returns the columns that need labels. A ratio is null for a leaf with no labelled rows."""
    mean = outcome / weight
    if tree.is_regression or tree.positive_index is None:
        return {"mean" if tree.is_regression else "accuracy": pa.array(mean, from_pandas=True)}
    running = np.cumsum(outcome)
    ratios = {"rate": mean, "lift": mean / (running[-1] / weight.sum()), "capture": running / running[-1]}
    return {"positives": _amounts(outcome)} | {
        name: pa.array(values, from_pandas=True) for name, values in ratios.items()
    }


def _amounts(amounts: Array) -> pa.Array:
    """Returns integers, unless weights or frequencies made them fractional."""
    are_whole = ((amounts == amounts.round()) & (amounts < 2**53)).all()
    return pa.array(amounts.astype(np.int64) if are_whole else amounts)
