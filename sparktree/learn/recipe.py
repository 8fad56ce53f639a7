"""An algorithm's choices, together with the settings and the numbers of one fit."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from sparktree.algorithms import Algorithm
from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes
from sparktree.learn.criteria import CRITERIA, ENTROPY, Criterion
from sparktree.learn.objective import Objective
from sparktree.settings import Settings


@dataclass(frozen=True)
class Recipe(Algorithm):
    """All the rules that the search for splits follows."""

    criterion: Criterion = ENTROPY
    #: Whether a missing value follows every branch, and not one.
    blends: bool = True
    min_gain: float = 0.0
    max_depth: float = math.inf
    max_leaves: int | None = None
    #: Given some nodes that have just been split, marks those whose children may be split. None marks all.
    goes_on: Callable[[Nodes, Array, Objective], Array] | None = None
    #: How surely each feature matters, from 0 up to 1. `auto` learns it from the root's counts.
    relevance: Array | None = None
    #: Each feature's monotone constraint, if any has one.
    monotone: Array | None = None
    #: The class whose share the constraints speak of.
    positive: int = 0
    #: How many times a usual case occurs in the table. Its clones repeat its noise, and are no new evidence.
    clones: float = 1.0


def recipe_for(settings: Settings, objective: Objective, rows: float, clones: float = 1.0) -> Recipe:
    """Returns the rules for a table of so many `rows`, in which a usual case occurs `clones` times."""
    algorithm, criterion = settings.method, CRITERIA[settings.criterion]
    choices: dict[str, Any] = asdict(algorithm) | {
        "many_categories": algorithm.many_categories * rows,
        "min_rows": settings.minInstancesPerNode or algorithm.min_rows,
        "by_ratio": algorithm.by_ratio and not settings.regression,
        "balances_cuts": algorithm.balances_cuts and not settings.regression,
        "tests_missing": algorithm.tests_missing or not (settings.blends or algorithm.multiway),
    }
    if algorithm.adapts and not settings.minInstancesPerNode:
        # Many classes need many leaves.
        choices["min_rows"] = clones * max(2.0, math.sqrt(rows / clones / max(1, objective.outputs / 3)) / 20)
    return Recipe(
        **choices,
        criterion=criterion,
        blends=settings.blends,
        min_gain=in_measures(settings.minInfoGain, criterion, objective),
        max_depth=math.inf if settings.maxDepth is None else settings.maxDepth,
        max_leaves=settings.maxLeaves,
        clones=clones,
    )


def in_measures(impurity: float, criterion: Criterion, objective: Objective) -> float:
    """Converts an impurity from the label's own unit to the one that training measures labels in."""
    for _ in range(criterion.power):
        impurity /= objective.unit
    return impurity
