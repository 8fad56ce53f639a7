"""sparktree score"""

import argparse
from itertools import chain

from pyspark.sql import Column, Observation
from pyspark.sql import functions as F

from sparktree.cli.added_columns import added_columns, scratch_names
from sparktree.cli.data import read_for_tree, source_of
from sparktree.cli.messages import log
from sparktree.cli.session import session
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import require_column
from sparktree.io.filesystem import locate
from sparktree.io.models import load_tree
from sparktree.io.options import WriteOptions
from sparktree.io.writing import find_output
from sparktree.spark.columns import column
from sparktree.spark.score import score
from sparktree.tree import Tree


def run(args: argparse.Namespace) -> None:
    writing = WriteOptions(
        args.output_format, dict(args.output_option), args.partition_by, args.overwrite, args.append
    )
    extras = [name for name in ("leaf", "reason", "contributions") if getattr(args, name)]
    with session(args) as spark:
        tree, source = load_tree(args.model, spark), source_of(spark, args)
        output = find_output(spark, args.output, writing, chain([locate(args.model, spark)], source.places()))
        log.info(f"Scoring {args.data}")
        table = read_for_tree(source, [*tree.used_features])
        kept = list(table.originals)
        if args.keep is not None:
            kept = list(dict.fromkeys(require_column(name, kept, "--keep") for name in args.keep))
        defuse = output.format == "csv" and not args.allow_formulas
        added = added_columns(tree, extras, args.prefix, defuse)
        _refuse_clash(kept, list(added))
        outputs = scratch_names(tree, extras)
        scored, counters = score(table.rows, tree, outputs), _counters(tree, F.col(outputs["unseen"]))
        columns = [*(column(table.originals[name]) for name in kept), *added.values()]
        observation = Observation()
        output.write(scored.observe(observation, *counters).select(*columns).toDF(*kept, *added))
        counts = _observed(observation) or scored.agg(*counters).collect()[0].asDict()
        _report(tree, counts, args.output)


def _refuse_clash(kept: list[str], added: list[str]) -> None:
    taken = {name.lower() for name in added}
    if clash := next((name for name in kept if name.lower() in taken), None):
        raise SparktreeError(
            f"The input already has a column {clash!r}. Rename the added columns with --prefix, "
            "such as --prefix new_, or leave it out with --keep."
        )


def _counters(tree: Tree, unseen: Column) -> list[Column]:
    per_feature = [
        F.count_if(F.array_contains(unseen, feature.name)).alias(str(index))
        for index, feature in enumerate(tree.used_features)
        if feature.categorical
    ]
    return [F.count(F.lit(1)).alias("rows"), *per_feature]


def _observed(observation: Observation) -> dict[str, int]:
    """What Spark counted while it wrote. Delta loses that when it creates a catalog table."""
    try:
        return observation.get
    except Exception:  # Spark fails an assertion of its own, and the result is already written.
        return {}


def _report(tree: Tree, counts: dict[str, int], output: str) -> None:
    rows = counts["rows"]
    for index, feature in enumerate(tree.used_features):
        if unseen := counts.get(str(index)):
            warn(f"Column {feature.name!r}: {unseen:,} of {rows:,} rows held a value unseen in training.")
    log.info(f"Wrote {rows:,} rows to {output}")
