"""Pruning by errors on validation rows. A split goes when errors(split) − errors(leaf) ≥ the margin."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes

_ROUNDING = 1e-9


def prune_top_down(nodes: Nodes, savings: Array, margin: float) -> None:
    """Judges each split alone, as if its children were leaves. This is pre-pruning."""
    nodes.make_leaves(np.flatnonzero(_fails(savings, margin, savings)))


def prune_bottom_up(nodes: Nodes, savings: Array, margin: float) -> None:
    """Judges each split with what is left of its subtree. This is reduced-error pruning."""
    kept_savings = np.zeros(len(nodes))
    for splits in reversed(nodes.split_levels()):
        together = savings[splits] + nodes.sum_children(splits, kept_savings)
        fails = _fails(together, margin, savings[splits])
        kept_savings[splits] = np.where(fails, 0, together)
        nodes.make_leaves(splits[fails])


def _fails(savings: Array, margin: float, addends: Array) -> Array:
    return -savings >= margin - _ROUNDING * np.abs(addends)
