"""The tree as rules: one per leaf, each with the SQL filter for its rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import Captions, captions_of
from sparktree.explain.conditions import Path, path_text
from sparktree.explain.display import count, percent, show
from sparktree.export.sql.filters import Filters
from sparktree.render.sections import Section, as_fragment

_NO_FILTER = "needs rules(indexed=…), since an indexer numbered a feature of this rule"


@dataclass(frozen=True)
class Rule:
    """One leaf of a tree: the conditions that lead to it, what it predicts, and what training saw."""

    leaf: int
    conditions: Path
    prediction: Any
    #: The training rows at the leaf, and their share of all training rows.
    rows: float
    support: float
    #: The predicted class's share of those rows, by weight. None for regression.
    confidence: float | None
    #: The positive class's share of them. None if no class is positive.
    rate: float | None
    #: The rate or, without one, the confidence, over that class's share of all rows.
    #: For regression, the prediction minus the mean.
    lift: float
    #: What the model answers at the leaf: the probability of the class that `lift` is about, or the number.
    estimate: float
    _filters: Filters = field(repr=False)

    @property
    def text(self) -> str:
        """The conditions in words."""
        return path_text(self.conditions)

    @property
    def filter(self) -> str:
        """SQL that is true of exactly the rows that end at this leaf and nowhere else.

        So where missing values take one branch, every row matches one rule. A row that blends matches none.
        If an indexer numbered one of its features, `indexed` must have said where the names are.
        """
        return self._filters.filter(self.conditions)

    @property
    def _filter_or_none(self) -> str | None:
        return self._filters.filter_or_none(self.conditions)


class Rules(list[Rule]):
    """A list of rules that can also be printed or made into a table. So can a slice of it."""

    def __init__(self, captions: Captions, rules: Iterable[Rule]) -> None:
        super().__init__(rules)
        self._captions, self._label = captions, captions.view.label

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Rules(self._captions, found) if isinstance(index, slice) else found

    def to_text(self) -> str:
        """Returns a paragraph for each rule, with its figures, its conditions and its SQL filter."""
        captions, blocks = self._captions, []
        for rule in self:
            figures = [
                captions.rows(rule.leaf),
                f"support {percent(rule.support)}",
                *captions.figures(rule.leaf),
                *[f"lift {captions.lift(rule.leaf)}"] * (captions.positive is None),
            ]
            blocks.append(
                f"Leaf {rule.leaf}: {', '.join(figures)}\n"
                f"  if    {rule.text}\n"
                f"  then  {show(self._label.name)} = {captions.prediction(rule.leaf)}\n"
                f"  SQL   {rule._filter_or_none or _NO_FILTER}"
            )
        return "\n\n".join(blocks)

    def to_table(self) -> pa.Table:
        """Returns an Arrow table with a row for each rule. A filter that needs `indexed` is null."""
        predicted = arrow_type(self._label.dtype) if self._label.classes else pa.float64()
        figures = ("rows", "support", "confidence", "rate", "lift", "estimate")
        return pa.table(
            {
                "leaf": pa.array([rule.leaf for rule in self], pa.int64()),
                "rule": pa.array([rule.text for rule in self], pa.string()),
                "prediction": pa.array([rule.prediction for rule in self], predicted),
                **{name: pa.array([getattr(rule, name) for rule in self], pa.float64()) for name in figures},
                "filter": pa.array([rule._filter_or_none for rule in self], pa.string()),
            }
        )

    def _repr_html_(self) -> str:
        captions = self._captions
        observed = "larger model" if captions.is_distilled else "observed"
        rows = [["leaf", "if", f"then {show(self._label.name)}", "rows", "estimate", observed, "lift"]]
        for rule in self:
            figures = map(captions.figure, (rule.estimate, captions.observed[rule.leaf]))
            words = [str(rule.leaf), rule.text, captions.prediction(rule.leaf), count(rule.rows)]
            rows.append([*words, *figures, captions.lift(rule.leaf)])
        return as_fragment([Section("", rows, "><<>>>>", captions.note(), style="wide")])

    __str__ = to_text


def rules(tree: FittedModel, filters: Filters, order: str = "support") -> Rules:
    """Returns one rule for each leaf, with the widest "support" or the highest "risk" first."""
    captions = captions_of(tree)
    view = captions.view
    leaves = np.flatnonzero(view.is_leaf)
    leaves = leaves[np.lexsort((-view.rows[leaves], -_priority(captions, order)[leaves]))]

    def rule(leaf: int, prediction: Any) -> Rule:
        rows, confidence = float(view.rows[leaf]), None
        if captions.classes:
            confidence = float(captions.class_weights[leaf, view.decisions[leaf]] / captions.weight[leaf])
        return Rule(
            leaf,
            view.path(leaf),
            prediction,
            rows,
            support=rows / float(view.rows[0]),
            confidence=confidence,
            rate=None if captions.positive is None else float(captions.observed[leaf]),
            lift=float(captions.lifts[leaf]),
            estimate=float(captions.estimates[leaf]),
            _filters=filters,
        )

    return Rules(captions, map(rule, leaves.tolist(), tree.predictions(tree.answers[leaves])))


def _priority(captions: Captions, order: str) -> Array:
    if order == "support":
        return captions.view.rows
    if order != "risk":
        raise SparktreeError(f"There is no order {order!r} for rules. Choose support or risk.")
    if not captions.is_comparable:
        raise SparktreeError(
            "Risk is the rate of the positive class, and this tree has none. Name one with positiveClass."
        )
    return captions.lifts
