"""Error-based pruning with subtree raising: a split may be replaced by its heaviest branch.

Judging that takes the node's rows, so the work goes in rounds. Each round takes every node whose children
are settled, and one tally serves them all.
"""

from functools import partial

import numpy as np

from sparktree.core.arrays import Array, runs, starts_of
from sparktree.core.nodes import LEAF, Nodes, pair
from sparktree.learn.count.histogram import positions_in
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.count.rows import Rows
from sparktree.learn.objective import EPSILON, Objective
from sparktree.learn.prune.pessimistic import MARGIN, ErrorEstimate
from sparktree.learn.search.split import with_missing


def prune_with_raising(nodes: Nodes, roots: Array, rows: Rows, estimate: ErrorEstimate) -> None:
    """Prunes the subtrees under `roots` from the bottom up, as C4.5 does.

    Each split has three choices, and takes the one with the fewest expected errors. It can stay, become a
    leaf, or be replaced by the subtree of its heaviest child, which then takes all the split's rows. A raised
    subtree has new rows, so all its splits are judged again. A split is settled once it has chosen.

    Within MARGIN errors the smaller tree wins: a leaf before raising, and raising before staying.
    """
    unsettled = _splits_to_settle(nodes, roots, rows, estimate)
    while len(unsettled):
        is_waiting = np.isin(unsettled, nodes.parents()[unsettled])
        ready, waiting = unsettled[~is_waiting], unsettled[is_waiting]
        heaviest = _heaviest_children(nodes, ready)
        as_leaf, as_subtree = _expected_errors(nodes, ready, estimate)

        # Raising a leaf is the same as pruning, which needs no rows. Those go first, so that more of the
        # others are ready when the rows are sent down.
        if (would_raise_leaf := nodes.kind[heaviest] == LEAF).any():
            nodes.make_leaves(ready[would_raise_leaf & (as_leaf <= as_subtree + MARGIN)])
            unsettled = np.setdiff1d(unsettled, ready[would_raise_leaf])
            continue

        # The rows go down a trial tree in which every ready split is raised. It can do without the subtrees
        # that are settled and lie under no ready split.
        idle = np.setdiff1d(np.concatenate([roots, nodes.children(waiting)]), unsettled)
        trial, ready_in_trial = _with_heaviest_raised(nodes, roots, ready, heaviest, idle)
        _recount(trial, ready_in_trial, rows)
        _, if_raised = _expected_errors(trial, ready_in_trial, estimate)

        is_pruned = as_leaf <= np.minimum(as_subtree, if_raised) + MARGIN
        nodes.make_leaves(ready[is_pruned])
        unsettled = waiting
        if (is_raised := ~is_pruned & (if_raised <= as_subtree + MARGIN)).any():
            nodes.graft((ready[is_raised], trial.subtrees(ready_in_trial[is_raised])))
            unsettled = np.union1d(waiting, _splits_to_settle(nodes, ready[is_raised], rows, estimate))


def _with_heaviest_raised(
    nodes: Nodes, roots: Array, splits: Array, heaviest: Array, idle: Array
) -> tuple[Nodes, Array]:
    """Returns a trial copy of the trees under `roots`, and the numbers that `splits` have in that copy.

    In the copy, each of `splits` is replaced by its `heaviest` child's subtree, and each `idle` node is a
    leaf.
    """
    trial = nodes.copy()
    trial.take_splits(splits, heaviest)
    trial.make_leaves(idle)
    return trial.subtrees(roots), positions_in(np.concatenate(trial.levels(roots)), splits)


def _expected_errors(nodes: Nodes, splits: Array, estimate: ErrorEstimate) -> tuple[Array, Array]:
    """Returns each split's expected errors if it became a leaf, and those if it kept its subtree.

    No split may lie under another.
    """
    under, errors = np.concatenate(nodes.levels(splits)), np.zeros(len(nodes))
    errors[under] = estimate.expected(
        Nodes.leaves(nodes.weight[under], nodes.stats[under], under, nodes.rows[under])
    )
    return errors[splits], nodes.over_leaves(errors, splits)[splits]


