"""Pruning by errors on validation rows. A test goes when errors(split) − errors(leaf) ≥ the margin."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes

_ROUNDING = 1e-9


def prune_top_down(nodes: Nodes, savings: Array, margin: float) -> None:
    """Pre-pruning: each test is judged alone, as if its children were leaves."""
    nodes.make_leaves(np.flatnonzero(_fails(savings, margin, savings)))


def prune_bottom_up(nodes: Nodes, savings: Array, margin: float) -> None:
    """Reduced-error pruning: each test is judged with what is left of its subtree."""
    kept_savings = np.zeros(len(nodes))
    for tests in reversed(nodes.split_levels()):
        together = savings[tests] + nodes.sum_children(tests, kept_savings)
        fails = _fails(together, margin, savings[tests])
        kept_savings[tests] = np.where(fails, 0, together)
        nodes.make_leaves(tests[fails])


def _fails(savings: Array, margin: float, addends: Array) -> Array:
    return -savings >= margin - _ROUNDING * np.abs(addends)
