"""Spells out a blend as PMML derived fields: a row's weight at each node, and the sums by those weights."""

from collections.abc import Sequence
from typing import Any

from sparktree.core.fitted import FittedModel, FittedTree
from sparktree.core.spec import Feature
from sparktree.explain.view import HANDICAP, Branch, Split, TreeView
from sparktree.export.combiner import first_best
from sparktree.export.pmml.fields import OPERATORS, Fields, data_type, value_text
from sparktree.export.pmml.xml import apply, constant, field_ref

_ZERO = constant(0)


class Blend:
    """Adds the fields that send a row down all the model's trees, in parts wherever it lacks a value."""

    def __init__(self, model: FittedModel, fields: Fields) -> None:
        self._model, self._fields = model, fields
        self._unknown: dict[str, str] = {}
        self._ends = self._weights_at_ends()

    def is_incomplete(self) -> str:
        """Writes whether the row has a value that could blend."""
        return _any(list(self._unknown.values()))

    def sum(self, column: int) -> str:
        """Writes the sum, over the trees, of one column of the model's `answers`."""
        values = self._model.answers[:, column].tolist()
        ends = [(weight, values[node]) for node, weight in self._ends.items() if values[node]]
        products = [apply("*", weight, constant(value)) + "\n" for weight, value in ends]
        return apply("sum", *products) if products else _ZERO

    def leaf(self) -> str:
        """Writes the number of the node that gets the largest share of the row."""
        nodes = sorted(self._ends)
        claims = [apply("*", self._ends[node], constant(1 - HANDICAP * node)) for node in nodes]
        return first_best(self._fields, [constant(node) for node in nodes], claims, tie=0)

    def _weights_at_ends(self) -> dict[int, str]:
        """Returns, for each node where a row can end, the expression for the row's weight there."""
        weights = dict.fromkeys(range(self._model.num_trees), constant(1))
        # A view reads each split on its own, so one view serves all the trees.
        for split in TreeView(FittedTree.of(self._model)).splits():
            here = weights.pop(split.node)
            for branch in split.branches:
                name = self._fields.derive(f"weight at {branch.child}", self._weight(split, branch, here))
                weights[branch.child] = field_ref(name)
            if split.can_stay:
                left = apply("if", self._is_unknown(split.feature), _ZERO, _unasked(split, here))
                weights[split.node] = field_ref(self._fields.derive(f"weight left at {split.node}", left))
        return weights

    def _weight(self, split: Split, branch: Branch, here: str) -> str:
        """Writes a branch's part of the weight `here`."""
        is_otherwise = branch is split.otherwise
        known = _unasked(split, here) if is_otherwise else apply("if", _asks(split, branch), here, _ZERO)
        if split.asks_missing:
            return known
        share = branch.share if split.blends else int(is_otherwise)
        return apply("if", self._is_unknown(split.feature), apply("*", here, constant(share)), known)

    def _is_unknown(self, feature: Feature) -> str:
        """Writes whether the feature is missing, or a category that training never saw."""
        if feature.name not in self._unknown:
            unknown = apply("isMissing", field_ref(feature.name))
            if feature.categorical and not self._fields.is_listed(feature):
                unseen = apply("not", _compare("isIn", feature, feature.values))
                unknown = apply("if", unknown, constant("true", "boolean"), unseen)
            name = self._fields.derive(f"unknown({feature.name})", unknown, "boolean")
            self._unknown[feature.name] = field_ref(name)
        return self._unknown[feature.name]


def _asks(split: Split, branch: Branch) -> str:
    if branch.operator == "in":
        return _compare("isIn", split.feature, branch.value)
    return _compare(OPERATORS[branch.operator], split.feature, [] if split.asks_missing else [branch.value])


def _unasked(split: Split, weight: str) -> str:
    """Writes `weight` for a row that meets the condition of none of the `asked` branches, and else zero."""
    return apply("if", _any([_asks(split, branch) for branch in split.asked]), _ZERO, weight)


def _compare(function: str, feature: Feature, values: Sequence[Any]) -> str:
    listed = [constant(value_text(value, feature), data_type(feature)) for value in values]
    return apply(function, field_ref(feature.name), *listed)


def _any(conditions: list[str]) -> str:
    return conditions[0] if len(conditions) == 1 else apply("or", *conditions)
