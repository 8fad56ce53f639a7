"""One round of boosting: a tree for each lane, grown on the residuals, with a value for each node."""

from dataclasses import dataclass, replace

import numpy as np

from sparktree.core.arrays import Array, sum_by
from sparktree.core.masks import MOST_LEAVES, LeafMasks
from sparktree.core.nodes import CUT, LEAF, Nodes, pair, unpair
from sparktree.core.router import Router
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.boost.best_first import BestFirst
from sparktree.learn.boost.losses import Loss
from sparktree.learn.boost.plan import Plan
from sparktree.learn.boost.sample import Gradients, Sample, draw
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.criteria import Newton
from sparktree.learn.grow import grow
from sparktree.learn.objective import GradientSums
from sparktree.learn.recipe import Recipe
from sparktree.learn.table import ROOT

#: The most rows that choose a tree's splits. Its values come from all the rows of the sample.
MOST_ROWS_PER_TREE = 125_000
#: With more outputs than this, the splits are chosen on so many random mixtures of the outputs' residuals.
_MIXTURES = 3
#: From so many rows up, one tree is worth the tables that find its leaves without walking.
_WORTH_MASKS = 30_000
#: A grouping of categories pays this share of the bits that name it, which is about what noise would gain.
_GROUPING_CHARGE = 0.5


@dataclass(frozen=True)
class Rounds:
    """Grows the trees of a booster, one round at a time."""

    loss: Loss
    plan: Plan
    layout: Layout
    #: Its `monotone` signs and its `positive` class are in terms of the margins.
    recipe: Recipe
    #: Whether `recipe.min_rows` counts true rows. Otherwise rows are estimated from their Hessians.
    counts_rows: bool
    random: np.random.Generator

    def grow(self, sample: Sample, step: float) -> tuple[Nodes, Array]:
        """Grows a tree for each lane, and adds it to the sample's margins.

        Returns the trees, and the sum of the residuals that each node held, with shape (outputs, nodes).
        """
        gradients, lanes = sample.gradients(self.loss), int(sample.lane[-1]) + 1
        nodes = self._choose_splits(sample, gradients, lanes)
        leaf = self.leaves(nodes, sample)
        residuals, hessians = (sum_by(leaf, each, len(nodes)) for each in gradients[:2])
        weight, rows = (np.bincount(leaf, each, len(nodes)) for each in (sample.weights, sample.counts))

        prior_share = self.plan.prior_rows / self._evidence(sample)
        newton_steps = residuals / (hessians + prior_share * hessians.sum(axis=1, keepdims=True))
        steps = self.loss.leaf_steps(newton_steps, leaf, sample.block.labels, sample.margins, sample.weights)
        self._set_values(nodes, step * steps, weight, rows)
        if self.recipe.monotone is not None:
            self._make_monotone(nodes)
            self._set_values(nodes, nodes.stats.T, weight, rows)
        sample.margins += nodes.stats.T.take(leaf, axis=1)
        return nodes, residuals

    def leaves(self, nodes: Nodes, sample: Sample) -> Array:
        """Returns each row's leaf in the tree of its lane."""
        router, codes = Router(nodes, self.layout.widths), sample.block.codes
        if len(nodes.roots()) > 1 or len(sample) < _WORTH_MASKS or self.plan.leaves > MOST_LEAVES:
            return router.slide(codes, Instances(np.arange(len(sample)), sample.lane))
        masks = LeafMasks(router, self.layout.widths, ROOT)
        return masks.leaves.take(masks.find(codes)[:, 0], mode="wrap")

    def _choose_splits(self, sample: Sample, gradients: Gradients, lanes: int) -> Nodes:
        """Runs the builder on a draw of the rows and of the features."""
        wanted = min(self.plan.row_share * len(sample), MOST_ROWS_PER_TREE * lanes)
        rows, chances = draw(gradients, wanted, self.random)
        features = np.sort(self.random.choice(len(self.layout.widths), self.plan.features, replace=False))
        codes = np.empty((len(features), len(rows)), sample.block.codes.dtype)
        for own, feature in zip(codes, features, strict=True):
            sample.block.codes[feature].take(rows, out=own, mode="wrap")

        residuals = self._mixtures(gradients.residuals.take(rows, axis=1)) / chances
        hessians = gradients.hessians.take(rows, axis=1).sum(axis=0) / chances
        counts = sample.counts.take(rows) / chances if self.counts_rows else None
        population = sample.counts.sum()
        objective, packed = GradientSums.of(residuals, hessians, population, self.counts_rows)
        block, instances = Block(codes, packed), Instances(np.arange(len(rows)), sample.lane[rows], counts)

        # Noise in a leaf's sum of residuals comes from the labels and from the draw alike.
        copies = 1.0 if sample.block.frequencies is None else sample.block.frequencies.take(rows)
        variance = (np.square(residuals * objective.residual_scale) / copies).sum() / population
        prior = self.plan.prior_rows * population / self._evidence(sample)
        criterion = Newton(prior, _GROUPING_CHARGE * variance / len(residuals))
        signs = None if self.recipe.monotone is None else self.recipe.monotone[features]
        recipe = replace(self.recipe, criterion=criterion, monotone=signs, positive=0)
        widths, categorical = self.layout.widths[features], self.layout.categorical[features]
        layout = Layout(widths, categorical, objective, instances_per_row=len(rows) / population)

        totals = objective.addends(block, instances).cell_stats(instances.node, lanes)
        nodes = objective.leaves(totals, np.zeros(lanes, np.int64))
        if self.plan.leaves > 1:
            best_first = BestFirst(lanes, self.plan.leaves, criterion, objective)
            grow(nodes, np.arange(lanes), MemoryRows(block, layout, instances), recipe, best_first)
        nodes.feature = np.where(nodes.kind == LEAF, 0, features[nodes.feature])
        _centre_cuts(nodes)
        return nodes

    @staticmethod
    def _evidence(sample: Sample) -> float:
        """Returns how many rows were really seen, which is fewer than they stand for."""
        return sample.block.population

    def _mixtures(self, residuals: Array) -> Array:
        """Returns a few lines of residuals that tell nearly as well as all of them where to split.

        Random mixtures keep distances roughly as they are, so a tree for many classes costs no more than one
        for three. The idea is SketchBoost's (Iosipoi and Vakhrushev, 2022).
        """
        if len(residuals) == 1:
            return residuals
        mixing = self.random.normal(size=(_MIXTURES, len(residuals)))
        if len(residuals) <= _MIXTURES:
            mixing = np.eye(len(residuals))
        if self.recipe.monotone is not None:  # The search reads the direction of a cut from the first line.
            mixing[0] = np.arange(len(residuals)) == self.recipe.positive
        return np.einsum("ij,jk", mixing, residuals)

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


def _centre_cuts(nodes: Nodes) -> None:
    """Moves each cut to the middle of the codes that its node did not hold, where other rows may lie."""
    cuts = np.flatnonzero(nodes.kind == CUT)
    below, above = unpair(nodes.gap[cuts])
    nodes.cut[cuts] = (below + above - 1) // 2
    nodes.gap[cuts] = pair(nodes.cut[cuts], nodes.cut[cuts] + 1)
