"""A booster of stumps as a scorecard: points for each band of each feature, which add up to the score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, runs
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF, MISSING, UNSEEN
from sparktree.core.spec import Feature
from sparktree.explain.conditions import EVERY_ROW, Condition
from sparktree.explain.display import show

#: A condition in words, its points, and its training rows.
Band = tuple[str, float, float]

_SCHEMA = pa.schema(
    {"feature": pa.string(), "condition": pa.string(), "points": pa.float64(), "rows": pa.int64()}
)


def is_scorecard(model: FittedModel) -> bool:
    """Tells whether the model is a booster that was trained with one split in each tree."""
    return model.depth <= 1 and "band_rows" in model.training


def feature_points(model: FittedModel) -> tuple[Array, list[tuple[Array, Array]]]:
    """Returns a scorecard's base margin, with shape (outputs,), and the points of each of `used_features`.

    A feature's points have shape (codes, outputs), for the codes of `_codes_of`, and average 0 over the
    training rows. They are paired with the number of those rows at each code.
    """
    nodes, rows_left = model.scoring_nodes, np.array(model.training["band_rows"], np.float64)
    roots = nodes.roots()
    is_stump = nodes.kind[roots] != LEAF
    base = model.combination.base + model.answers[roots[~is_stump]].sum(axis=0)
    cards = []
    for index, feature in enumerate(model.used_features):
        codes = _codes_of(feature)
        rows, rows_left = np.split(rows_left, [len(codes)])
        stumps = roots[is_stump & (nodes.feature[roots] == index)]
        points = model.answers[model.scorer.router.children(*np.meshgrid(stumps, codes))].sum(axis=1)
        mean = np.average(points, axis=0, weights=rows)
        base += mean
        cards.append((points - mean, rows))
    return base, cards


def scorecard(model: FittedModel) -> pa.Table:
    """Returns the base points, and then the bands of each feature, with the most telling feature first.

    Each feature's points average 0 over the training rows, so the base is the score of an average row.
    """
    if len(model.classes) > 2:
        raise SparktreeError(
            f"A scorecard has one score, and {model.spec.label.name!r} has {len(model.classes)} classes."
        )
    if not is_scorecard(model):
        raise SparktreeError("A scorecard needs trees of one split each. Train with maxDepth=1.")
    # The margin is the log odds of the second class.
    sign = -1 if model.positive_index == 0 else 1
    base, by_feature = feature_points(model)
    cards = []
    for feature, (points, rows) in zip(model.used_features, by_feature, strict=True):
        spread = np.average(np.abs(points[:, 0]), weights=rows)
        cards.append((spread, feature.name, list(_bands(feature, sign * points[:, 0], rows))))

    lines: list[tuple[Any, ...]] = [("(base)", EVERY_ROW, sign * base[0], model.training["rows"])]
    for _, name, bands in sorted(cards, key=lambda card: -card[0]):
        lines += [(name, condition, points, round(rows)) for condition, points, rows in bands]
    return pa.table([list(column) for column in zip(*lines, strict=True)], schema=_SCHEMA)


def _codes_of(feature: Feature) -> Array:
    """Returns a code for a missing value, for each category or range, and for all that lies beyond them."""
    beyond = UNSEEN if feature.categorical else len(feature.values) + 1
    return np.append(np.arange(len(feature.values) + 1), beyond)


def _bands(feature: Feature, points: Array, rows: Array) -> Iterator[Band]:
    """Merges the codes that have equal points. Both arrays have an element for each of `_codes_of`."""
    name = show(feature.name)
    if feature.categorical:
        by_points = 1 + np.argsort(points[1:-1], kind="stable")
        for codes in np.split(by_points, runs(points[by_points])[0][1:]):
            listed = ", ".join(show(feature.values[code - 1], feature.family) for code in codes)
            condition = f"{name} = {listed}" if len(codes) == 1 else f"{name} in {{{listed}}}"
            yield condition, points[codes[0]], rows[codes].sum()
        if feature.family != "boolean" or len(feature.values) < 2:
            yield f"{name} is any other value", points[-1], 0
    else:
        edges = [None, *feature.values, None]
        for start, length in zip(*runs(points[1:]), strict=True):
            condition = Condition(feature, edges[start], edges[start + length]).text
            yield condition, points[1 + start], rows[1 + start : 1 + start + length].sum()
    yield f"{name} is missing", points[MISSING], rows[MISSING]
