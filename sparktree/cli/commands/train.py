"""The command `sparktree train`."""

import argparse
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa

from sparktree.assess import evaluate
from sparktree.cli.data import TrainingData, print_result
from sparktree.cli.engine import Run
from sparktree.cli.flags import FLAGS, given_settings
from sparktree.cli.hold_out import hold_out
from sparktree.cli.messages import log
from sparktree.cli.model import file_to_save, save_model
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import find_column
from sparktree.learn.in_memory import fit_table
from sparktree.loading import predictor_of
from sparktree.settings import SETTINGS, Settings

#: A label with more different numbers than this looks like a quantity.
MOST_NUMBERED_CLASSES = 20
_ROWS_TO_LOOK_AT = 100_000
_FLAG_OF_KIND = {"forest": "--trees", "booster": "--boost"}


def run(run: Run) -> None:
    """Trains a model on the table, saves it, and reports on any rows that were held out."""
    args = run.args
    if args.json and not args.test_fraction:
        raise SparktreeError("--json prints the report on held-out rows, so it needs --test-fraction.")
    settings, data = _settings(args), TrainingData(run)
    target = file_to_save(run, args.model, data.source.places())
    log.info(f"Reading {args.data}")
    table = data.read()
    settings = replace(settings, **data.settings_for(table)) if settings.excludeCols else settings
    if args.task is None:
        _refuse_a_quantity(table.rows, args.labelCol)
    rows, held_out = table.rows, None
    if args.test_fraction:
        rows, held_out = hold_out(rows, data.request.uses, args.test_fraction, settings, run.cleanup)
    model = predictor_of(replace(_fit(rows, settings), reading=table.reading))
    save_model(run, model, target)
    if held_out is not None:
        print_result(evaluate(model, held_out, None, settings.weightCol, settings.frequencyCol), args.json)


def _settings(args: argparse.Namespace) -> Settings:
    """Returns the settings that the flags give, and refuses a flag that does not apply to this model."""
    given, task = given_settings(args), args.task or "classification"
    kind = "booster" if args.boost else "tree" if args.numTrees is None else "forest"
    for name in given:
        kinds = [
            each for each in ("tree", *_FLAG_OF_KIND) if SETTINGS[name].applies(task == "regression", each)
        ]
        if not kinds:
            trouble = "does not apply to" if task == "regression" else "needs"
            raise SparktreeError(f"{FLAGS[name]} {trouble} --task regression.")
        if kind == "tree" and kind not in kinds:
            raise SparktreeError(f"{FLAGS[name]} needs {' or '.join(_FLAG_OF_KIND[each] for each in kinds)}.")
        if kind not in kinds:
            raise SparktreeError(f"{FLAGS[name]} does not apply with {_FLAG_OF_KIND[kind]}.")
    return Settings.of(given, task, kind)


def _refuse_a_quantity(rows: Any, label: str) -> None:
    """Asks for the task if the label's first values look like amounts, and not like codes of classes."""
    if not (name := find_column(label, rows.schema.names)):
        return
    if isinstance(rows, pa.Table):
        values = rows[name][:_ROWS_TO_LOOK_AT].to_pylist()
    else:
        from sparktree.spark.columns import column

        values = [row[0] for row in rows.select(column(name)).take(_ROWS_TO_LOOK_AT)]
    numbers = {each for each in values if isinstance(each, int | float | Decimal) and each == each}
    if len(numbers) > (MOST_NUMBERED_CLASSES if all(float(each).is_integer() for each in numbers) else 2):
        raise SparktreeError(
            f"The label {name!r} looks like a quantity, with numbers from {min(numbers)} to {max(numbers)}. "
            "Pass --task regression to predict the number, or --task classification if each one is a class."
        )


def _fit(rows: Any, settings: Settings) -> FittedModel:
    if isinstance(rows, pa.Table):
        return fit_table(rows, settings)
    from sparktree.spark.fit import fit_dataframe

    return fit_dataframe(rows, settings)
