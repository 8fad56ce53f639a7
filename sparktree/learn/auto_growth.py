"""Grows the tree of `auto`, which adds a step before the builder's work and one after it.

Before, the root's counts show which features are relevant. After, large leaves that are still mixed are
searched for a pattern that no single split shows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import CUT, GROUPS, LEAF, Nodes, unpair
from sparktree.core.router import Router
from sparktree.data.block import Block
from sparktree.data.copies import copies_of, merge_copies, row_hashes
from sparktree.learn.count.arrivals import at_root
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.count.rows import Batch, Rows
from sparktree.learn.count.siblings import Parents, is_worth_keeping
from sparktree.learn.grow import Pending, Promising, grow
from sparktree.learn.job import Job
from sparktree.learn.objective import LabelMoments
from sparktree.learn.prune.mdl import impurities, prune_by_mdl
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.cells import Branches, Cells
from sparktree.learn.search.choose import Splits, best_of, propose, relevance_of_features
from sparktree.learn.search.look_ahead import Opening, find_opening
from sparktree.learn.search.split import split
from sparktree.learn.table import ROOT

#: A leaf is searched if it has this share of the impurity that all the leaves have, and so many rows.
_LEAST_SHARE, _FEWEST_ROWS = 0.25, 30
_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 1_000_000
#: Each round takes a pass, and another one follows only if it found something.
_MOST_ROUNDS = 8


def grow_by_evidence(nodes: Nodes, job: Job, promising: Promising | None) -> Recipe:
    """Grows a tree from its root, in place. Returns the job's recipe with the features' relevance added."""
    layout, rows = job.layout, job.table.rows(job.layout)
    (batch,) = rows.batches(nodes, ROOT)
    histograms = batch.counts(ROOT)
    kept = list(histograms) if is_worth_keeping(nodes.rows, layout) else None
    proposals = propose(kept or histograms, 1, job.recipe, layout)
    recipe = replace(job.recipe, relevance=relevance_of_features(proposals, len(layout.widths)))
    split(nodes, ROOT, list(best_of(proposals, np.zeros(1, bool), recipe, layout)), recipe, layout.objective)
    after = Pending(batch, Parents.of(ROOT, kept) if kept else None)
    grow(nodes, nodes.children(ROOT), rows, recipe, promising, after)
    return recipe


def look_past_weak_splits(nodes: Nodes, job: Job, promising: Promising | None) -> None:
    """Gives large mixed leaves a split that opens the way for better ones, and grows on from there."""
    layout, recipe = job.layout, job.recipe
    # A split that gains nothing cannot be held to a constraint, or to a least gain.
    features = np.flatnonzero([not (each.monotone or recipe.min_gain) for each in job.stump.spec.features])
    is_regression, searched = isinstance(layout.objective, LabelMoments), np.zeros(0, np.int64)
    for _ in range(_MOST_ROUNDS if len(features) else 0):
        if job.settings.pruning_kind == "auto":  # Splits that only fit noise would hide the large leaves.
            prune_by_mdl(nodes, layout, recipe)
        if not len(leaves := np.setdiff1d(_large_mixed_leaves(nodes, job), searched)):
            return
        searched, size = np.append(searched, leaves), len(nodes)
        sample = _sample_of(leaves, nodes, job)
        sample = sample._replace(frequencies=copies_of(sample) / recipe.clones)
        ends, min_cases = _leaves_of(sample, nodes), recipe.min_rows / recipe.clones
        for leaf in np.unique(ends):
            own = sample.take(np.flatnonzero(ends == leaf))
            if opening := find_opening(own, features, layout.categorical, is_regression, min_cases):
                _split_and_grow(nodes, leaf, opening, job, promising)
        if len(nodes) == size:
            return


def _large_mixed_leaves(nodes: Nodes, job: Job) -> Array:
    in_tree = np.concatenate(nodes.levels())
    leaves = in_tree[nodes.kind[in_tree] == LEAF]
    impurity = impurities(nodes, job.layout.objective)[leaves]
    cases = nodes.rows[leaves] / job.recipe.clones
    has_room = (cases >= _FEWEST_ROWS) & (nodes.depth[leaves] + 2 <= job.recipe.max_depth)
    return leaves[has_room & (impurity > _LEAST_SHARE * impurity.sum())]


def _sample_of(leaves: Array, nodes: Nodes, job: Job) -> Block:
    """Returns the distinct rows of smallest hash in some leaves, which no order or partitioning changes."""
    wanted = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(job.layout.widths))
    share = 1.2 * wanted / nodes.rows[leaves].sum()
    while True:
        sample = merge_copies(Block.join(job.table.gather(partial(_draw, nodes, leaves, share))))
        if share >= 1 or len(sample.labels) >= wanted:
            return sample.part(slice(wanted))
        share *= 2 * wanted / max(len(sample.labels), 1)  # Many rows are copies of others.


def _draw(nodes: Nodes, leaves: Array, share: float, block: Block) -> Block:
    drawn = block if share >= 1 else block.take(np.flatnonzero(row_hashes(block) < share * 2.0**64))
    return merge_copies(drawn.take(np.flatnonzero(np.isin(_leaves_of(drawn, nodes), leaves))))


def _leaves_of(block: Block, nodes: Nodes) -> Array:
    return Router.for_codes(nodes, block.codes).slide(block.codes, at_root(block))


def _split_and_grow(nodes: Nodes, leaf: int, opening: Opening, job: Job, promising: Promising | None) -> None:
    rows = job.table.rows(job.layout)
    batch = _batch_at(leaf, nodes, rows)
    split(nodes, batch.nodes, [_as_split(opening, batch, job)], job.recipe, job.layout.objective)
    grow(nodes, nodes.children(batch.nodes), rows, job.recipe, promising, Pending(batch, None))


def _batch_at(node: int, nodes: Nodes, rows: Rows) -> Batch:
    """Follows the rows from the root down to one node. Nothing is counted on the way."""
    path, parents = [node], nodes.parents()
    while path[-1]:
        path.append(parents[path[-1]])
    (batch,) = rows.batches(nodes, ROOT)
    for step in reversed(path[:-1]):
        (batch,) = batch.batches(nodes, np.array([step]))
    return batch


def _as_split(opening: Opening, batch: Batch, job: Job) -> Splits:
    """Counts the rows of a batch of one leaf, to give the opening's branches their statistics."""
    pieces = batch.counts(batch.nodes)
    counts = Histogram.join(
        [each.take(np.flatnonzero(unpair(each.keys)[0] == opening.feature)) for each in pieces]
    )
    is_categorical = job.layout.categorical[opening.feature]
    cells = Cells.of(counts, 1, job.layout.objective, missing_is_known=False)
    is_second, zero = cells.code > opening.last_code, np.zeros(1, np.int64)
    if is_categorical:
        branches = Branches(
            zero.repeat(len(is_second)), cells.code, is_second * 1, cells.stats, cells.missing, zero
        )
    else:
        codes = np.array([[opening.last_code, cells.code[is_second][0]]])
        left, right = (cells.stats[:, side].sum(axis=1, keepdims=True) for side in (~is_second, is_second))
        branches = Branches.in_two(codes, left, right, cells.missing, zero)
    return Splits(GROUPS if is_categorical else CUT, zero, cells.feature, branches)
