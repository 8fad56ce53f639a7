"""From a DataFrame to fitted models."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from sparktree.core.fitted import FittedModel
from sparktree.learn.fit import fit
from sparktree.settings import Settings
from sparktree.spark.encoding import encoder_of


def fit_dataframe(df: DataFrame, settings: Settings) -> FittedModel:
    """Trains one model on the DataFrame, and leaves nothing cached."""
    return fit_grid(df, [settings])[0]


def fit_grid(df: DataFrame, grid: Sequence[Settings]) -> list[FittedModel]:
    """Trains a model for each of the settings. They share the reading, and mostly the encoding."""
    with encoder_of(df) as encoder:
        return [fit(encoder.encode(settings), settings) for settings in grid]
