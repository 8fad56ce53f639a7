"""One round of boosting: a tree for each lane, grown on the residuals, with a value for each node."""

from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array, sum_by
from sparktree.core.masks import MOST_LEAVES, LeafMasks
from sparktree.core.nodes import CUT, LEAF, Nodes
from sparktree.core.router import Router
from sparktree.core.routing import Instances
from sparktree.learn.boost.losses import Loss
from sparktree.learn.boost.plan import Plan
from sparktree.learn.boost.sample import Sample
from sparktree.learn.boost.splits import choose_splits
from sparktree.learn.count.layout import Layout
from sparktree.learn.recipe import Recipe
from sparktree.learn.table import ROOT

#: Margins that are logarithms keep so many decimals, which makes a model file less than half as large.
_DECIMALS = 5
#: From so many rows up, one tree is worth the tables that find its leaves without walking.
_WORTH_MASKS = 30_000


@dataclass(frozen=True)
class Rounds:
    """Grows the trees of a booster, one round at a time."""

    loss: Loss
    plan: Plan
    layout: Layout
    #: Its `monotone` signs and its `positive` class are in terms of the margins.
    recipe: Recipe
    random: np.random.Generator

    def grow(self, sample: Sample, step: float) -> tuple[Nodes, Array]:
        """Grows a tree for each lane, and adds it to the sample's margins.

        Returns the trees, and the sum of the residuals that each node held, with shape (outputs, nodes).
        """
        gradients = sample.gradients(self.loss)
        nodes = choose_splits(sample, gradients, self.plan, self.layout, self.recipe, self.random)
        leaf = self.leaves(nodes, sample)
        residuals, hessians = (sum_by(leaf, each, len(nodes)) for each in gradients[:2])
        weight, rows = (np.bincount(leaf, each, len(nodes)) for each in (sample.weights, sample.counts))

        prior_share = self.plan.prior_rows / sample.block.population
        newton_steps = residuals / (hessians + prior_share * hessians.sum(axis=1, keepdims=True))
        steps = self.loss.leaf_steps(newton_steps, leaf, sample.block.labels, sample.margins, sample.weights)
        self._set_values(nodes, step * steps, weight, rows)
        if self.recipe.monotone is not None:
            self._make_monotone(nodes)
            self._set_values(nodes, nodes.stats.T, weight, rows)
        if self.loss.link != "identity":
            nodes.stats = nodes.stats.round(_DECIMALS)
        sample.margins += nodes.stats.T.take(leaf, axis=1)
        return nodes, residuals

    def leaves(self, nodes: Nodes, sample: Sample) -> Array:
        """Returns each row's leaf in the tree of its lane."""
        router, codes = Router(nodes, self.layout.widths), sample.block.codes
        if len(nodes.roots()) > 1 or len(sample) < _WORTH_MASKS or self.plan.leaves > MOST_LEAVES:
            return router.slide(codes, Instances(np.arange(len(sample)), sample.lane))
        masks = LeafMasks(router, self.layout.widths, ROOT)
        return masks.leaves.take(masks.find(codes)[:, 0], mode="wrap")

    @staticmethod
    def _set_values(nodes: Nodes, values: Array, weight: Array, rows: Array) -> None:
        """Records the leaves' values, weights and rows. Every other node gets the mean of its leaves."""
        sums = nodes.over_leaves(np.vstack([weight, rows, values * weight]).T, nodes.roots())
        nodes.weight, nodes.rows = sums[:, 0], sums[:, 1]
        means = sums[:, 2:] / np.where(nodes.weight, nodes.weight, 1)[:, None]
        nodes.stats = np.where((nodes.kind == LEAF)[:, None], values.T, means)

    def _make_monotone(self, nodes: Nodes) -> None:
        """Clips the values so that under a constrained cut, no leaf on one side passes one on the other.

        A sum of monotone trees is monotone. With many classes, what must not fall is the positive class's
        lead over each of the others, so its own value is first made 0.
        """
        assert self.recipe.monotone is not None
        values, signs = nodes.stats, self.recipe.monotone[nodes.feature] * (nodes.kind == CUT)
        if self.loss.outputs > 1:
            values, signs = values - values[:, [self.recipe.positive]], -signs
        low, high = np.full_like(values, -np.inf), np.full_like(values, np.inf)
        for splits in nodes.split_levels(nodes.roots()):
            first, sign = nodes.first_child[splits], signs[splits, None]
            border = ((values[first] + values[first + 1]) / 2).clip(low[splits], high[splits])
            for child, is_above in ((first, -sign), (first + 1, sign)):
                low[child] = np.where(is_above > 0, border, low[splits])
                high[child] = np.where(is_above < 0, border, high[splits])
        nodes.stats = values.clip(low, high)
