"""Chooses the splits of one round's trees, by running the builder on a random view of the sample.

Each tree sees only some of the rows, some of the features, and mostly only some of a number's cuts. That
makes it quick to grow, and makes the trees differ, so that their sum is smoother than any one of them.
"""

from dataclasses import replace

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import CUT, LEAF, MISSING, Nodes, pair, unpair
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.boost.best_first import BestFirst
from sparktree.learn.boost.gradient_sums import GradientSums
from sparktree.learn.boost.plan import Plan
from sparktree.learn.boost.sample import Gradients, Sample, draw
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.criteria import Newton
from sparktree.learn.grow import grow
from sparktree.learn.recipe import Recipe

#: The most rows that choose a tree's splits. Its values come from all the rows of the sample.
MOST_ROWS_PER_TREE = 125_000
#: A tree's share of the rows is raised to give so many, so that no draw is empty.
_FEWEST_ROWS = 40
#: With more outputs than this, the splits are chosen on so many random mixtures of the outputs' residuals.
_MIXTURES = 3
#: A number keeps all its codes in this share of the trees, or a sharp edge or a thin band would be blurred.
_UNMERGED_SHARE = 0.2
#: A grouping of categories pays this share of the bits that name it, which is about what noise would gain.
_GROUPING_CHARGE = 0.5


def choose_splits(
    sample: Sample,
    gradients: Gradients,
    plan: Plan,
    layout: Layout,
    recipe: Recipe,
    random: np.random.Generator,
) -> Nodes:
    """Returns a tree for each lane, with the roots first. Only its splits are final, not its statistics.

    A lane is one of the boosters that grow side by side: the model itself, or one that leaves out a fold.
    """
    lanes, population = int(sample.lane[-1]) + 1, sample.counts.sum()
    rows, chances = _draw_rows(gradients, plan.row_share, lanes, random)
    view = _FeatureView(layout, plan, random)
    residuals = _mixtures(gradients.residuals.take(rows, axis=1), recipe, random) / chances
    hessians = gradients.hessians.take(rows, axis=1).sum(axis=0) / chances
    objective, packed = GradientSums.of(residuals, hessians, population, plan.counts_rows)
    block = Block(view.codes(sample.block.codes, rows), packed)
    counts = sample.counts.take(rows) / chances if plan.counts_rows else None
    instances = Instances(np.arange(len(rows)), sample.lane[rows], counts)

    # Noise in a leaf's sum of residuals comes from the labels and from the draws alike.
    copies = 1.0 if sample.block.frequencies is None else sample.block.frequencies.take(rows)
    variance = (np.square(residuals * objective.residual_scale) / copies).sum() / population / len(residuals)
    criterion = Newton(plan.prior_rows * population / sample.block.population, _GROUPING_CHARGE * variance)
    signs = None if recipe.monotone is None else recipe.monotone[view.features]
    recipe = replace(recipe, criterion=criterion, monotone=signs, positive=0)
    layout = Layout(view.widths, view.categorical, objective, instances_per_row=len(rows) / population)

    totals = objective.addends(block, instances).cell_stats(instances.node, lanes)
    nodes = objective.leaves(totals, np.zeros(lanes, np.int64))
    if plan.leaves > 1:
        best_first = BestFirst(lanes, plan.leaves, criterion, objective)
        grow(nodes, np.arange(lanes), MemoryRows(block, layout, instances), recipe, best_first)
    view.translate(nodes)
    return nodes


def _draw_rows(
    gradients: Gradients, share: float, lanes: int, random: np.random.Generator
) -> tuple[Array, Array | float]:
    """Returns the rows that a tree sees, and the chance that each had."""
    rows = len(gradients.weights)
    if share * rows > MOST_ROWS_PER_TREE * lanes:
        return draw(gradients, MOST_ROWS_PER_TREE * lanes, random)
    # This draw is made for variety and not for speed, so every row must have a fair chance to be left out.
    share = min(1.0, max(share, _FEWEST_ROWS / rows))
    return (random.random(rows) < share).nonzero()[0], share


def _mixtures(residuals: Array, recipe: Recipe, random: np.random.Generator) -> Array:
    """Returns a few lines of residuals that tell nearly as well as all of them where to split.

    Random mixtures keep distances roughly as they are, so the search for many classes costs no more than for
    three. The idea is SketchBoost's (Iosipoi and Vakhrushev, 2022).
    """
    outputs = len(residuals)
    if outputs == 1:
        return residuals
    mixing = np.eye(outputs) if outputs <= _MIXTURES else random.normal(size=(_MIXTURES, outputs))
    if recipe.monotone is not None:  # The search reads the direction of a cut from the first line.
        mixing[0] = np.arange(outputs) == recipe.positive
    return np.einsum("ij,jk", mixing, residuals)


class _FeatureView:
    """The features that one tree draws, with each number's codes merged into wider bins.

    A bin holds a power of two of neighbouring codes. The first bin is short by a random number of them, so
    every cut is open to some of the trees.
    """

    def __init__(self, layout: Layout, plan: Plan, random: np.random.Generator) -> None:
        self.features = np.sort(random.choice(len(layout.widths), plan.features, replace=False))
        self.categorical, known_codes = layout.categorical[self.features], layout.widths[self.features] - 1
        is_whole = self.categorical | (random.random(plan.features) < _UNMERGED_SHARE)
        codes_per_bin = np.where(is_whole, 1, np.maximum(known_codes / plan.bins, 1))
        self._bits = np.ceil(np.log2(codes_per_bin)).astype(np.int64)
        self._short_by = random.integers(1 << self._bits)
        self.widths = ((known_codes - 1 + self._short_by) >> self._bits) + 2

    def codes(self, codes: Array, rows: Array) -> Array:
        """Returns the view's codes for some rows of the table's `codes`, with shape (features, rows)."""
        seen = np.empty((len(self.features), len(rows)), codes.dtype)
        settings = zip(self.features.tolist(), self._bits.tolist(), self._short_by.tolist(), strict=True)
        for own, (feature, bits, short_by) in zip(seen, settings, strict=True):
            codes[feature].take(rows, out=own, mode="wrap")
            if bits:
                bins = (own.astype(np.int32) + ((1 << bits) - 1 + short_by)) >> bits
                np.multiply(bins, own != MISSING, out=own, casting="unsafe")
        return seen

    def translate(self, nodes: Nodes) -> None:
        """Rewrites splits on this view as splits on the table's own features and codes."""
        cuts = (nodes.kind == CUT).nonzero()[0]
        bits, short_by = self._bits[nodes.feature[cuts]], self._short_by[nodes.feature[cuts]]
        # The cut goes in the middle of the codes that its node did not hold, where other rows may lie.
        below, above = unpair(nodes.gap[cuts])
        nodes.cut[cuts] = (((below + above - 1) << bits) >> 1) - short_by
        nodes.gap[cuts] = pair(nodes.cut[cuts], nodes.cut[cuts] + 1)
        nodes.feature = np.where(nodes.kind == LEAF, 0, self.features[nodes.feature])
