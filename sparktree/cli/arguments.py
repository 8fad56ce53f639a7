"""The commands and their flags."""

import argparse
from typing import NoReturn

from sparktree import __version__
from sparktree.cli.flags import NAMES, PAIRS, add_settings, column_type, count, fraction
from sparktree.explain.display import printable
from sparktree.export.sql.dialects import DIALECTS
from sparktree.export.sql.expression import OUTPUTS
from sparktree.io.formats import FORMATS
from sparktree.io.options import KINDS
from sparktree.metrics.drift import LARGE_PSI
from sparktree.settings import SETTINGS

SHOW_FORMATS = ("text", "dict", "rules", "sql", "dot", "svg", "html", "pmml", "scorecard")
_WEIGHTS = ("weightCol", "frequencyCol")
_COLUMNS = ("featureCols", "excludeCols", "categoricalCols", *_WEIGHTS, "maxBins")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Ends with one line, where argparse would print the whole usage."""
        self.exit(2, f"sparktree: error: {printable(message)}. See `{self.prog} --help`.\n")


def parser() -> argparse.ArgumentParser:
    """Returns the parser of the command line, with all the commands."""
    top = _Parser(
        prog="sparktree", description="Decision trees and their ensembles, on Apache Spark or without."
    )
    top.add_argument("--version", action="version", version=f"sparktree {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_flags in (
        ("train", "Train a tree, a forest or a booster on a table, and save it.", _train),
        ("score", "Add a model's predictions to a table.", _score),
        ("evaluate", "Compare a model's predictions with a table's labels.", _evaluate),
        ("report", "Write one page that describes, judges and explains a model.", _report),
        ("importances", "List the loss that shuffling each feature adds.", _assess),
        ("dependence", "Show how a model's prediction moves with one feature.", _dependence),
        ("distil", "Save a small tree that follows a large model.", _distil),
        ("drift", "Compare a table with the rows that a model was trained on.", _drift),
        ("segments", "Count a table's rows and outcomes in each leaf of a tree.", _assess),
        ("rank", "List a table's columns by what they tell about the label.", _rank),
        ("show", "Print or export a model.", _show),
        ("prune", "Cut a tree back, or list the sizes that it can be cut back to.", _prune),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        add_flags(command)
        if name not in ("show", "prune"):
            _reading(command)
        _running(command)
    return top


def _columns(command: argparse.ArgumentParser) -> None:
    add_settings(command, ["labelCol"], required=True)
    add_settings(command, _COLUMNS)


def _train(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", required=True, metavar="FILE", help="where to save the model")
    command.add_argument("--overwrite", action="store_true", help="replace the model file")
    command.add_argument(
        "--task",
        choices=("classification", "regression"),
        help="default: classification, unless the label looks like a quantity, for which you must choose",
    )
    _columns(command)
    command.add_argument(
        "--test-fraction", type=fraction, metavar="N", help="hold out rows and report on them"
    )
    command.add_argument("--json", action="store_true", help="print that report as JSON")
    trees, ensembles = map(command.add_argument_group, ("growing and pruning", "forests and boosters"))
    add_settings(ensembles, ["numTrees"], help="grow a random forest of so many trees")
    ensembles.add_argument("--boost", action="store_true", help="train boosted trees")
    for name, setting in SETTINGS.items():
        if name not in ("labelCol", "numTrees", *_COLUMNS):
            is_for_a_tree = setting.applies(False, "tree") or setting.applies(True, "tree")
            add_settings(trees if is_for_a_tree else ensembles, [name])


def _deciding(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("deciding, in place of what the model file says")
    add_settings(group, ["positiveClass"])
    add_settings(group.add_mutually_exclusive_group(), ["threshold", "costMatrix"])


def _score(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", required=True, metavar="FILE")
    command.add_argument("--output", required=True, metavar="PATH", help="a path, a URI or table:NAME")
    mode = command.add_mutually_exclusive_group()
    mode.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    mode.add_argument(
        "--overwrite-partitions", action="store_true", help="replace only the partitions written"
    )
    mode.add_argument("--append", action="store_true", help="add to an earlier result")
    command.add_argument("--run-id", metavar="KEY", help="with --append: add this key's rows only once")
    command.add_argument("--output-format", choices=FORMATS, help="default: by the extension, else parquet")
    command.add_argument("--output-option", help="one of Spark's writer options", **PAIRS)
    command.add_argument("--partition-by", default=[], help="a folder for each value", **NAMES)
    command.add_argument("--keep", help="the input columns to write (default: all)", **NAMES)
    command.add_argument("--prefix", default="", metavar="TEXT", help="goes before each added column's name")
    command.add_argument("--leaf", action="store_true", help="add the leaf's number")
    command.add_argument(
        "--reason", action="store_true", help="add a tree's path in words, or an ensemble's strongest causes"
    )
    command.add_argument("--contributions", action="store_true", help="add each column's Shapley value")
    command.add_argument("--contributions-of", metavar="CLASS", help="the same, for this class in every row")
    command.add_argument(
        "--allow-formulas", action="store_true", help="in CSV, put no ' before text such as =A1"
    )
    command.add_argument(
        "--fail-on-drift", action="store_true", help="write nothing if the rows have drifted"
    )
    _drift_limits(command)
    command.add_argument("--fail-on-empty", action="store_true", help="write nothing if there are no rows")
    _deciding(command)


def _assess(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", required=True, metavar="FILE")
    add_settings(command, ["labelCol"], help="default: the column that the model was trained on")
    add_settings(command, _WEIGHTS)
    command.add_argument("--json", action="store_true", help="print JSON")
    _deciding(command)


def _evaluate(command: argparse.ArgumentParser) -> None:
    _assess(command)
    add_settings(command, ["quantile"], help="judge a regression as a prediction of this quantile")
    add_settings(command, ["tweediePower"], help="give a regression's deviance with this power")
    command.add_argument("--html", metavar="FILE", help="also write a report with curves")
    command.add_argument("--overwrite", action="store_true", help="replace that report")


def _report(command: argparse.ArgumentParser) -> None:
    _assess(command)
    _small_tree(command, "the page")


def _distil(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", required=True, metavar="FILE")
    add_settings(command, _WEIGHTS)
    _small_tree(command, "the small tree")
    _deciding(command)


def _small_tree(command: argparse.ArgumentParser, result: str) -> None:
    command.add_argument("--output", required=True, metavar="FILE", help=f"where to save {result}")
    command.add_argument("--overwrite", action="store_true", help="replace that file")
    add_settings(command, ["maxLeaves"], default=12, help="of the tree that follows the model (default: 12)")


def _dependence(command: argparse.ArgumentParser) -> None:
    command.add_argument("--feature", required=True, metavar="COL", help="the feature to vary")
    command.add_argument(
        "--for-class", metavar="CLASS", help="default: the positive class, or else each class"
    )
    _assess(command)


def _drift(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", required=True, metavar="FILE")
    command.add_argument("--reference", metavar="DATA", help="compare with this table, not the training rows")
    add_settings(command, ["frequencyCol"])
    _drift_limits(command)
    command.add_argument("--fail-on-drift", action="store_true", help="exit with 1 if the rows have drifted")
    command.add_argument("--json", action="store_true", help="print JSON")


def _drift_limits(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--drift-limit",
        type=float,
        default=LARGE_PSI,
        metavar="PSI",
        help="the PSI from which drift is large (default: %(default)s)",
    )
    command.add_argument("--drift-ignore", default=[], help="columns whose drift does not count", **NAMES)


def _rank(command: argparse.ArgumentParser) -> None:
    _columns(command)
    command.add_argument("--json", action="store_true", help="print JSON")


def _show(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="FILE")
    command.add_argument("--format", choices=SHOW_FORMATS, default="text")
    command.add_argument("--dialect", choices=list(DIALECTS), help="for sql, rules and html (default: spark)")
    command.add_argument(
        "--depth", type=count, metavar="N", help="fold text, dot, svg or html below this depth"
    )
    command.add_argument(
        "--sql-output",
        choices=OUTPUTS,
        help="what the SQL gives (default: prediction)",
    )
    command.add_argument("--order", choices=("support", "risk"), help="of the rules (default: support)")
    command.add_argument("--tree", type=count, metavar="N", help="one tree of a forest, counted from 0")
    _deciding(command)


def _prune(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="FILE")
    add_settings(command, ["maxLeaves"], help="without it, the sizes along the pruning path are listed")
    command.add_argument("--output", metavar="FILE", help="where to save the smaller tree")
    command.add_argument("--overwrite", action="store_true", help="replace that file")
    command.add_argument("--json", action="store_true", help="list the sizes as JSON")


def _reading(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA", help="a file, folder, pattern, URI or catalog table")
    group = command.add_argument_group("reading")
    group.add_argument("--format", choices=FORMATS, help="default: by the extension or the folder's content")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first)")
    group.add_argument("--where", metavar="SQL", help="use only the rows that meet this condition")
    group.add_argument(
        "--option", help="a reader option, such as encoding, sep, skipRows, decimal or dateOrder", **PAIRS
    )
    group.add_argument(
        "--type",
        type=column_type,
        action="append",
        default=[],
        metavar="COL=KIND",
        help=f"read a column of CSV, JSON or Excel as {', '.join(KINDS)}",
    )
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="the text of a cell that means no value",
    )


def _running(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("running")
    group.add_argument(
        "--master", metavar="URL", help="use Spark with this master, or sc://HOST for Spark Connect"
    )
    group.add_argument("--conf", help="use Spark with this setting", **PAIRS)
    noise = group.add_mutually_exclusive_group()
    noise.add_argument("--quiet", action="store_true", help="no progress")
    noise.add_argument("--verbose", action="store_true", help="Spark's own log, and tracebacks")
