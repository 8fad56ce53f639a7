"""Questions about a model and a table, each answered in one pass.

The table is a Spark DataFrame, or any table that `Tree.fit` takes. Only a DataFrame needs pyspark.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sparktree.any_table import AnyTable
from sparktree.core.errors import SparktreeError, TreeOnlyError
from sparktree.core.fitted import FittedModel, FittedTree
from sparktree.core.inputs.tables import is_spark_frame
from sparktree.core.spec import find_column
from sparktree.explain.captions import headline
from sparktree.learn.in_memory import encode_arrow
from sparktree.loading import predictor_and_rows
from sparktree.metrics.class_totals import ClassTotals
from sparktree.metrics.drift import LARGE_PSI, Drift, check_drift_settings
from sparktree.metrics.number_totals import NumberTotals
from sparktree.metrics.ranking import Ranking, rank
from sparktree.metrics.report import Report
from sparktree.metrics.scan import Accumulator, OutcomeColumns, Scan, merged, scan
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
    quantile: float | None = None,
    tweediePower: float | None = None,
    columns: Sequence[str] | None = None,
) -> Report:
    """Measures how well a model does on labelled rows, and warns if they have drifted from its training rows.

    The model is of any kind, or a pipeline or a tuning result that ends in one. `labelCol` defaults to the
    label that was learned. Without `weightCol` and `frequencyCol`, every row counts once. For a number,
    `quantile` adds the pinball loss and the coverage, and `tweediePower` the deviance: each defaults to what
    the model was trained for. `columns` names the values of a list of lists.
    """
    model, df = model_and_rows(tree_or_model, df, positiveClass)
    outcomes = OutcomeColumns(labelCol, frequencyCol, weightCol).or_label(model.spec.label.name)
    found = _scan(model, AnyTable(df, columns), outcomes, _new_totals(model, quantile, tweediePower))
    drifted = Drift.of(model, found.traffic)
    report = found.totals.report(
        outcomes.label, model=headline(model), weighted_by=weightCol or None, drift=drifted
    )
    drifted.warn()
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
    """Lists a tree's leaves, each with its rule, its share of these rows and, given labels, their outcome.

    The arguments are those of `evaluate`. It warns if the rows have drifted.
    """
    tree, df = model_and_rows(tree_or_model, df, positiveClass)
    if not isinstance(tree, FittedTree):
        raise TreeOnlyError("segments")
    table, label = AnyTable(df, columns), tree.spec.label
    outcomes = OutcomeColumns(labelCol, frequencyCol, weightCol).or_label(
        find_column(label.name, table.names)
    )
    found = _scan(tree, table, outcomes, partial(LeafTotals, label, len(tree.nodes)))
    if not labelCol and not found.totals.labels.labelled:  # The outcomes are not known yet.
        outcomes = replace(outcomes, label=None)
    result = segments_of(tree, found.totals, outcomes, Drift.of(tree, found.traffic))
    result.drift.warn()
    return result


def drift(
    tree_or_model: Any,
    df: Any,
    frequencyCol: str | None = None,
    *,
    reference: Any = None,
    limit: float = LARGE_PSI,
    ignore: Iterable[str] = (),
    columns: Sequence[str] | None = None,
) -> Drift:
    """Measures how far the rows differ from the training rows, in the ways that the model can feel.

    With a `reference` table, the rows are compared with that instead, and `frequencyCol` must be in both. A
    shift is large if its population stability index passes `limit`. Changes in the columns named in `ignore`
    do not count.
    """

    def traffic_of(given: Any) -> Any:
        model, rows = predictor_and_rows(tree_or_model, given)
        check_drift_settings(model, limit, ignore)
        return model, _scan(model, AnyTable(rows, columns), OutcomeColumns(frequency=frequencyCol)).traffic

    ignore = [ignore] if isinstance(ignore, str) else list(ignore or ())
    model, traffic = traffic_of(df)
    if not traffic[0]:
        raise SparktreeError("There is nothing to compare: the table has no rows.")
    return Drift.of(model, traffic, None if reference is None else traffic_of(reference)[1], limit, ignore)


def rank_features(
    df: Any,
    labelCol: str = "label",
    featureCols: Sequence[str] | None = None,
    categoricalCols: Sequence[str] | None = None,
    weightCol: str | None = None,
    maxBins: int | None = None,
    *,
    frequencyCol: str | None = None,
    excludeCols: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
) -> Ranking:
    """Returns the label's entropy, and each feature's gain, gain ratio, Gini and best cut, best first."""
    settings = Settings(
        labelCol=labelCol,
        featureCols=featureCols,
        categoricalCols=categoricalCols,
        weightCol=weightCol,
        frequencyCol=frequencyCol,
        maxBins=maxBins,
        excludeCols=excludeCols,
    )
    if not is_spark_frame(df):
        return rank(encode_arrow(training_table(df, columns, settings), settings))
    from sparktree.spark.encoding import encoder_of

    AnyTable(df, columns)  # This refuses a stream, and `columns` beside a DataFrame.
    with encoder_of(df) as encoder:
        return rank(encoder.encode(settings))


def model_and_rows(model: Any, rows: Any, positive: Any) -> tuple[FittedModel, Any]:
    """Does what `predictor_and_rows` does, and makes `positive`, if it is given, the positive class."""
    predictor, rows = predictor_and_rows(model, rows)
    changed = predictor if positive is None else predictor.with_positive_class(positive)
    if predictor.threshold is not None and changed.positive_index != predictor.positive_index:
        raise SparktreeError(
            f"The model's threshold is for {predictor.positive_class!r}, not {positive!r}. "
            "Give it another with with_threshold(…, positiveClass=…)."
        )
    return changed, rows


def _new_totals(model: FittedModel, quantile: float | None, power: float | None) -> Callable[[], Accumulator]:
    label, training = model.spec.label, model.training
    if label.classes:
        if quantile is not None or power is not None:
            raise SparktreeError("quantile and tweediePower judge a number, and this model predicts a class.")
        return partial(ClassTotals, label, model.positive_index)
    loss = training.get("loss", training.get("impurity"))
    if quantile is None:
        quantile = {"quantile": training.get("quantile"), "absolute": 0.5}.get(loss)
    if power is None:
        power = {"tweedie": training.get("tweediePower"), "poisson": 1.0}.get(loss)
    return partial(NumberTotals, label, quantile, power)


def _scan(
    model: FittedModel,
    table: AnyTable,
    outcomes: OutcomeColumns,
    new_totals: Callable[[], Accumulator] | None = None,
) -> Scan:
    features = [*outcomes.features(model.spec.label, table.names, table.dtype), *model.used_features]
    get_model = table.share(model)
    return table.reduce(features, lambda batches: scan(get_model(), outcomes, new_totals, batches), merged)
