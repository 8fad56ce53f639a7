"""From an encoded table to a fitted booster."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pyarrow.compute as pc

from sparktree.core.arrays import Array, sum_by
from sparktree.core.fitted import FittedBooster
from sparktree.core.nodes import CUT, LEAF, MISSING, Nodes
from sparktree.data.copies import copies_of, usual_copies
from sparktree.learn.boost.folds import HELD_PARTS, split_in_lanes
from sparktree.learn.boost.losses import Loss, Softmax, Tweedie, loss_for
from sparktree.learn.boost.plan import Plan
from sparktree.learn.boost.pools import Margins, Pools
from sparktree.learn.boost.round import Rounds
from sparktree.learn.boost.sample import Sample
from sparktree.learn.job import Job
from sparktree.learn.recipe import Recipe
from sparktree.learn.table import ROOT
from sparktree.learn.weighting import class_factors
from sparktree.progress import progress

log = logging.getLogger(__name__)

#: So many rounds share one sample of the pool, of about so many rows.
_ROUNDS_PER_SAMPLE, SAMPLE_ROWS = 10, 250_000
#: A new pool is drawn after so many rounds, and again each time that the rounds have grown by this factor.
_ROUNDS_OF_FIRST_POOL, _POOL_GROWTH = 20, 3
#: Boosting waits for so many rounds, and for this share of all so far, to see the validation loss fall.
_PATIENCE, _PATIENCE_SHARE = 30, 0.2
#: A fall by less than this share of the loss does not count.
_LEAST_FALL = 2e-4
#: A booster with all the rows takes so many times as long to overfit as one that leaves a fold out.
_MORE_ROUNDS_ON_ALL_ROWS = 1.2
#: Features get importances only if the trees beat chance by so many standard deviations.
_LEAST_DEVIATIONS = 2.5
#: A table with too few rows to validate on gets so many rounds.
_ROUNDS_OF_A_TINY_TABLE = 100


def fit_booster(job: Job) -> FittedBooster:
    """Runs the rounds, keeps those up to the lowest validation loss, and corrects the total."""
    settings, profile = job.settings, job.table.profile
    loss = loss_for(settings, profile)
    plan = Plan.of(settings, profile.totals.population, len(profile.codebooks), loss.outputs)
    random = np.random.default_rng(int(settings.seed) % 2**64)
    rounds = Rounds(loss, plan, job.layout, _recipe(job, loss, plan), random)
    run = _Run.start(job, rounds)
    with progress("Boosting", "rounds") as show:
        for sample in run.samples():
            run.add_round(sample)
            show(len(run.trees), settings.maxIter)
            if run.is_over():
                break

    trees = _joined(run.trees[: run.kept_rounds()])
    base = run.corrected_base(trees)
    if isinstance(loss, Softmax):  # Class weights are a change of priors, which moves every margin alike.
        base += loss.shift_for(
            class_factors(profile.spec.label, job.stump.class_shares, settings.classWeights)
        )
    model = job.model_of(trees, _figures(job, run, trees))
    return FittedBooster.of(replace(model, base=base, link=loss.link, importances=run.importances()))


def _recipe(job: Job, loss: Loss, plan: Plan) -> Recipe:
    """Returns the rules of the search for splits.

    Many trees undo each other's noise, so only groupings of categories are charged for having been picked.
    """
    signs = job.recipe.monotone
    if signs is not None and loss.link == "logistic" and job.recipe.positive == 0:
        signs = -signs  # The margin is that of the second class.
    return Recipe(
        tests_missing=True,
        most_free_categories=0,
        min_rows=job.settings.minInstancesPerNode or 1.0,
        blends=False,
        max_depth=plan.depth,
        monotone=signs,
        positive=job.recipe.positive,
    )


def _figures(job: Job, run: "_Run", trees: Nodes) -> dict[str, object]:
    """Returns what the model file records of the training."""
    loss, plan = run.rounds.loss, run.rounds.plan
    figures: dict[str, object] = {
        "loss": job.settings.loss if job.settings.regression else "log",
        "rounds": run.kept_rounds(),
        "stepSize": plan.first_step,
        "maxLeaves": plan.leaves,
    }
    if isinstance(loss, Tweedie) and loss.power > 1:
        figures["tweediePower"] = loss.power
    if trees.depth[-1] <= 1:
        figures["band_rows"] = _band_rows(trees, job, run.training_rows())
    return figures | ({"learning_curve": [float(f"{each:.6g}") for each in run.curve]} if run.curve else {})


@dataclass
class _Run:
    """The state of a fit: the rows in hand, the trees so far, and how they fared on the validation rows."""

    rounds: Rounds
    pools: Pools
    #: The margins before the first tree.
    start_margins: Margins
    pool: Sample
    #: None if the number of rounds is set, or the table is tiny.
    validation: Sample | None
    #: Whether the validation rows are to come from the training rows, and the model does without them.
    spares_rows: bool

    trees: list[Nodes] = field(default_factory=list)
    #: The validation loss after each round.
    curve: list[float] = field(default_factory=list)
    #: The number of rounds with the lowest validation loss, and the validation rows' margins after them.
    best_round: int = 0
    best_margins: Array | None = None
    #: For each round, how much of the loss each feature's splits removed.
    credits: list[Array] = field(default_factory=list)

    @classmethod
    def start(cls, job: Job, rounds: Rounds) -> "_Run":
        """Brings the first training rows and the validation rows to the driver."""
        settings, loss = job.settings, rounds.loss
        pools = Pools.of(job.table, loss, settings.seed)
        margins = Margins(np.zeros(loss.outputs), job.layout.widths)
        pool = pools.first(margins)
        if 1 < (copies := usual_copies(pools.pilot, settings.regression)) <= pools.clone_limit:
            rounds = replace(rounds, recipe=replace(rounds.recipe, clones=copies))
        margins = _recentred(margins, pool, loss)

        validation = pools.marked(margins, pool) if settings.validationIndicatorCol else None
        holds_out = not (settings.maxIter or settings.validationIndicatorCol)
        if holds_out and pools.is_whole:
            pool, validation = split_in_lanes(pool, pools.clone_limit, rounds.random)
            validation = validation and validation.drawn(pools.validation_rows, loss, rounds.random)
        elif holds_out:
            pools = replace(pools, held_share=1 / HELD_PARTS)
            validation = pools.held_out(margins, pool)
        if not pools.is_whole:
            pool = pools.training(margins, pool)
            # The pilot may have missed a rare class, which the pool has not.
            margins = _recentred(margins, pool, loss)
        if validation is not None:
            validation.margins[:] = margins.base[:, None]
        return cls(rounds, pools, margins, pool, validation, holds_out and not pool.lane[-1])

    def samples(self) -> Iterator[Sample]:
        """Yields the rows for each round, and now and then draws fresh ones from the pool or the table."""
        rounds, next_pool = self.rounds, _ROUNDS_OF_FIRST_POOL
        has_lanes = self.pool.lane[-1] > 0
        for done in count(_ROUNDS_PER_SAMPLE, _ROUNDS_PER_SAMPLE):
            sample = self.pool if has_lanes else self.pool.drawn(SAMPLE_ROWS, rounds.loss, rounds.random)
            yield from [sample] * _ROUNDS_PER_SAMPLE
            if sample is not self.pool:
                newest = _joined(self.trees[-_ROUNDS_PER_SAMPLE:])
                self.pool.margins += replace(self.start_margins, trees=newest).added(self.pool.block)
            if done == next_pool and not self.pools.is_whole:
                log.info("Round %d: drawing new rows", done)
                margins = replace(self.start_margins, trees=_joined(self.trees))
                self.pool, next_pool = self.pools.training(margins, self.pool), next_pool * _POOL_GROWTH

    def add_round(self, sample: Sample) -> None:
        """Grows one more tree in each lane, and judges them on the validation rows."""
        loss, held = self.rounds.loss, self.validation
        nodes, residuals = self.rounds.grow(sample, self.rounds.plan.step(len(self.trees)))
        self.trees.append(nodes.subtrees(ROOT))
        if held is None:
            self.best_round = len(self.trees)
        else:
            leaf = self.rounds.leaves(nodes, held)
            residuals = sum_by(leaf, held.gradients(loss).residuals, len(nodes))
            held.margins += nodes.stats.T.take(leaf, axis=1)
            self.curve.append(held.mean_loss(loss))
            if not self.best_round or self.curve[-1] < self.curve[self.best_round - 1]:
                self.best_round, self.best_margins = len(self.trees), held.margins.copy()
        self.credits.append(_credit(nodes, residuals, len(self.start_margins.widths)))

    def is_over(self) -> bool:
        """Tells whether the rounds are used up, or have stopped lowering the validation loss."""
        done = len(self.trees)
        if done == self.rounds.plan.most_rounds:
            return True
        if self.validation is None:
            return self.spares_rows and done == _ROUNDS_OF_A_TINY_TABLE
        if (earlier := done - max(_PATIENCE, int(done * _PATIENCE_SHARE))) < 1:
            return False
        # On a table without noise the loss falls for ever, so a fall is also measured against the first loss.
        lowest = self.curve[self.best_round - 1]
        return min(self.curve[:earlier]) - lowest <= _LEAST_FALL * max(lowest, self.curve[0])

    def kept_rounds(self) -> int:
        """Returns how many rounds the model keeps, which is the number with the lowest validation loss.

        If other lanes found that number, the model has more rows than they had, and so keeps a few more
        rounds. A quantile's model does not.
        """
        if self.pool.lane[-1] and not self.rounds.loss.shifts_on_validation:
            return min(len(self.trees), int(self.best_round * _MORE_ROUNDS_ON_ALL_ROWS))
        return self.best_round

    def corrected_base(self, trees: Nodes) -> Array:
        """Returns the base at which the predictions of these trees add up to the labels, or cover them."""
        loss, held = self.rounds.loss, self.validation
        if held is not None and self.best_margins is not None and loss.shifts_on_validation:
            rows, margins = held, self.best_margins
        else:
            rows = self.training_rows()
            margins = replace(self.start_margins, trees=trees)(rows.block).margins
        return self.start_margins.base + loss.best_shift(rows.block.labels, margins, rows.weights)

    def training_rows(self) -> Sample:
        """Returns a sample that stands for all the table's training rows, each of them once."""
        if self.spares_rows and self.validation is not None:
            return Sample.join([self.pool, self.validation])
        return self.pool.take(np.flatnonzero(self.pool.lane == 0)) if self.pool.lane[-1] else self.pool

    def importances(self) -> Array:
        """Returns each feature's share of the loss that the trees removed, or zeros if that may be luck."""
        removed = np.maximum(np.sum(self.credits[: self.best_round], axis=0), 0) * self._beats_chance()
        return removed / (removed.sum() or 1.0)

    def _beats_chance(self) -> bool:
        """Tells whether the trees moved the validation rows toward their labels by more than luck would."""
        if self.validation is None or self.best_margins is None:
            return True
        start = self.start_margins(self.validation.block).margins
        residuals = replace(self.validation, margins=start).gradients(self.rounds.loss).residuals
        agreement = (residuals * (self.best_margins - start)).sum(axis=0)
        variance = (np.square(agreement) / copies_of(self.validation.block)).sum()
        return bool(agreement.sum() > _LEAST_DEVIATIONS * np.sqrt(variance))


