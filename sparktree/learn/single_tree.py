"""Fits one tree: grows it, prunes it, and settles what its nodes answer."""

from dataclasses import replace
from functools import partial

from sparktree.core.answers import lean_on_parents, own_answers, reweighted
from sparktree.core.errors import warn
from sparktree.core.fitted import FittedTree
from sparktree.core.nodes import Nodes
from sparktree.data.copies import find_usual_clones
from sparktree.learn.adjust.monotone import make_monotone
from sparktree.learn.adjust.tails import undamped_means
from sparktree.learn.adjust.totals import with_totals_kept
from sparktree.learn.auto_growth import grow_by_evidence, look_past_weak_splits
from sparktree.learn.grow import Promising, grow
from sparktree.learn.job import Job
from sparktree.learn.objective import LabelMoments
from sparktree.learn.prune.methods import prune
from sparktree.learn.prune.resize import promising_leaves, prune_to
from sparktree.learn.prune.shrinkage import parent_shares
from sparktree.learn.recipe import Recipe, recipe_for
from sparktree.learn.shared_growth import SharedGrowth
from sparktree.learn.table import ROOT
from sparktree.learn.weighting import class_factors

_LIMITS = ("minInstancesPerNode", "minInfoGain", "monotoneConstraints")
#: Weights take the blame for a single leaf if they leave less than this share of the rows' evidence.
_LEAST_EVIDENCE = 0.1


def fit_tree(job: Job, shared: SharedGrowth | None = None) -> FittedTree:
    """Returns the tree that the job's settings ask for. If it is a single leaf, a warning says why."""
    nodes, recipe = shared.grown(job, _grow) if shared else _grow(job)
    job = replace(job, recipe=recipe)
    if recipe.weighs_evidence and recipe.max_depth:
        look_past_weak_splits(nodes, job, _promising(job))
    has_grown = len(nodes) > 1
    chosen = prune(nodes, job)
    nodes.compact()

    tree = FittedTree.of(job.fitted(nodes, chosen))
    if recipe.adapts:
        tree = _with_shrunk_answers(tree, nodes, job)
    if tree.num_leaves == 1 and _might_have_split(job):
        label = tree.spec.label.name
        warn(f"The tree is a single leaf, though {label!r} varies: {_cause_of_one_leaf(job, has_grown)}.")
    if job.settings.maxLeaves and tree.num_leaves > job.settings.maxLeaves:
        return prune_to(tree, job.settings.maxLeaves)
    return make_monotone(tree)


def _grow(job: Job) -> tuple[Nodes, Recipe]:
    nodes, recipe = job.root.copy(), job.recipe
    if recipe.weighs_evidence and recipe.max_depth:
        job = _with_clones_discounted(job)
        return nodes, grow_by_evidence(nodes, job, _promising(job))
    grow(nodes, ROOT, job.table.rows(job.layout), recipe, _promising(job))
    return nodes, recipe


def _with_clones_discounted(job: Job) -> Job:
    """Returns the job with a recipe that takes a case and its clones for one row's evidence."""
    profile, settings = job.table.profile, job.settings
    if not profile.has_many_copies:
        return job
    population = profile.totals.population
    clones = find_usual_clones(job.table.gather, profile.codebooks, population, settings.regression)
    recipe = recipe_for(settings, job.layout.objective, float(job.root.rows[0]), clones)
    return replace(job, recipe=replace(job.recipe, clones=clones, min_rows=recipe.min_rows))


def _promising(job: Job) -> Promising | None:
    if not job.recipe.max_leaves:
        return None
    return partial(promising_leaves, recipe=job.recipe, objective=job.layout.objective)


def _with_shrunk_answers(tree: FittedTree, nodes: Nodes, job: Job) -> FittedTree:
    """Returns the tree with each answer shrunk towards its parent's, and then scaled to keep the totals.

    `nodes` are the tree's own, as they were in training, with the objective's statistics.
    """
    objective, answers = job.layout.objective, own_answers(tree.nodes, tree.is_regression)
    if isinstance(objective, LabelMoments) and objective.scale.body:
        true_means, answers = undamped_means(nodes, job.table, job.layout, job.settings.criterion)
        tree = replace(tree, nodes=replace(tree.nodes, stats=true_means))
    shrunk = lean_on_parents(nodes, answers, parent_shares(nodes, job.layout, job.recipe))
    answers = with_totals_kept(tree, shrunk)
    # Class weights are a change of priors: they move every answer, and leave the splits alone.
    if (given := job.settings.classWeights) is not None:
        answers = reweighted(answers, class_factors(tree.spec.label, tree.nodes.stats[0], given))
    return replace(tree, adjusted=answers)


def _might_have_split(job: Job) -> bool:
    low, high = job.table.profile.totals.label_range
    label_varies = len(job.stump.spec.label.classes) > 1 or low < high
    return label_varies and job.settings.maxDepth != 0 and job.settings.maxLeaves != 1


def _cause_of_one_leaf(job: Job, has_grown: bool) -> str:
    settings, rows = job.settings, job.root.rows[0]
    evidence = job.layout.objective.evidence(job.root.stats.T)[0]
    if settings.weightCol and job.recipe.charges_choice and evidence < _LEAST_EVIDENCE * rows:
        return (
            f"the weights in {settings.weightCol!r} are so uneven that {rows:,.0f} rows tell only as much as "
            f"{evidence:,.0f} equal ones. Cap the weights or, if they count rows, give them as frequencyCol"
        )
    if not has_grown:
        limits = [name for name in _LIMITS if getattr(settings, name)]
        within = f", within {' and '.join(limits)}" if limits else ""
        return f"no feature gives a split that is strong enough for a table of this size{within}"
    if settings.pruning_kind == "auto":
        return "no split that was grown stands out from chance. Set pruning to 'none' to see them"
    if settings.pruning_kind in ("loss", "cost_complexity") and not job.recipe.collapses:
        return "alpha, as it was set or as the validation rows chose it, is more than any split saves"
    return (
        "the splits that were grown remove too few errors, so they were pruned. "
        "Algorithm 'auto' keeps splits that only change the risk"
    )
