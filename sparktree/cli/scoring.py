"""Adds a model's answers to a table's rows, in the flat form that every output format holds."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.dtypes import format_value
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.rows import feature_values, in_pieces
from sparktree.core.inputs.tables import named_columns
from sparktree.io.output.base import observed
from sparktree.io.request import TypedTable
from sparktree.spark.outputs import score_batches

#: For each added column, the output of `score_batches` that holds it, and for a probability, the class.
Added = dict[str, tuple[str, int | None]]


class Scored(NamedTuple):
    """The rows to write, and a way to learn how they have passed through the model."""

    #: A DataFrame or an Arrow table, as the input was.
    rows: Any
    #: Returns what `Drift.of_packed` takes. Its argument tells whether the rows have been computed yet.
    traffic: Callable[[bool], list[str]]


def added_columns(model: FittedModel, extras: list[str], prefix: str) -> Added:
    """Names the columns to add: the prediction, a probability for each class, and the outputs in `extras`."""
    added: Added = {"prediction": ("prediction", None)}
    taken = set()
    for at, each in enumerate(model.classes):
        # Spark takes names that differ only in letter case for the same, so a later one gets a number.
        name = first = f"probability_{format_value(each, model.spec.label.family)}"
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{first}_{number}"
        taken.add(name.lower())
        added[name] = ("probabilities", at)
    added |= {name: (name, None) for name in extras}
    return {prefix + name: source for name, source in added.items()}


def score_table(table: TypedTable, model: FittedModel, added: Added, explained_class: Any) -> Scored:
    """Returns the table's copied columns, followed by the added ones."""
    taken = set(map(str.lower, added))
    if clash := next((name for name in table.copies if name.lower() in taken), None):
        raise SparktreeError(
            f"The input already has a column {clash!r}. Rename the added columns with --prefix, "
            "such as --prefix new_, or leave it out with --keep."
        )
    outputs = ["traffic", *dict.fromkeys(output for output, _ in added.values())]
    score = _in_memory if isinstance(table.rows, pa.Table) else _on_spark
    return score(table, model, added, outputs, explained_class)


def _in_memory(
    table: TypedTable, model: FittedModel, added: Added, outputs: list[str], explained: Any
) -> Scored:
    features = [feature_values(each, named_columns(table.rows)) for each in model.used_features]
    coded = ((model.encode(columns, rows), columns) for columns, rows in in_pieces(features, len(table.rows)))
    answers = pa.Table.from_batches(
        map(pa.RecordBatch.from_struct_array, score_batches(model, coded, outputs, explained))
    )
    rows = table.rows.select(list(table.copies.values())).rename_columns(list(table.copies))
    for name, (output, at) in added.items():
        rows = rows.append_column(
            name, answers[output] if at is None else pc.list_element(answers[output], at)
        )
    return Scored(rows, lambda _: answers["traffic"].drop_null().to_pylist())


def _on_spark(
    table: TypedTable, model: FittedModel, added: Added, outputs: list[str], explained: Any
) -> Scored:
    from pyspark.sql import Observation
    from pyspark.sql import functions as F

    from sparktree.spark.columns import column
    from sparktree.spark.compat import run_job
    from sparktree.spark.score import score

    names = {output: f"_sparktree_{output}" for output in outputs}
    scored, observation = score(table.rows, model, names, contributions_of=explained), Observation()
    # On Spark 3.5 an Observation cannot return a list.
    packed = F.concat_ws(",", F.collect_list(names["traffic"])).alias("traffic")

    @cache
    def traffic(was_observed: bool) -> list[str]:
        seen = observed(observation) if was_observed else {}
        seen = seen or run_job(
            scored.sparkSession, "Counting", lambda: scored.agg(packed).collect()[0].asDict()
        )
        return seen["traffic"].split(",")

    answers = [
        F.col(names[output]) if at is None else F.col(names[output])[at] for output, at in added.values()
    ]
    rows = scored.observe(observation, packed).select(*map(column, table.copies.values()), *answers)
    return Scored(rows.toDF(*table.copies, *added), traffic)
