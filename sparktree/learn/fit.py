"""From an encoded table to a fitted tree or forest."""

from dataclasses import replace

from sparktree.core.answers import lean_on_parents, own_answers
from sparktree.core.errors import warn
from sparktree.core.fitted import FittedForest, FittedModel, FittedTree
from sparktree.learn.adjust.monotone import make_monotone
from sparktree.learn.adjust.priors import with_class_weights
from sparktree.learn.adjust.shrinkage import parent_shares
from sparktree.learn.forest.fit import fit_forest
from sparktree.learn.grow import grow
from sparktree.learn.job import Job
from sparktree.learn.prune.methods import prune
from sparktree.learn.prune.resize import prune_to
from sparktree.learn.table import ROOT, EncodedTable
from sparktree.settings import Settings


def fit(table: EncodedTable, settings: Settings) -> FittedModel:
    job = Job.of(table, settings)
    if settings.is_ensemble:
        return fit_forest(job)
    tree = _fit_tree(job)
    return FittedForest.of(tree) if settings.kind == "forest" else tree


def _fit_tree(job: Job) -> FittedTree:
    nodes = job.root.copy()
    grow(nodes, ROOT, job.table.rows(job.layout), job.recipe)
    grown_tests = int((nodes.child_count > 0).sum())
    chosen = prune(nodes, job)
    nodes.compact()

    tree = FittedTree.of(job.fitted(nodes, chosen))
    if job.recipe.adapts:
        shares = parent_shares(nodes, job.layout, job.recipe)
        tree = replace(
            tree, adjusted=lean_on_parents(nodes, own_answers(tree.nodes, tree.is_regression), shares)
        )
        tree = with_class_weights(tree, job.settings.classWeights)
    if tree.num_leaves == 1:
        _explain_one_leaf(job, grown_tests)
    if job.settings.maxLeaves and tree.num_leaves > job.settings.maxLeaves:
        return prune_to(tree, job.settings.maxLeaves)
    return make_monotone(tree)


def _explain_one_leaf(job: Job, grown_tests: int) -> None:
    settings, profile = job.settings, job.table.profile
    low, high = profile.totals.label_range
    if (
        (len(profile.spec.label.classes) < 2 and low == high)
        or settings.maxDepth == 0
        or settings.maxLeaves == 1
    ):
        return
    if not grown_tests:
        limits = [name for name in _LIMITS if getattr(settings, name)]
        cause = "no feature gives a split that is strong enough for so many rows"
        cause += f", within {' and '.join(limits)}" if limits else ""
    elif settings.pruning_kind == "auto":
        cause = "no test that was grown stands out from chance. Set pruning to 'none' to see them"
    elif settings.pruning_kind in ("loss", "cost_complexity") and not job.recipe.collapses:
        cause = "alpha, as it was set or as the validation rows chose it, is more than any test saves"
    else:
        cause = (
            "the tests that were grown remove too few errors, so they were pruned. "
            "Algorithm 'auto' keeps tests that only change the risk"
        )
    warn(f"The tree is a single leaf, though {profile.spec.label.name!r} varies: {cause}.")


_LIMITS = ("minInstancesPerNode", "minInfoGain", "monotoneConstraints")
