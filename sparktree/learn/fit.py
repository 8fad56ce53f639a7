"""From an encoded table to a fitted tree or forest."""

from sparktree.core.fitted import FittedForest, FittedModel
from sparktree.learn.forest.fit import fit_forest
from sparktree.learn.job import Job
from sparktree.learn.single_tree import fit_tree
from sparktree.learn.table import EncodedTable
from sparktree.settings import Settings


def fit(table: EncodedTable, settings: Settings) -> FittedModel:
    job = Job.of(table, settings)
    if settings.is_ensemble:
        return fit_forest(job)
    tree = fit_tree(job)
    return FittedForest.of(tree) if settings.kind == "forest" else tree
