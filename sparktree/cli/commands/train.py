"""sparktree train"""

import argparse
from contextlib import ExitStack
from dataclasses import replace

from sparktree.assess import evaluate
from sparktree.cli.data import print_result, read_to_learn, source_of
from sparktree.cli.flags import FLAGS, given_settings
from sparktree.cli.messages import log
from sparktree.cli.session import session
from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import locate
from sparktree.io.hold_out import hold_out
from sparktree.io.models import check_file_target, save_tree
from sparktree.io.writing import refuse_overlap
from sparktree.loading import predictor_of
from sparktree.settings import SETTINGS, Settings
from sparktree.spark.fit import fit_dataframe


def run(args: argparse.Namespace) -> None:
    if args.json and not args.test_fraction:
        raise SparktreeError("--json prints the report on held-out rows, so it needs --test-fraction.")
    settings = _settings(args)
    with session(args) as spark, ExitStack() as stack:
        source, target = source_of(spark, args), locate(args.model, spark)
        refuse_overlap(args.model, target, source.places())
        check_file_target(target, args.overwrite)
        log.info(f"Reading {args.data}")
        table = stack.enter_context(read_to_learn(source, args))
        rows, held_out = table.rows, None
        if args.test_fraction:
            rows, held_out = stack.enter_context(hold_out(rows, args.test_fraction, settings.frequencyCol))

        model = predictor_of(replace(fit_dataframe(rows, settings), reading=table.reading))
        save_tree(model, args.model, spark, overwrite=args.overwrite)
        trees = f"{model.num_trees:,} trees, " if settings.kind == "forest" else ""
        log.info(f"Saved {args.model}: {trees}depth {model.depth}, {model.num_leaves:,} leaves")
        if held_out is not None:
            report = evaluate(model, held_out, None, settings.weightCol, settings.frequencyCol)
            print_result(report, args.json)


def _settings(args: argparse.Namespace) -> Settings:
    given, is_forest = given_settings(args), args.numTrees is not None
    kind = "forest" if is_forest else "tree"
    for name in given:
        only = SETTINGS[name].only
        if "classification" in only and args.task == "regression":
            raise SparktreeError(f"{FLAGS[name]} does not apply to --task regression.")
        if not SETTINGS[name].applies(args.task == "regression", kind):
            raise SparktreeError(f"{FLAGS[name]} {'does not apply with' if is_forest else 'needs'} --trees.")
    return Settings.of(given, args.task, kind)
