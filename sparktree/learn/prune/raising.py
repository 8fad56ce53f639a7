"""Error-based pruning with subtree raising: a test may be replaced by its heaviest branch.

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
    unsettled = _open_up(nodes, roots, rows, estimate)
    while len(unsettled):
        waiting = np.isin(unsettled, nodes.parents()[unsettled])
        ready = unsettled[~waiting]
        heaviest = _heaviest_children(nodes, ready)
        as_leaf, as_subtree = _expected_errors(nodes, ready, estimate)
        # Raising a leaf is the same as pruning, which needs no rows. Settle those first, to share tallies.
        if (is_plain := nodes.kind[heaviest] == LEAF).any():
            nodes.make_leaves(ready[is_plain & (as_leaf <= as_subtree + MARGIN)])
            unsettled = np.setdiff1d(unsettled, ready[is_plain])
            continue
        idle = np.setdiff1d(np.concatenate([roots, nodes.children(unsettled[waiting])]), unsettled)
        trial, on_trial = _with_heaviest_raised(nodes, roots, ready, heaviest, idle)
        _recount(trial, on_trial, rows)
        _, if_raised = _expected_errors(trial, on_trial, estimate)
        pruned = as_leaf <= np.minimum(as_subtree, if_raised) + MARGIN
        nodes.make_leaves(ready[pruned])
        unsettled = unsettled[waiting]
        if (raised := ~pruned & (if_raised <= as_subtree + MARGIN)).any():
            nodes.graft((ready[raised], trial.subtrees(on_trial[raised])))
            unsettled = np.union1d(unsettled, _open_up(nodes, ready[raised], rows, estimate))


def _with_heaviest_raised(
    nodes: Nodes, roots: Array, tests: Array, heaviest: Array, idle: Array
) -> tuple[Nodes, Array]:
    """A small copy to send rows down, without the `idle` subtrees, and where the tests are in it."""
    trial = nodes.copy()
    trial.take_splits(tests, heaviest)
    trial.make_leaves(idle)
    return trial.subtrees(roots), positions_in(np.concatenate(trial.levels(roots)), tests)


def _expected_errors(nodes: Nodes, tests: Array, estimate: ErrorEstimate) -> tuple[Array, Array]:
    """Of each of some tests, none under another: as a leaf, and with its subtree."""
    under, errors = np.concatenate(nodes.levels(tests)), np.zeros(len(nodes))
    errors[under] = estimate.expected(
        Nodes.leaves(nodes.weight[under], nodes.stats[under], under, nodes.rows[under])
    )
    return errors[tests], nodes.over_leaves(errors, tests)[tests]


def _open_up(nodes: Nodes, roots: Array, rows: Rows, estimate: ErrorEstimate) -> Array:
    """The tests under `roots` that are left to settle, once the small subtrees are settled in tasks."""
    tests = np.concatenate([roots[:0], *nodes.split_levels(roots)])
    is_small = rows.are_small(nodes, tests)
    small = tests[is_small]
    if len(topmost := small[~np.isin(nodes.parents()[small], small)]):
        rows.finish(nodes, topmost, partial(prune_with_raising, estimate=estimate))
    return tests[~is_small]


def _heaviest_children(nodes: Nodes, parents: Array) -> Array:
    """Among equals, the last."""
    children, counts = nodes.children(parents), nodes.child_count[parents]
    weight, starts = nodes.weight[children], starts_of(counts)
    heaviest = weight >= np.repeat(np.maximum.reduceat(weight, starts), counts) - EPSILON
    return np.maximum.reduceat(children * heaviest, starts)


def _recount(nodes: Nodes, roots: Array, rows: Rows) -> None:
    """Sets the statistics under `roots` from the rows that now arrive.

    The shares of missing rows depend on those statistics, so the tally is repeated until they hold still.
    """
    objective = rows.layout.objective
    while True:
        tally = rows.tally(nodes)
        tests = np.concatenate(nodes.split_levels(roots))
        new = np.isin(tally.stray_nodes, tests)
        if new.any() and tally.blended[-1, tests].any():  # The new branches change the shares.
            _add_branches(nodes, tally, new, objective)
            continue
        children, counts = nodes.children(tests), nodes.child_count[tests]
        known = tally.direct[:-1, children]
        # A weight of a few steps can round away to nothing, and no node may be empty.
        known = np.where(known.any(axis=0), known, nodes.stats[children].T)
        stats = with_missing(known, tally.blended[:-1, tests], counts, objective)
        weight = objective.weight(stats)
        moved = ~np.isclose(weight, nodes.weight[children], rtol=1e-9, atol=0)
        nodes.stats[children], nodes.weight[children] = stats.T, weight
        nodes.rows[children] = objective.rows(stats)
        if new.any():
            _add_branches(nodes, tally, new, objective)
        if not (moved & np.repeat(tally.blended[-1, tests] > 0, counts)).any():
            return


def _add_branches(nodes: Nodes, tally: NodeCounts, new: Array, objective: Objective) -> None:
    """Gives each stray category a leaf. Children must be consecutive, so their siblings move with them."""
    strays = tally.strays[:-1, new]
    (first_leaf,) = nodes.append(objective.leaves(strays, np.ones(strays.shape[1], np.int64)))

    # List every category of the tests that have strays, with the child that it goes to.
    tests, stray_owners = np.unique(tally.stray_nodes[new], return_inverse=True)
    owners, codes, branches = nodes.lookups(tests)
    child = np.append(nodes.first_child[tests[owners]] + branches, first_leaf + np.arange(strays.shape[1]))
    owners, codes = np.append(owners, stray_owners), np.append(codes, tally.stray_codes[new])
    order = np.argsort(pair(owners, codes))
    owners, codes, child = owners[order], codes[order], child[order]

    # Copy the children to the end, in the order of their first categories.
    _, first_category, which_child = np.unique(child, return_index=True, return_inverse=True)
    leaders = np.sort(first_category)
    children = child[leaders]
    (first_copy,) = nodes.append(objective.leaves(nodes.stats[children].T, nodes.depth[children]))
    nodes.take_splits(first_copy + np.arange(len(children)), children)

    # Point the tests at the copies.
    first_of_test, nodes.child_count[tests] = runs(owners[leaders])
    nodes.first_child[tests] = first_copy + first_of_test
    copy_of_category = np.searchsorted(leaders, first_category[which_child])
    nodes.set_lookups(tests, owners, codes, copy_of_category - first_of_test[owners])
