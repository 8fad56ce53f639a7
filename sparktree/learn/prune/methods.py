"""Prunes a grown tree by the kind of pruning that the settings name."""

from typing import Any

from sparktree.core.nodes import Nodes
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.criteria import ENTROPY
from sparktree.learn.holdout import Holdout
from sparktree.learn.job import Job
from sparktree.learn.objective import ClassCounts, Objective
from sparktree.learn.prune import complexity, pessimistic, validation
from sparktree.learn.prune.mdl import prune_by_mdl
from sparktree.learn.prune.raising import prune_with_raising
from sparktree.learn.prune.savings import error_savings, impurity_savings, squared_error_savings
from sparktree.learn.recipe import Recipe, in_measures
from sparktree.learn.table import ROOT
from sparktree.learn.thresholds import place_cuts, with_thresholds
from sparktree.settings import Settings


def prune(nodes: Nodes, job: Job) -> dict[str, Any]:
    """Prunes `nodes` in place. Returns any setting that the pruning chose, for the model's file."""
    table, settings, layout, recipe = job.table, job.settings, job.layout, job.recipe
    objective, kind = layout.objective, settings.pruning_kind
    estimate = pessimistic.ErrorEstimate(
        len(job.stump.spec.label.classes), settings.confidence, job.stump.costs
    )
    if recipe.collapses:
        pessimistic.collapse(nodes, estimate)
    nodes.compact()
    place_cuts(nodes, table.profile, recipe)

    def validate() -> NodeCounts:
        return table.count_validation(
            Holdout(*with_thresholds(nodes, table.profile, recipe), objective, nodes)
        )

    if kind == "auto":
        prune_by_mdl(nodes, layout, recipe)
    elif kind == "error" and settings.raises_subtrees:
        prune_with_raising(nodes, ROOT, table.rows(layout), estimate)
    elif kind == "error":
        pessimistic.prune_by_error(nodes, estimate)
    elif kind in ("pre", "reduced_error"):
        method = validation.prune_top_down if kind == "pre" else validation.prune_bottom_up
        if isinstance(objective, ClassCounts):
            method(nodes, error_savings(nodes, validate(), estimate), settings.validationMargin)
        else:
            margin = settings.validationMargin / objective.unit / objective.unit
            method(nodes, squared_error_savings(nodes, validate(), objective), margin)
    elif kind in ("loss", "cost_complexity"):
        counts = validate() if settings.alpha is None else None
        return {"alpha": _prune_weakest_links(nodes, counts, objective, settings, recipe)}
    return {}


def _prune_weakest_links(
    nodes: Nodes, counts: NodeCounts | None, objective: Objective, settings: Settings, recipe: Recipe
) -> float:
    """Returns alpha: the one that was set, or else the best on the validation rows' `counts`."""
    is_loss = settings.pruning_kind == "loss"
    criterion = ENTROPY if is_loss and isinstance(objective, ClassCounts) else recipe.criterion
    savings = impurity_savings(nodes, objective.means(nodes.stats.T), criterion)
    alphas = complexity.critical_alphas(nodes, savings if is_loss else savings / nodes.weight[0])
    if counts is None:
        assert settings.alpha is not None
        complexity.prune_at(nodes, alphas, in_measures(settings.alpha, criterion, objective))
        return float(settings.alpha)
    alpha = complexity.best_alpha(nodes, alphas, squared_error_savings(nodes, counts, objective))
    complexity.prune_at(nodes, alphas, alpha)
    # Rounded, since a logarithm's last bits vary, and upwards, so that this alpha prunes the same again.
    return float(f"{alpha * objective.unit**criterion.power * (1 + 1e-7):.8g}")
