"""The algorithms. Each is one record of choices for the one builder."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Algorithm:
    # The defaults of the settings of the same names.
    pruning: str = "none"
    impurity: str = "entropy"
    missing: str = "blend"
    raises_subtrees: bool = False
    #: Whether it can predict a number.
    regresses: bool = False
    #: A number with fewer distinct values than this is a category.
    fewest_numbers: int = 0
    #: A branch per category, or two groups of categories.
    multiway: bool = False
    #: Choose the best gain ratio among tests of at least average gain, and not the best gain.
    by_ratio: bool = False
    #: Features with at least this many categories per row stay out of that average.
    many_categories: float = math.inf
    #: Take off a test's gain the bits that it costs to pick it among its feature's tests.
    charges_choice: bool = False
    #: Features with more categories than this pay for their grouping anyway, when ranked against others.
    most_free_categories: float = math.inf
    #: Ask of both sides of a cut a tenth of an average class's rows, up to 25.
    balances_cuts: bool = False
    tests_missing: bool = False
    splits_without_gain: bool = False
    #: Undo subtrees that remove no training errors.
    collapses: bool = False
    threshold: Literal["midpoint", "roundest", "value"] = "midpoint"
    #: Gains this close are tied.
    tolerance: float = 1e-11
    #: The rows that at least two branches of a test must have.
    min_rows: float = 1.0
    #: Size the leaves by the table, tame outlying labels, and shrink each answer by its evidence.
    adapts: bool = False


ALGORITHMS = {
    "auto": Algorithm(
        pruning="auto",
        missing="branch",
        regresses=True,
        by_ratio=True,
        charges_choice=True,
        balances_cuts=True,
        tests_missing=True,
        min_rows=2.0,
        adapts=True,
    ),
    "id3": Algorithm(fewest_numbers=10, multiway=True),
    "c45": Algorithm(
        pruning="error",
        raises_subtrees=True,
        multiway=True,
        by_ratio=True,
        many_categories=0.3,
        charges_choice=True,
        balances_cuts=True,
        collapses=True,
        threshold="value",
        tolerance=1e-6,
        min_rows=2.0,
    ),
    "cart": Algorithm(impurity="gini", regresses=True, splits_without_gain=True, most_free_categories=255),
}
