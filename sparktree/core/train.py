"""From encoded rows to a fitted tree: weigh, grow, prune."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.block import Layout
from sparktree.core.criteria import CRITERIA
from sparktree.core.fitted import FittedTree
from sparktree.core.grow import grow
from sparktree.core.holdout import Holdout
from sparktree.core.nodes import Nodes
from sparktree.core.profile import Profile
from sparktree.core.prune import complexity, errors, validation
from sparktree.core.prune.evidence import prune_by_evidence
from sparktree.core.prune.raising import prune_with_raising
from sparktree.core.prune.savings import impurity_savings, validation_savings
from sparktree.core.recipe import Recipe, recipe_for
from sparktree.core.rows import Rows
from sparktree.core.settings import Settings
from sparktree.core.tally import Tally
from sparktree.core.target import Target, mean_offset
from sparktree.core.thresholds import place_cuts, with_thresholds
from sparktree.core.weighting import cost_matrix, weigh_rows

OpenRows = Callable[[Layout], Rows]
TallyValidation = Callable[[Holdout], Tally]

ROOT = np.zeros(1, np.int64)


def plant(profile: Profile, open_rows: OpenRows, settings: Settings) -> tuple[Nodes, Rows]:
    """A tree of one leaf, and the rows in it."""
    widths = np.array([codebook.width for codebook in profile.codebooks])
    categorical = np.array([feature.categorical for feature in profile.spec.features])

    def add_up(target: Target) -> Array:
        leaf = Nodes.leaves(np.ones(1), np.zeros((1, target.width)), ROOT.copy())
        return open_rows(Layout(widths, categorical, target)).tally(leaf).direct[:-1, 0]

    target, stats = weigh_rows(profile, settings, add_up)
    nodes = Nodes.leaves(target.weight(stats[:, None]), stats[None], ROOT.copy())
    return nodes, open_rows(Layout(widths, categorical, target))


def train(
    profile: Profile, open_rows: OpenRows, settings: Settings, tally_validation: TallyValidation | None = None
) -> FittedTree:
    estimate = errors.ErrorEstimate(settings.confidence, cost_matrix(profile.spec.label, settings))
    nodes, rows = plant(profile, open_rows, settings)
    target, total_weight = rows.layout.target, float(nodes.weight[0])
    lightest = profile.totals.weight_range[0] * (1 if target.factors is None else target.factors.min())
    recipe = recipe_for(settings, total_weight, lightest)
    grow(nodes, ROOT, rows, recipe)
    if recipe.collapses:
        errors.collapse(nodes, estimate)
    nodes = nodes.subtrees()

    validated = np.zeros(0)
    if settings.needs_validation and tally_validation:
        tally = tally_validation(Holdout(*with_thresholds(nodes, profile, recipe), target))
        validated = validation_savings(nodes, tally, estimate, target)
    if settings.raises_subtrees:
        place_cuts(nodes, profile, recipe)
    chosen = _prune(nodes, rows, settings, recipe, estimate, validated)

    spec, nodes = with_thresholds(nodes.subtrees(), profile, recipe)
    if settings.regression:
        nodes = replace(nodes, stats=(mean_offset(nodes.stats.T) + target.centre)[:, None])
    training = settings.summary() | chosen | {"rows": profile.totals.rows}
    return FittedTree(spec, nodes, recipe.smoothing, estimate.costs, training)


def _prune(
    nodes: Nodes,
    rows: Rows,
    settings: Settings,
    recipe: Recipe,
    estimate: errors.ErrorEstimate,
    validated: Array,
) -> dict[str, Any]:
    """`validated` is what each test saves on the validation rows. Returns any setting chosen by them."""
    match settings.pruning_kind:
        case "auto":
            prune_by_evidence(nodes, estimate, rows.layout)
        case "error" if settings.raises_subtrees:
            prune_with_raising(nodes, ROOT, rows, estimate)
        case "error":
            errors.prune_by_error(nodes, estimate)
        case "pre":
            validation.prune_top_down(nodes, validated, settings.validation_margin)
        case "reduced_error":
            validation.prune_bottom_up(nodes, validated, settings.validation_margin)
        case "loss" | "cost_complexity" as kind:
            if kind == "loss":
                savings = impurity_savings(
                    nodes, recipe.criterion if settings.regression else CRITERIA["entropy"]
                )
            else:
                savings = impurity_savings(nodes, recipe.criterion) / nodes.weight[0]
            alphas = complexity.critical_alphas(nodes, savings)
            alpha = (
                complexity.best_alpha(nodes, alphas, validated) if settings.alpha is None else settings.alpha
            )
            complexity.prune_at(nodes, alphas, alpha)
            return {"alpha": alpha}
    return {}
