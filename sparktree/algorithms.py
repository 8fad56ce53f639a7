"""The algorithms. Each is one record of choices for the one builder."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Algorithm:
    """The choices in which one algorithm differs from another."""

    # The defaults of the settings of the same names.
    pruning: str = "none"
    impurity: str = "entropy"
    missing: str = "blend"
    raises_subtrees: bool = False
    #: Whether it can predict a number.
    regresses: bool = False
    #: A number with fewer distinct values than this is a category.
    fewest_numbers: int = 0
    #: By default, a number with at most this many distinct values is never binned, however large the table.
    most_exact_numbers: int = 0
    #: A branch per category, or two groups of categories.
    multiway: bool = False
    #: Choose a split by its gain ratio, and not by its gain.
    by_ratio: bool = False
    #: Features with at least this many categories per row stay out of C4.5's average gain.
    many_categories: float = math.inf
    #: Take off a split's gain the bits that it costs to pick it among its feature's splits.
    charges_choice: bool = False
    #: Features with more categories than this pay for their grouping anyway, when ranked against others.
    most_free_categories: float = math.inf
    #: Ask of both sides of a cut `side_share` of an average class's rows at the node, up to 25 rows.
    balances_cuts: bool = False
    side_share: float = 0.1
    #: Try "is missing" as a split of its own.
    tests_missing: bool = False
    #: Split a node whose labels differ even if that gains nothing.
    splits_without_gain: bool = False
    #: Undo subtrees that remove no training errors.
    collapses: bool = False
    #: Where a cut lies between the two training values that it parts.
    threshold: Literal["midpoint", "roundest", "value"] = "midpoint"
    #: Gains this close are tied.
    tolerance: float = 1e-11
    #: The rows that at least two branches of a split must have.
    min_rows: float = 1.0
    #: Size the leaves by the table, damp outlying labels, and shrink each answer by its evidence.
    adapts: bool = False

    @property
    def weighs_evidence(self) -> bool:
        """Whether splits are chosen as a single `auto` tree chooses them, by the bits that they save."""
        return self.adapts and self.charges_choice


ALGORITHMS = {
    "auto": Algorithm(
        pruning="auto",
        missing="branch",
        regresses=True,
        by_ratio=True,
        charges_choice=True,
        balances_cuts=True,
        side_share=1 / 3,
        tests_missing=True,
        threshold="roundest",
        min_rows=2.0,
        adapts=True,
    ),
    "id3": Algorithm(fewest_numbers=10, multiway=True),
    "c45": Algorithm(
        pruning="error",
        raises_subtrees=True,
        most_exact_numbers=2_000,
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
