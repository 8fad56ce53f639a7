"""Chooses whatever the user left unset, from the size of the table."""

import math
from dataclasses import dataclass

import numpy as np

from sparktree.core.errors import SparktreeError
from sparktree.core.nodes import MAX_NODE_STATS, MAX_NODES
from sparktree.learn.draws import features_to_draw
from sparktree.settings import Settings

#: The defaults for tables of these sizes. Between two sizes, they go by the logarithm of the rows.
_ROWS = (200, 3_000, 30_000, 300_000, 3_000_000)
_LEAVES = (6, 8, 16, 32, 64)
#: How much deeper a tree may grow than a balanced one with as many leaves.
_SPARE_LEVELS = (1, 1, 2, 3, 4)
_STEPS = (0.05, 0.05, 0.06, 0.1, 0.1)
_BINS = (16, 16, 64, 64, 64)
_ROW_SHARES = (0.7, 0.4, 0.5, 0.7, 0.7)
_PRIOR_ROWS = (10, 50, 50, 50, 50)
_FEATURE_SHARES = (0.5, 0.5, 0.5, 0.8, 1.0)

#: By default a tree draws at least so many features.
_FEWEST_FEATURES = 4
#: Trees with no more leaves than this are scored by masks, which is several times as quick.
_MOST_LEAVES = 64
#: By default there are at most so many rounds, and so many nodes × outputs.
_MOST_ROUNDS, _MOST_VALUES = 1000, 2_500_000
#: A default step starts to grow after so many rounds, which a table with little noise needs to finish soon.
_ROUNDS_AT_FIRST_STEP, _LARGEST_STEP = 200, 0.3
#: The default step needs so many rounds. If fewer are asked for, longer steps go as far, up to this length.
_ENOUGH_ROUNDS, _LARGEST_STEP_OF_FEW = 100, 0.7


@dataclass(frozen=True)
class Plan:
    """The numbers that shape a booster's trees."""

    most_rounds: int
    leaves: int
    depth: float
    first_step: float
    largest_step: float
    #: A leaf's value is shrunk as if it also held so many rows with no error. This is the L2 penalty.
    prior_rows: float
    #: Whether the search must know each side's true rows. Otherwise they are estimated from the Hessians.
    counts_rows: bool
    #: The share of a sample's rows, and the number of features, that each tree draws.
    row_share: float
    features: int
    #: About how many bins of each number one tree sees. It sees them all if `maxBins` is set, and so
    #: does a stump, so that a scorecard has few bands with sharp edges.
    bins: float

    @classmethod
    def of(cls, settings: Settings, rows: float, features: int, outputs: int) -> "Plan":
        """Returns the plan for a table of this size. Refuses settings that pass the limits on nodes."""

        def by_size(values: tuple[float, ...]) -> float:
            return float(np.interp(math.log(rows), np.log(_ROWS), values))

        # Many classes need many leaves. A depth that is set alone gets all the leaves that it allows.
        leaves = min(round(by_size(_LEAVES) * math.sqrt(max(1, outputs - 1))), _MOST_LEAVES)
        within_depth = rows if settings.maxDepth is None else min(rows, 2 ** min(settings.maxDepth, 62))
        leaves = int(min(settings.maxLeaves or (leaves if settings.maxDepth is None else rows), within_depth))
        rounds = settings.maxIter or max(1, min(_MOST_ROUNDS, _MOST_VALUES // (2 * leaves * outputs)))
        if 2 * leaves * rounds > min(MAX_NODES, MAX_NODE_STATS / outputs):
            raise SparktreeError(
                f"The booster could grow to {2 * leaves * rounds:,} nodes, and the limit is {MAX_NODES:,} "
                f"nodes, or {MAX_NODE_STATS:,} nodes × classes. Lower maxIter, maxLeaves or maxDepth."
            )
        depth = math.ceil(math.log2(leaves)) + round(by_size(_SPARE_LEVELS))
        if settings.maxLeaves or settings.maxDepth is not None:
            depth = leaves if settings.maxDepth is None else settings.maxDepth
        drawn = min(features, max(_FEWEST_FEATURES, round(features * by_size(_FEATURE_SHARES))))
        if settings.featureSubsetStrategy != "auto":
            drawn = features_to_draw(str(settings.featureSubsetStrategy), features)
        # Where the user or the size of the model allows few rounds, each must go further.
        haste, largest_step = math.sqrt(_MOST_ROUNDS / rounds), _LARGEST_STEP
        if settings.maxIter:
            haste = max(1.0, _ENOUGH_ROUNDS / rounds)
            largest_step = _LARGEST_STEP_OF_FEW if haste > 1 else _LARGEST_STEP
        return cls(
            most_rounds=rounds,
            leaves=leaves,
            depth=depth,
            first_step=settings.stepSize or round(min(by_size(_STEPS) * haste, largest_step), 3),
            largest_step=settings.stepSize or largest_step,
            prior_rows=by_size(_PRIOR_ROWS),
            counts_rows=settings.minInstancesPerNode is not None,
            row_share=settings.subsamplingRate or by_size(_ROW_SHARES),
            features=drawn,
            bins=by_size(_BINS) if settings.maxBins is None and depth > 1 else math.inf,
        )

    def step(self, rounds_done: int) -> float:
        """Returns the learning rate of the next round."""
        return min(self.first_step * max(1.0, rounds_done / _ROUNDS_AT_FIRST_STEP), self.largest_step)