def _recentred(margins: Margins, sample: Sample, loss: Loss) -> Margins:
    """Moves the base, and the sample's margins with it, to the constant that suits the sample best."""
    shift = loss.best_shift(sample.block.labels, sample.margins, sample.weights)
    sample.margins += shift[:, None]
    return replace(margins, base=margins.base + shift)


def _credit(nodes: Nodes, leaf_residuals: Array, features: int) -> Array:
    """Returns about how much each feature's splits lower the loss of rows with these sums of residuals.

    A split moves its rows from its own value to its children's, and the loss falls by residual × movement.
    On validation rows, a split of noise moves them the wrong way as often as the right way.
    """
    falls = (nodes.over_leaves(leaf_residuals.T, nodes.roots()) * nodes.stats).sum(axis=1)
    splits = np.flatnonzero(nodes.kind != LEAF)
    first = nodes.first_child[splits]
    return np.bincount(nodes.feature[splits], falls[first] + falls[first + 1] - falls[splits], features)


def _band_rows(stumps: Nodes, job: Job, rows: Sample) -> list[int]:
    """Counts the training rows for a scorecard, by the codes that the fitted model will give them.

    For each used feature in turn, those are: missing, each category or each range up to a cut, and the rest.
    """
    counts = []
    for feature in np.unique(stumps.feature[stumps.kind != LEAF]):
        by_code = np.bincount(rows.block.codes[feature], rows.counts, job.layout.widths[feature] + 1)
        codebook = job.table.profile.codebooks[feature]
        if codebook.categories is not None:  # The model sorts even ordered categories by their text.
            by_code[1:-1] = by_code[1:-1][pc.sort_indices(codebook.categories).to_numpy()]
        else:
            cuts = np.unique(stumps.cut[(stumps.kind == CUT) & (stumps.feature == feature)])
            by_code = np.add.reduceat(by_code, [MISSING, MISSING + 1, *(cuts + 1)])
        counts += np.rint(by_code).astype(np.int64).tolist()
    return counts


def _joined(trees: list[Nodes]) -> Nodes:
    """Returns some single trees as one set of nodes, with the roots first and in the same order."""
    joined = trees[0].copy()
    return joined.subtrees(np.append(ROOT, joined.append(*trees[1:])))
