"""Writes a table so that nothing is replaced unasked, and a failure leaves the earlier result whole."""

import re
from collections.abc import Iterable

from pyspark.sql import DataFrame, SparkSession

from sparktree.core.errors import SparktreeError
from sparktree.io import catalog
from sparktree.io.file_output import FileOutput
from sparktree.io.filesystem import Place, can_locate, from_uri, locate
from sparktree.io.formats import LAKE_FORMATS, format_by_name, lake_format
from sparktree.io.options import WriteOptions
from sparktree.io.table_output import LakeOutput, TableOutput

Output = FileOutput | LakeOutput | TableOutput


def write_table(rows: DataFrame, output: str, writing: WriteOptions | None = None) -> None:
    """`output` is a path, a URI or a catalog table. It must not overlap the files that `rows` reads."""
    spark = rows.sparkSession
    inputs = (from_uri(uri, spark) for uri in rows.inputFiles() if can_locate(uri, spark))
    find_output(spark, str(output), writing or WriteOptions(), inputs).write(rows)


def find_output(spark: SparkSession, text: str, writing: WriteOptions, inputs: Iterable[Place]) -> Output:
    """Makes every check that needs no rows, so that a refusal comes before the work."""
    output: Output
    # A bare word is a new folder, even if some table has that name.
    if re.search("[.:]", text) and (name := catalog.table_name(spark, text)):
        output = TableOutput(spark, name, writing)
    else:
        place = locate(text, spark)
        place.check_writable()
        found = writing.format or lake_format(place) or format_by_name(text)
        output = (
            LakeOutput(place, found, writing) if found in LAKE_FORMATS else FileOutput(place, found, writing)
        )
    if output.place:
        refuse_overlap(text, output.place, inputs)
    output.check()
    return output


def refuse_overlap(text: str, target: Place, inputs: Iterable[Place]) -> None:
    exists = target.exists()
    for source in inputs:
        if source.holds(target) or (exists and target.holds(source)):
            raise SparktreeError(
                f"Refusing to write {text}: it is, holds or lies inside {source}, which this job reads."
            )
