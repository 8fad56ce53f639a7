"""Each row's few strongest causes in words, for any kind of model. They rank its Shapley contributions."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.decision import class_index
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import MISSING, UNSEEN
from sparktree.core.spec import Feature
from sparktree.core.values import plain, to_python
from sparktree.explain.contributions import contributions
from sparktree.explain.display import show

_DEFAULT_TOP = 3
#: A feature that moves the answer by less than this share of all the row's movement is no cause.
_LEAST_SHARE = 0.005
_SIGNIFICANT_DIGITS = 6


def strongest_causes(
    model: FittedModel, codes: Array, columns: Sequence[Any], top: int | None = None, for_class: Any = None
) -> list[str]:
    """Returns a sentence for each row, such as "raises the chance of Status = bad: Records = yes; Age = 23".

    It names the `top` features, by default three, that push hardest towards `for_class`, or else towards the
    predicted class. For a number they push the way that the prediction lies from the model's base value.
    `codes` has shape (used features, rows), and `columns` holds the same features before they were coded.
    """
    top = _DEFAULT_TOP if top is None else top
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise SparktreeError(f"top must be a whole number from 1, not {top!r:.80}.")
    pushes, effects = _pushes(model, codes, for_class)
    strongest = np.argsort(-pushes, axis=1, kind="stable")[:, :top]
    least = _LEAST_SHARE * np.abs(pushes).sum(axis=1, keepdims=True)
    is_cause = np.take_along_axis(pushes, strongest, axis=1) > least

    facts = np.full(strongest.shape, "", object)
    for at, feature in enumerate(model.used_features):
        rows, ranks = np.nonzero(is_cause & (strongest == at))
        facts[rows, ranks] = _facts(feature, codes[at, rows], columns[at], rows)
    return [
        f"{effect}: {'; '.join(filter(None, named))}" if any(named) else f"nothing {effect}"
        for effect, named in zip(effects, facts.tolist(), strict=True)
    ]


def _pushes(model: FittedModel, codes: Array, for_class: Any) -> tuple[Array, list[str]]:
    """Returns how hard each feature pushes each row, with shape (rows, used features), and towards what."""
    label = model.spec.label
    if model.is_regression:
        pushes = contributions(model, codes, for_class)[:, :-1]
        is_lowered = pushes.sum(axis=1) < 0
        raises, lowers = f"raises {show(label.name)}", f"lowers {show(label.name)}"
        effects = [lowers if lowered else raises for lowered in is_lowered]
        return np.where(is_lowered[:, None], -pushes, pushes), effects

    if for_class is None:
        explained = model.decide(model.answer(codes))
    else:
        explained = np.full(codes.shape[1], class_index(label, for_class, "for_class"))
    pushes = contributions(model, codes, for_class)[:, :-1]
    if for_class is None and len(label.classes) == 2:
        # Contributions speak of the positive class, and what lowers its chance raises the other's.
        pushes[explained != model.positive_index] *= -1
    effects = [
        f"raises the chance of {show(label.name)} = {show(each, label.family)}" for each in label.classes
    ]
    return pushes, [effects[index] for index in explained.tolist()]


def _facts(feature: Feature, codes: Array, column: Any, rows: Array) -> list[str]:
    """Says what the feature's value is in each of these rows. `codes` holds only those rows' codes."""
    name = show(feature.name)
    unknown = {MISSING: f"{name} is missing", UNSEEN: f"{name} has a value not seen in training"}
    if feature.categorical:
        # Spark sends text only as a hash, so a category is read from its code.
        known = {code: feature.values[code - 1] for code in set(codes.tolist()) - set(unknown)}
        facts = unknown | {code: f"{name} = {show(value, feature.family)}" for code, value in known.items()}
        return [facts[code] for code in codes.tolist()]
    values = _shown_values(plain(column).take(rows[codes != MISSING]))
    return [unknown[MISSING] if code == MISSING else f"{name} = {next(values)}" for code in codes.tolist()]


def _shown_values(column: pa.Array) -> Iterator[str]:
    """Yields each value as text. A fraction is rounded, since its last digits explain nothing."""
    for value in to_python(column):
        if isinstance(value, float) and abs(value) < 10**_SIGNIFICANT_DIGITS:
            value = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
        yield show(value, "double")
