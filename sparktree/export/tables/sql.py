"""Joins the inputs, the tables and their walk into one expression of Spark SQL."""

from itertools import groupby

from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature
from sparktree.export.indexed import as_numbered
from sparktree.export.outputs import Output
from sparktree.export.sql.dialects import SPARK, in_vector, with_vector
from sparktree.export.tables.inputs import Input, as_input
from sparktree.export.tables.scorer import NEVER_REACHED, TableScorer, through


def tables_sql(model: FittedModel, wanted: Output) -> str:
    """Writes the output that is wanted. Columns are read outside the walk, whose names could hide them."""
    scorer = TableScorer(model, wanted)
    row = f"array({_inputs([as_numbered(each) for each in model.used_features], scorer.inputs)})"
    results = [through(chain, row) for chain in scorer.chains]
    return f"coalesce({', '.join(results)}, {NEVER_REACHED})"


def _inputs(features: list[Feature], inputs: list[Input]) -> str:
    """Writes a row's array of doubles. A Vector is opened once for all its slots."""

    def vector_of(read: Input) -> str:
        slot = features[read.feature].slot
        return SPARK.struct_path(slot.column, slot.fields) if slot and slot.in_vector else ""

    def number(read: Input) -> str:
        feature = features[read.feature]
        value = in_vector(feature.slot.index) if feature.slot and vector_of(read) else SPARK.stored(feature)
        return as_input(feature, value, read.asks_missing)

    arrays = []
    for vector, reads in groupby(inputs, vector_of):
        array = f"array({', '.join(map(number, reads))})"
        arrays.append(with_vector(vector, array) if vector else array)
    return arrays[0] if len(arrays) == 1 else f"concat({', '.join(arrays) or 'array(0D)'})"
