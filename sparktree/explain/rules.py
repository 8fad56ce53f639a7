"""The tree as rules: one per leaf, each with the SQL filter for its rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import Captions, captions_of
from sparktree.explain.conditions import Path, path_text
from sparktree.explain.display import count, html_table, percent, show
from sparktree.explain.view import TreeView


class FilterWriter(Protocol):
    """A SQL dialect."""

    def filter(self, path: Path) -> str: ...


@dataclass(frozen=True)
class Rule:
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
    dialect: FilterWriter = field(repr=False)

    @property
    def text(self) -> str:
        return path_text(self.conditions)

    @property
    def filter(self) -> str:
        """SQL that is true of exactly the rows that end at this leaf and nowhere else.

        So where missing values take one branch, every row matches one rule. A row that blends matches none.
        """
        return self.dialect.filter(self.conditions)


class Rules(list[Rule]):
    """A list of rules that can also be printed or made into a table. So can a slice of it."""

    def __init__(self, captions: Captions, rules: Iterable[Rule]) -> None:
        super().__init__(rules)
        self._captions, self._label = captions, captions.view.label

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Rules(self._captions, found) if isinstance(index, slice) else found

    def to_text(self) -> str:
        captions, blocks = self._captions, []
        for rule in self:
            figures = ", ".join(f"{name} {figure}" for name, figure in self.figures(rule).items())
            blocks.append(
                f"Leaf {rule.leaf}: {captions.rows(rule.leaf)}, {figures}\n"
                f"  if    {rule.text}\n"
                f"  then  {show(self._label.name)} = {captions.prediction(rule.leaf)}\n"
                f"  SQL   {rule.filter}"
            )
        return "\n\n".join(blocks)

    def figures(self, rule: Rule) -> dict[str, str]:
        """The figures that people read of a rule, by name."""
        figures = {"support": percent(rule.support)}
        if rule.rate is not None:
            figures[self._captions.rate_name] = percent(rule.rate)
        elif rule.confidence is not None:
            figures["confidence"] = percent(rule.confidence)
        return figures | {"lift": self._captions.lift(rule.leaf)}

    def to_table(self) -> pa.Table:
        """One row per rule, as an Arrow table."""
        predicted = arrow_type(self._label.dtype) if self._label.classes else pa.float64()
        figures = ("rows", "support", "confidence", "rate", "lift")
        return pa.table(
            {
                "leaf": pa.array([rule.leaf for rule in self], pa.int64()),
                "rule": pa.array([rule.text for rule in self], pa.string()),
                "prediction": pa.array([rule.prediction for rule in self], predicted),
                **{name: pa.array([getattr(rule, name) for rule in self], pa.float64()) for name in figures},
                "filter": pa.array([rule.filter for rule in self], pa.string()),
            }
        )

    def _repr_html_(self) -> str:
        names = list(self.figures(self[0])) if self else []
        rows = [["leaf", "if", f"then {show(self._label.name)}", "rows", *names]]
        for rule in self:
            then = self._captions.prediction(rule.leaf)
            rows.append([str(rule.leaf), rule.text, then, count(rule.rows), *self.figures(rule).values()])
        return html_table(rows, "><<>" + ">" * len(names))

    __str__ = to_text


def rules(tree: FittedModel, dialect: FilterWriter, order: str = "support") -> Rules:
    """One rule per leaf: the widest "support" first, or the highest "risk"."""
    captions = captions_of(tree)
    return rules_of(captions, np.flatnonzero(captions.view.is_leaf), dialect, order)


def rules_of(captions: Captions, leaves: Array, dialect: FilterWriter, order: str = "support") -> Rules:
    view, tree = captions.view, captions.view.tree
    leaves = leaves[np.lexsort((-view.rows[leaves], -_priority(captions, order)[leaves]))]

    def rule(leaf: int, prediction: Any) -> Rule:
        rows, confidence = float(view.rows[leaf]), None
        if captions.classes:
            confidence = float(view.class_weights[leaf, view.decisions[leaf]] / view.weight[leaf])
        rate = None if captions.positive is None else float(captions.observed[leaf])
        support, lift = rows / float(view.rows[0]), float(captions.lifts[leaf])
        return Rule(leaf, view.path(leaf), prediction, rows, support, confidence, rate, lift, dialect)

    return Rules(captions, map(rule, leaves.tolist(), tree.predictions(tree.answers[leaves])))


def _priority(captions: Captions, order: str) -> Array:
    if order == "support":
        return captions.view.rows
    if order != "risk":
        raise SparktreeError(f"There is no order {order!r} for rules. Choose support or risk.")
    if captions.classes and captions.positive is None:
        raise SparktreeError(
            "Risk is the rate of the positive class, and this tree has none. Name one with positiveClass."
        )
    return captions.lifts


def rule_texts(tree: FittedModel, nodes: Iterable[int]) -> list[str]:
    """What a row must meet to reach each of the nodes, in words."""
    view = TreeView(tree)
    return [path_text(view.path(int(node))) for node in nodes]
