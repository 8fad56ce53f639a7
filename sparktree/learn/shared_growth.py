"""Lets the trees of a grid of settings share one growth, since a shallow tree is the top of a deep one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sparktree.core.nodes import Nodes
from sparktree.learn.job import Job
from sparktree.learn.recipe import Recipe

#: The settings that do no more than stop a growth early, or that act only after it.
_SHAREABLE = {"maxDepth", "confidence", "alpha", "validationMargin", "threshold", "costMatrix"}


class SharedGrowth:
    """Remembers the trees that were grown on one table. Ask for the deepest first."""

    def __init__(self) -> None:
        self._earlier: list[tuple[dict[str, Any], Nodes, Recipe]] = []

    def grown(self, job: Job, grow: Callable[[Job], tuple[Nodes, Recipe]]) -> tuple[Nodes, Recipe]:
        """Returns what `grow(job)` would: the unpruned nodes, and the recipe that they were grown by."""
        settings, depth = job.settings, job.recipe.max_depth
        if settings.maxLeaves:  # Which leaves are worth growing depends on how deep the others may go.
            return grow(job)
        key = {name: value for name, value in settings.changed().items() if name not in _SHAREABLE}
        key["holds out rows"] = settings.needs_validation
        deep_enough = (each for each in self._earlier if each[0] == key and each[2].max_depth >= depth)
        if (found := next(deep_enough, None)) is None:
            self._earlier.append(found := (key, *grow(job)))
        _, nodes, recipe = found
        top = nodes.copy()
        top.make_leaves(np.flatnonzero(top.depth >= depth))
        return top.subtrees(), replace(recipe, max_depth=depth)