def _splits_to_settle(nodes: Nodes, roots: Array, rows: Rows, estimate: ErrorEstimate) -> Array:
    """Has tasks prune the small subtrees under `roots`, and returns the splits above those."""
    splits = np.concatenate([roots[:0], *nodes.split_levels(roots)])
    is_small = rows.are_small(nodes, splits)
    small = splits[is_small]
    if len(topmost := small[~np.isin(nodes.parents()[small], small)]):
        rows.finish(nodes, topmost, partial(prune_with_raising, estimate=estimate))
    return splits[~is_small]


def _heaviest_children(nodes: Nodes, parents: Array) -> Array:
    """Returns each parent's heaviest child, and among equals the last, as C4.5 does."""
    children, counts = nodes.children(parents), nodes.child_count[parents]
    weight, starts = nodes.weight[children], starts_of(counts)
    heaviest = weight >= np.repeat(np.maximum.reduceat(weight, starts), counts) - EPSILON
    return np.maximum.reduceat(children * heaviest, starts)


def _recount(nodes: Nodes, roots: Array, rows: Rows) -> None:
    """Sends the rows down again, and updates the subtrees under `roots` in place to match what arrives.

    Every node below `roots` gets new statistics. A category that now reaches a split and has no branch there
    gets a new leaf.

    A row with a missing value is shared among branches by their weights, and those weights are what is being
    counted. So the tally is repeated until they stop changing.
    """
    objective = rows.layout.objective
    while True:
        tally = rows.tally(nodes)
        splits = np.concatenate(nodes.split_levels(roots))
        new = np.isin(tally.stray_nodes, splits)
        if new.any() and tally.blended[-1, splits].any():  # The new branches change the shares.
            _add_branches(nodes, tally, new, objective)
            continue
        children, counts = nodes.children(splits), nodes.child_count[splits]
        known = tally.direct[:-1, children]
        # A weight of a few steps can round away to nothing, and no node may be empty.
        known = np.where(known.any(axis=0), known, nodes.stats[children].T)
        stats = with_missing(known, tally.blended[:-1, splits], counts, objective)
        weight = objective.weight(stats)
        moved = ~np.isclose(weight, nodes.weight[children], rtol=1e-9, atol=0)
        nodes.stats[children], nodes.weight[children] = stats.T, weight
        nodes.rows[children] = objective.rows(stats)
        if new.any():
            _add_branches(nodes, tally, new, objective)
        if not (moved & np.repeat(tally.blended[-1, splits] > 0, counts)).any():
            return


def _add_branches(nodes: Nodes, tally: NodeCounts, new: Array, objective: Objective) -> None:
    """Gives a leaf to each category that reaches a raised split and finds no branch there.

    A node's children must be consecutive, so the other children move to the end together with the new leaves.
    """
    strays = tally.strays[:-1, new]
    (first_leaf,) = nodes.append(objective.leaves(strays, np.ones(strays.shape[1], np.int64)))

    # List every category of the splits that have strays, with the child that it goes to.
    splits, stray_owners = np.unique(tally.stray_nodes[new], return_inverse=True)
    owners, codes, branches = nodes.lookups(splits)
    child = np.append(nodes.first_child[splits[owners]] + branches, first_leaf + np.arange(strays.shape[1]))
    owners, codes = np.append(owners, stray_owners), np.append(codes, tally.stray_codes[new])
    order = np.argsort(pair(owners, codes))
    owners, codes, child = owners[order], codes[order], child[order]

    # Copy the children to the end, in the order of their first categories.
    _, first_category, which_child = np.unique(child, return_index=True, return_inverse=True)
    leaders = np.sort(first_category)
    children = child[leaders]
    (first_copy,) = nodes.append(objective.leaves(nodes.stats[children].T, nodes.depth[children]))
    nodes.take_splits(first_copy + np.arange(len(children)), children)

    # Point the splits at the copies.
    first_of_split, nodes.child_count[splits] = runs(owners[leaders])
    nodes.first_child[splits] = first_copy + first_of_split
    copy_of_category = np.searchsorted(leaders, first_category[which_child])
    nodes.set_lookups(splits, owners, codes, copy_of_category - first_of_split[owners])
