"""From a DataFrame to fitted models."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

from pyspark.sql import DataFrame

from sparktree.core.fitted import FittedModel
from sparktree.learn.fit import fit
from sparktree.learn.shared_growth import SharedGrowth
from sparktree.settings import Settings
from sparktree.spark.compat import without_unbuilt_cache
from sparktree.spark.encoding import encoder_of


def fit_dataframe(df: DataFrame, settings: Settings) -> FittedModel:
    """Trains one model on the DataFrame, and leaves nothing cached."""
    return fit_grid(df, [settings])[0]


def fit_grid(df: DataFrame, grid: Sequence[Settings]) -> list[FittedModel]:
    """Trains a model for each of the settings. They share the reading, and often the encoding and growth."""
    depths = [math.inf if settings.maxDepth is None else settings.maxDepth for settings in grid]
    deepest_first = sorted(range(len(grid)), key=depths.__getitem__, reverse=True)
    shared = SharedGrowth() if len(grid) > 1 else None
    with without_unbuilt_cache(df) if shared else nullcontext(), encoder_of(df) as encoder:
        models = {at: fit(encoder.encode(grid[at]), grid[at], shared) for at in deepest_first}
    return [models[at] for at in range(len(grid))]
