"""The answers of `auto`: a node moves from its parent's answer to its own as far as the evidence goes."""

import numpy as np

from sparktree.core.arrays import Array, round_to
from sparktree.core.nodes import Nodes
from sparktree.learn.count.layout import Layout
from sparktree.learn.criteria import Variance
from sparktree.learn.objective import LabelMoments
from sparktree.learn.prune.mdl import bits_saved, prices
from sparktree.learn.recipe import Recipe

#: A test that saves this many times its price moves the answers half way.
_HALF_TRUST = 1.2
#: The last bits of a logarithm differ between NumPy versions and processors, and the model file must not.
_SHARE_STEP = 2.0**-24
#: The parent's answer also counts as some more rows in each branch. No rate is ever quite 0, so for rates
#: that holds however strong the test is. For means it fades as the test is trusted.
_PRIOR_ROWS_OF_RATES, _PRIOR_ROWS_OF_MEANS = 2.0, 15.0


def parent_shares(nodes: Nodes, layout: Layout, recipe: Recipe) -> Array:
    """For each node, how much of its answer is its parent's."""
    objective, parents = layout.objective, nodes.parents()
    noise = np.ones(len(nodes))
    if isinstance(recipe.criterion, Variance):
        assert isinstance(objective, LabelMoments)
        # Of a node's squared error, only what its leaves still have is noise. With none, answers are exact.
        error = objective.squared_error(nodes.stats.T)
        noise = np.divide(nodes.over_leaves(error), error, out=np.zeros_like(error), where=error > 0)
    saved, doubt = bits_saved(nodes, objective, recipe), _HALF_TRUST * prices(nodes, layout) * noise
    trust = np.divide(saved**2, saved**2 + doubt**2, out=np.ones_like(saved), where=doubt > 0)
    rows = objective.evidence(nodes.stats.T)
    prior_rows = np.full(len(nodes), _PRIOR_ROWS_OF_RATES)
    if isinstance(recipe.criterion, Variance):
        prior_rows = _PRIOR_ROWS_OF_MEANS * noise * np.sqrt(1 - trust)
    return round_to(1 - trust[parents] * rows / (rows + prior_rows[parents]), _SHARE_STEP)
