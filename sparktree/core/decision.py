"""Which class to predict from class probabilities: the likeliest, the cheapest, or by a threshold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.dtypes import format_value
from sparktree.core.errors import SparktreeError
from sparktree.core.spec import Label, name_some

#: Scores this close to the best are tied with it, and the first class wins.
TIE = 1e-6
#: A probability this close below a threshold has reached it, so that no engine's rounding decides.
THRESHOLD_SLACK = 1e-12

_AFFIRMATIVES = ("yes", "y", "true", "t", "positive")
#: Two classes are near balance when the rarer has more than this share of the rows.
_NEAR_BALANCE = 0.4


def unit_costs(costs: Array) -> Array:
    """Rescales a cost matrix so that the cheapest mistake costs 1."""
    return costs / costs[costs > 0].min()


def class_scores(probabilities: Array, costs: Array | None) -> Array:
    """Scores each class for each row, the higher the better: its probability, or minus its expected cost."""
    return probabilities if costs is None else probabilities @ -unit_costs(costs)


def decide(probabilities: Array, costs: Array | None) -> Array:
    """Returns the index of the best-scoring class for each row of probabilities, of shape (rows, classes)."""
    # NumPy is slow along a short last axis.
    scores = np.ascontiguousarray(class_scores(probabilities, costs).T)
    return np.argmax(scores >= scores.max(axis=0) - TIE, axis=0)


def decide_by_threshold(probabilities: Array, positive: int, threshold: float) -> Array:
    """Like `decide`, but picks the positive class from the threshold up, and else the likeliest other."""
    others = probabilities.copy()
    others[:, positive] = -1
    return np.where(probabilities[:, positive] >= threshold - THRESHOLD_SLACK, positive, decide(others, None))


def default_positive(label: Label, class_rows: Array) -> int | None:
    """Picks one of two classes as positive: the one that reads as a yes, or else the rarer.

    On a tie it is the second. With any other number of classes, none is positive.
    """
    if len(label.classes) != 2:
        return None
    by_name = _affirmative_class(label)
    return int(class_rows[1] <= class_rows[0]) if by_name is None else by_name


def _affirmative_class(label: Label) -> int | None:
    spelled = [format_value(each, label.family).strip().lower() for each in label.classes]
    if spelled in (["0", "1"], ["-1", "1"]):
        return 1
    found = [index for index, name in enumerate(spelled) if name in _AFFIRMATIVES]
    return found[0] if len(found) == 1 else None


def require_clear_positive(label: Label, class_shares: Array, setting: str) -> None:
    """Refuses a setting that speaks of the positive class, when the user named none and none stands out.

    The rarer of two nearly equal classes can be the commoner in next month's table. A threshold or a
    constraint would then turn round without a word.
    """
    if len(label.classes) != 2:
        cause = f"{label.name!r} has {len(label.classes)} classes"
    elif _affirmative_class(label) is None and class_shares.min() > _NEAR_BALANCE:
        cause = f"the two classes of {label.name!r} are about equally common"
    else:
        return
    raise SparktreeError(
        f"{setting} speaks of one class, and {cause}. Set positiveClass to one of {name_some(label.classes)}."
    )


def class_index(label: Label, name: Any, setting: str) -> int:
    """Finds the class that a setting names. It may be spelled as text, as it is on a command line."""
    for index, value in enumerate(label.classes):
        if name == value or str(name) in (str(value), format_value(value, label.family)):
            return index
    raise SparktreeError(f"{setting} names {name!r}, but the classes are {name_some(label.classes)}.")


def cost_matrix(label: Label, given: Any) -> Array | None:
    """Builds costs[actual, predicted] from rows of costs, or from a dict in which other mistakes cost 1."""
    if given is None:
        return None
    size = len(label.classes)
    try:
        costs = _costs_by_name(label, given) if isinstance(given, Mapping) else np.array(given, np.float64)
    except SparktreeError:
        raise
    except (AttributeError, TypeError, ValueError):
        costs = np.zeros(0)
    in_range = (np.isfinite(costs) & (costs >= 0)).all() and (size == 1 or costs.any())
    if costs.shape != (size, size) or not in_range:
        raise SparktreeError(
            f"costMatrix must be {{actual: {{predicted: cost}}}}, or {size} rows of {size} costs in the "
            f"order {name_some(label.classes)}. Costs are 0 or more, and not all 0."
        )
    return costs if size > 1 else None


def _costs_by_name(label: Label, given: Mapping[Any, Any]) -> Array:
    costs = 1 - np.eye(len(label.classes))
    for actual, row in given.items():
        for predicted, cost in row.items():
            costs[class_index(label, actual, "costMatrix"), class_index(label, predicted, "costMatrix")] = (
                cost
            )
    return costs
