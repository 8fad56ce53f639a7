"""From an encoded table to a fitted model of any kind."""

from sparktree.core.fitted import FittedForest, FittedModel
from sparktree.learn.boost.fit import fit_booster
from sparktree.learn.forest.fit import fit_forest
from sparktree.learn.job import Job
from sparktree.learn.shared_growth import SharedGrowth
from sparktree.learn.single_tree import fit_tree
from sparktree.learn.table import EncodedTable
from sparktree.settings import Settings


def fit(table: EncodedTable, settings: Settings, shared: SharedGrowth | None = None) -> FittedModel:
    """Trains the kind of model that the settings name, on a table in memory or on Spark."""
    job = Job.of(table, settings)
    if settings.kind == "booster":
        return fit_booster(job)
    if settings.is_ensemble:
        return fit_forest(job)
    tree = fit_tree(job, shared)
    return FittedForest.of(tree) if settings.kind == "forest" else tree
