"""Writes a model as one SQL expression, in the form that suits its size and the engine."""

from typing import Any

from sparktree.core.fitted import FittedModel
from sparktree.explain.scorecard import is_scorecard
from sparktree.explain.view import TreeView
from sparktree.export.combiner import Combiner
from sparktree.export.indexed import Indexed, with_indexers
from sparktree.export.outputs import Output, choose_output
from sparktree.export.sql.dialects import SPARK, get_dialect
from sparktree.export.sql.expression import OUTPUTS, case_expression
from sparktree.export.sql.plain import nesting
from sparktree.export.summands import count_written
from sparktree.export.tables.sql import tables_sql

#: Spark takes seconds to parse a CASE of more nodes than these, and no person would review it.
_MOST_NODES_ON_SPARK, _MOST_BLENDING_NODES_ON_SPARK = 1_000, 100


def to_sql(
    model: FittedModel,
    dialect: str = "spark",
    probability_of: Any = None,
    *,
    output: str | None = None,
    indexed: Indexed | None = None,
) -> str:
    """Returns an expression over the original columns that agrees with `predict` on every row."""
    sql, model = get_dialect(dialect), with_indexers(model, indexed)
    if output is None:
        output = "prediction" if probability_of is None else "probability"
    wanted = choose_output(model, output, OUTPUTS, probability_of)
    if sql is SPARK and not _suits_case_on_spark(model, wanted):
        return tables_sql(model, wanted)
    return case_expression(model, sql, wanted)


def _suits_case_on_spark(model: FittedModel, wanted: Output) -> bool:
    if any(feature.slot and feature.slot.in_vector for feature in model.used_features):
        return False  # A CASE would open the Vector anew for each comparison.
    if is_scorecard(model):
        return True
    if model.kind == "tree" and not model.blends:
        return count_written(model) <= _MOST_NODES_ON_SPARK and nesting(TreeView(model)) <= SPARK.max_depth
    nodes = count_written(model) * len(Combiner(model, SPARK).columns(wanted))
    most_nodes = _MOST_BLENDING_NODES_ON_SPARK if model.blends else _MOST_NODES_ON_SPARK
    return nodes <= most_nodes and model.depth <= SPARK.max_depth
