"""sparktree score"""

import argparse
from contextlib import ExitStack
from functools import cache
from itertools import chain

from pyspark.sql import Observation, SparkSession
from pyspark.sql import functions as F

from sparktree.cli.added_columns import added_columns, scratch_names
from sparktree.cli.data import read_for_model, source_of
from sparktree.cli.messages import log
from sparktree.cli.model import load_model
from sparktree.cli.session import session
from sparktree.core.errors import SparktreeError, warn
from sparktree.io.filesystem import locate
from sparktree.io.options import WriteOptions
from sparktree.io.output.base import observed
from sparktree.io.request import Copies
from sparktree.io.writing import find_output
from sparktree.metrics.drift import Drift
from sparktree.spark.columns import column
from sparktree.spark.compat import run_job
from sparktree.spark.score import score


def run(args: argparse.Namespace) -> None:
    writing = WriteOptions(
        args.output_format,
        dict(args.output_option),
        args.partition_by,
        args.overwrite,
        args.append,
        args.overwrite_partitions,
        args.allow_formulas,
        args.run_id,
    )
    # The job counts as unfinished until Spark has stopped too, which takes long enough to be killed in.
    with ExitStack() as cleanup, session(args) as spark:
        drift = _score(spark, args, writing, cleanup)
    if drift is None:
        log.info(f"Nothing was written: an earlier run has already added these rows to {args.output}")
        return
    for each in drift.columns:
        if each.unseen_rows:
            warn(
                f"Column {each.name!r}: {each.unseen_rows:,} of {drift.rows:,} rows "
                "held a value unseen in training."
            )
    drift.warn()
    log.info(f"Wrote {drift.rows:,} rows to {args.output}")


def _score(
    spark: SparkSession, args: argparse.Namespace, writing: WriteOptions, cleanup: ExitStack
) -> Drift | None:
    model, source = load_model(args, spark), source_of(spark, args)
    output = find_output(spark, args.output, writing, chain([locate(args.model, spark)], source.places()))
    if output.is_written():
        return None
    log.info(f"Scoring {args.data}")
    there = output.column_types()
    table = read_for_model(source, model, copies=Copies(output.format, args.keep, there, args.partition_by))

    args.contributions |= args.contributions_of is not None
    extras = [name for name in ("leaf", "reason", "contributions") if getattr(args, name)]
    added, outputs = added_columns(model, extras, args.prefix), scratch_names(model, extras)
    _refuse_clash(list(table.copies), list(added))
    scored = score(table.rows, model, outputs, contributions_of=args.contributions_of)
    # On Spark 3.5 an Observation cannot return a list.
    observation, traffic = (
        Observation(),
        F.concat_ws(",", F.collect_list(outputs["traffic"])).alias("traffic"),
    )

    @cache
    def drift(was_observed: bool) -> Drift:
        seen = observed(observation) if was_observed else {}
        seen = seen or run_job(spark, "Counting", lambda: scored.agg(traffic).collect()[0].asDict())
        return Drift.of_packed(model, seen["traffic"].split(","))

    def approve(was_observed: bool) -> None:
        if args.fail_on_empty and not drift(was_observed).rows:
            raise SparktreeError(f"{args.data} gave no rows, so nothing was written.")
        if args.fail_on_drift and drift(was_observed).is_large:
            raise SparktreeError(f"Nothing was written. {' '.join(drift(was_observed).findings)}")

    columns = [*map(column, table.copies.values()), *added.values()]
    rows = scored.observe(observation, traffic).select(*columns).toDF(*table.copies, *added)
    return drift(True) if output.write(rows, approve, cleanup) else None


def _refuse_clash(kept: list[str], added: list[str]) -> None:
    taken = {name.lower() for name in added}
    if clash := next((name for name in kept if name.lower() in taken), None):
        raise SparktreeError(
            f"The input already has a column {clash!r}. Rename the added columns with --prefix, "
            "such as --prefix new_, or leave it out with --keep."
        )
