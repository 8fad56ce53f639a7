"""Questions about a model and a table, each answered in one pass.

The table is a Spark DataFrame, or any table that `Tree.fit` takes. Only a DataFrame needs pyspark.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sparktree.core.dtypes import dtype_of
from sparktree.core.errors import SparktreeError, TreeOnlyError
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.rows import feature_values, in_pieces
from sparktree.core.inputs.tables import NamedColumns, is_spark_frame, named_columns, to_arrow
from sparktree.core.spec import find_column
from sparktree.learn.in_memory import encode_arrow
from sparktree.loading import predictor_and_rows
from sparktree.metrics.class_totals import ClassTotals
from sparktree.metrics.drift import Drift
from sparktree.metrics.number_totals import NumberTotals
from sparktree.metrics.ranking import Ranking, rank
from sparktree.metrics.report import Report
from sparktree.metrics.scan import Accumulator, OutcomeColumns, Scan, scan
from sparktree.metrics.segments import LeafTotals, Segments, segments_of
from sparktree.predictor import training_table
from sparktree.settings import Settings


def evaluate(
    tree_or_model: Any,
    df: Any,
    labelCol: str | None = None,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    positiveClass: Any = None,
    columns: Sequence[str] | None = None,
) -> Report:
    """The metrics of a Tree, a Forest or a fitted sparktree model. It warns if the rows have drifted.

    `labelCol` defaults to the label that was learned. Without `weightCol` and `frequencyCol`, every row
    counts once. `columns` names the values of a list of lists.
    """
    model, table = _model_and_table(tree_or_model, df, columns, positiveClass)
    label = labelCol or model.spec.label.name
    found = _scan(model, table, OutcomeColumns(label, frequencyCol, weightCol), _new_totals)
    report = found.totals.report(label, drift=Drift.of(model, found.traffic))
    report.drift.warn()
    return report


def segments(
    tree_or_model: Any,
    df: Any,
    labelCol: str | None = None,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    positiveClass: Any = None,
    columns: Sequence[str] | None = None,
) -> Segments:
    """A row for each leaf of a tree: its rule, its share of these rows and, if they have labels, its outcome.

    The arguments are those of `evaluate`. It warns if the rows have drifted.
    """
    tree, table = _model_and_table(tree_or_model, df, columns, positiveClass)
    if tree.kind != "tree":
        raise TreeOnlyError("segments")
    names = table.columns if is_spark_frame(table) else table.names
    label = labelCol or find_column(tree.spec.label.name, names)
    found = _scan(tree, table, OutcomeColumns(label, frequencyCol, weightCol), LeafTotals)
    if not labelCol and not found.totals.labels.labelled:  # The outcomes are not known yet.
        label = None
    result = segments_of(tree, found.totals, label, Drift.of(tree, found.traffic))
    result.drift.warn()
    return result


def drift(
    tree_or_model: Any, df: Any, frequencyCol: str | None = None, *, columns: Sequence[str] | None = None
) -> Drift:
    """How far the rows differ from the training rows, in the ways that the model can feel."""
    model, table = _model_and_table(tree_or_model, df, columns)
    found = _scan(model, table, OutcomeColumns(frequency=frequencyCol), None)
    return Drift.of(model, found.traffic)


def rank_features(
    df: Any,
    labelCol: str = "label",
    featureCols: Sequence[str] | None = None,
    categoricalCols: Sequence[str] | None = None,
    weightCol: str | None = None,
    maxBins: int | None = None,
    *,
    frequencyCol: str | None = None,
    columns: Sequence[str] | None = None,
) -> Ranking:
    """The label's entropy, and each feature's gain, gain ratio, Gini and best cut."""
    settings = Settings(
        labelCol=labelCol,
        featureCols=featureCols,
        categoricalCols=categoricalCols,
        weightCol=weightCol,
        frequencyCol=frequencyCol,
        maxBins=maxBins,
    )
    if not is_spark_frame(df):
        return rank(encode_arrow(training_table(df, columns, settings), settings))
    from sparktree.spark.table import encode_dataframe

    with encode_dataframe(_table(df, columns), settings) as table:
        return rank(table)


def _new_totals(model: FittedModel) -> Accumulator:
    label = model.spec.label
    return ClassTotals(label, model.positive_index) if label.classes else NumberTotals(label)


def _model_and_table(
    model: Any, rows: Any, columns: Sequence[str] | None, positive: Any = None
) -> tuple[FittedModel, Any]:
    predictor, rows = predictor_and_rows(model, rows)
    changed = predictor if positive is None else predictor.with_positive_class(positive)
    if predictor.threshold is not None and changed.positive_index != predictor.positive_index:
        raise SparktreeError(
            f"The model's threshold is for {predictor.positive_class!r}, not {positive!r}. "
            "Give it another with with_threshold(…, positiveClass=…)."
        )
    return changed, _table(rows, columns)


def _table(rows: Any, columns: Sequence[str] | None) -> Any:
    if not is_spark_frame(rows):
        return named_columns(rows, columns)
    if columns is not None:
        raise SparktreeError("`columns` names the values of a list of lists. A DataFrame has its own names.")
    return rows


def _scan(
    model: FittedModel, table: Any, outcomes: OutcomeColumns, totals: Callable[[Any], Accumulator] | None
) -> Scan:
    if not isinstance(table, NamedColumns):
        from sparktree.spark.evaluate import scan_dataframe

        return scan_dataframe(model, table, outcomes, totals)
    if not table.names:
        raise SparktreeError("The table has no rows.")
    own = outcomes.features(
        model.spec.label, table.names, lambda name: dtype_of(to_arrow(name, table.values(name)).type)
    )
    arrays = [feature_values(feature, table) for feature in (*own, *model.used_features)]
    return scan(model, outcomes, totals, in_pieces(arrays, table.rows))
