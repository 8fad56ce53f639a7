"""From an encoded table to a fitted forest: draw, grow, smooth, and judge out of bag."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedForest
from sparktree.data.copies import without_copies
from sparktree.data.profile import Profile
from sparktree.learn.adjust.monotone import make_monotone
from sparktree.learn.bags import Bagging
from sparktree.learn.forest.growing import grow_by_passes, grow_side_by_side
from sparktree.learn.forest.out_of_bag import OutOfBag
from sparktree.learn.forest.plan import for_forest, pool_rows, sample_keys
from sparktree.learn.forest.samples import DistinctRows
from sparktree.learn.forest.totals import with_totals_kept
from sparktree.learn.job import Job
from sparktree.learn.thresholds import place_cuts
from sparktree.learn.weighting import class_factors

#: A split with this much strength is trusted by half. Noisy labels want much doubt, and clean ones none.
_DOUBTS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
#: The forest is judged on about so many rows, and on fewer if that would make too many pairs with its trees.
_JUDGED_ROWS, _FEWEST_JUDGED_ROWS, _JUDGED_PAIRS = 30_000, 5_000, 4_000_000


class Bags(NamedTuple):
    """All that it takes to tell again which trees drew a training row."""

    bagging: Bagging
    profile: Profile
    weight_column: str | None


def fit_forest(job: Job) -> FittedForest:
    """Returns the forest that the job asks for."""
    settings, merged = job.settings, None
    if job.table.rows(job.layout).fit_one_task:
        merged = without_copies(job.table.collect())
    else:
        job = replace(job, table=job.table.with_copies_merged())
    rows, keys = DistinctRows.of(job, merged), sample_keys(settings, settings.numTrees + 2)
    if settings.subsamplingRate is None:
        rows = rows.sample(pool_rows(job), keys[0])
    job = for_forest(job, rows, keys[2:])
    by_passes = merged is None and settings.subsamplingRate is not None
    nodes, strengths = grow_by_passes(job) if by_passes else grow_side_by_side(job, rows)

    place_cuts(nodes, job.table.profile, job.recipe)
    forest = FittedForest.of(job.fitted(nodes, {"numTrees": settings.numTrees}))
    nodes.stats = forest.nodes.stats
    judged_rows = np.clip(_JUDGED_PAIRS / settings.numTrees, _FEWEST_JUDGED_ROWS, _JUDGED_ROWS)
    judge = OutOfBag(nodes, job.layout, rows.sample(judged_rows, keys[1]))
    forest = _with_answers(forest, job, judge, strengths)

    assert job.layout.bagging is not None
    training = {**forest.training, **({} if judge.is_empty else judge.figures(forest))}
    return replace(
        forest, training=training, bags=Bags(job.layout.bagging, job.table.profile, settings.weightCol)
    )


def _with_answers(forest: FittedForest, job: Job, judge: OutOfBag, strengths: Array) -> FittedForest:
    """Settles what each node answers, and measures the importances on the way."""
    class_weights = job.settings.classWeights
    # A few rows never prove that a class is impossible, and class weights could not move a probability of 0.
    doubts = _DOUBTS if forest.is_regression else _DOUBTS[1:]
    smoothed = _least_error(forest, judge, strengths, doubts)
    if job.recipe.adapts or class_weights:
        forest = smoothed
    if not judge.is_empty:
        importances = judge.importances(smoothed.answers, len(forest.features))
        forest = replace(with_totals_kept(forest, judge, job.layout.objective.unit), importances=importances)
    if class_weights:
        assert forest.class_totals is not None
        factors = class_factors(forest.spec.label, forest.class_totals, class_weights)
        kept = 1.0 if forest.class_factors is None else forest.class_factors
        forest = replace(forest, class_factors=factors * kept)
    return make_monotone(forest)


def _least_error(
    forest: FittedForest, judge: OutOfBag, strengths: Array, doubts: tuple[float, ...]
) -> FittedForest:
    """Returns the forest with the trust in its splits that gives the least out-of-bag error.

    A split is trusted by strength / (strength + doubt). The `doubts` are tried in turn, until the error
    rises.
    """

    def under(doubt: float) -> FittedForest:
        return replace(forest, trust=np.round(strengths / (strengths + doubt), 3) if doubt else None)

    best = under(doubts[0])
    if judge.is_empty:
        return best
    least = judge.squared_error(best.answers)
    for candidate in map(under, doubts[1:]):
        # Errors that differ only by rounding count as equal, so that every machine chooses alike.
        if (error := judge.squared_error(candidate.answers)) > least * (1 + 1e-9):
            break
        if error < least * (1 - 1e-9):
            best, least = candidate, error
    return best
