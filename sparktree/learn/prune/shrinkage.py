"""The answers of `auto`: a node moves from its parent's answer to its own as far as the evidence goes."""

import numpy as np

from sparktree.core.arrays import Array, round_to
from sparktree.core.nodes import Nodes
from sparktree.learn.count.layout import Layout
from sparktree.learn.criteria import Variance
from sparktree.learn.prune.mdl import bits_saved, prices, unexplained_shares
from sparktree.learn.recipe import Recipe

#: A split that saves this many times its price moves the answers half way.
_HALF_TRUST = 1.5
#: The last bits of a logarithm differ between NumPy versions and processors, and the model file must not.
_SHARE_STEP = 2.0**-24
#: The parent's answer also counts as up to so many more rows in each branch, the more the noisier the labels.
_PRIOR_ROWS_OF_RATES, _PRIOR_ROWS_OF_MEANS = 6.0, 10.0


def parent_shares(nodes: Nodes, layout: Layout, recipe: Recipe) -> Array:
    """Returns, for each node, how much of its answer is its parent's."""
    objective, parents = layout.objective, nodes.parents()
    noise, answers_means = unexplained_shares(nodes, objective), isinstance(recipe.criterion, Variance)
    # Means of labels without noise are exact. But no rate is ever quite 0, however strong the split is.
    doubt = _HALF_TRUST * prices(nodes, layout, recipe) * (noise if answers_means else 1)
    saved = bits_saved(nodes, objective, recipe)
    trust = np.divide(saved**1.5, saved**1.5 + doubt**1.5, out=np.ones_like(saved), where=doubt > 0)
    if answers_means:
        prior_rows = _PRIOR_ROWS_OF_MEANS * noise * np.sqrt(1 - trust)
    else:
        prior_rows = np.full(len(nodes), 0.5 + _PRIOR_ROWS_OF_RATES * noise[0] ** 2)
    rows = objective.evidence(nodes.stats.T) / recipe.clones
    return round_to(1 - trust[parents] * rows / (rows + prior_rows[parents]), _SHARE_STEP)
