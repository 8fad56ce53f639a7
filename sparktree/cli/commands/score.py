"""The command `sparktree score`."""

from sparktree.cli.data import ModelData
from sparktree.cli.engine import Run
from sparktree.cli.flags import drift_options
from sparktree.cli.messages import log
from sparktree.cli.scoring import added_columns, score_table
from sparktree.core.errors import SparktreeError, warn
from sparktree.io.options import WriteOptions
from sparktree.io.request import Copies
from sparktree.io.writing import find_output
from sparktree.metrics.drift import Drift
from sparktree.spark.outputs import check_outputs


def run(run: Run) -> None:
    """Writes every row of the table with the model's answers, and reports how the rows have drifted."""
    args = run.args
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
    data = ModelData(run, label="unused", copied=args.keep or ())
    model, limits = data.model, drift_options(args, data.model)
    extras = [name for name in ("leaf", "reason") if getattr(args, name)]
    extras += ["contributions"] * (args.contributions or args.contributions_of is not None)
    check_outputs(model, extras, args.contributions_of)
    output = find_output(run.spark, args.output, writing, data.places())

    def drift(was_observed: bool) -> Drift:
        return Drift.of_packed(model, scored.traffic(was_observed), **limits)

    def approve(was_observed: bool) -> None:
        if args.fail_on_empty and not drift(was_observed).rows:
            raise SparktreeError(f"{args.data} gave no rows, so nothing was written.")
        if args.fail_on_drift and drift(was_observed).is_large:
            raise SparktreeError(f"Nothing was written. {' '.join(drift(was_observed).findings)}")

    if not output.is_written():
        table = data.read(copies=Copies(output.format, args.keep, output.column_types(), args.partition_by))
        scored = score_table(table, model, added_columns(model, extras, args.prefix), args.contributions_of)
        if output.write(scored.rows, approve, run.cleanup):
            _report(drift(True), args.output)
            return
    log.info(f"Nothing was written: an earlier run has already added these rows to {args.output}")


def _report(drift: Drift, output: str) -> None:
    for each in drift.columns:
        if each.unseen_rows:
            share = f"{each.unseen_rows:,} of {drift.rows:,} rows"
            warn(f"Column {each.name!r}: {share} held a value unseen in training.")
    drift.warn()
    log.info(f"Wrote {drift.rows:,} rows to {output}")
