"""The command `sparktree show`."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

from sparktree.cli.engine import Run
from sparktree.cli.model import open_model
from sparktree.core.errors import SparktreeError
from sparktree.explain.display import number, printable, table
from sparktree.forest import Forest

_FOR_ENSEMBLES = ("text", "sql", "pmml", "scorecard")
_FORMATS_OF_FLAG = {
    "depth": ("text", "dot", "svg", "html"),
    "dialect": ("sql", "rules", "html"),
    "sql_output": ("sql",),
    "order": ("rules",),
}


def run(run: Run) -> None:
    """Prints the model, or one of its trees, in the chosen format."""
    args = run.args
    for flag, formats in _FORMATS_OF_FLAG.items():
        if getattr(args, flag) is not None and args.format not in formats:
            raise SparktreeError(f"--{flag.replace('_', '-')} applies only to --format {', '.join(formats)}.")
    model = open_model(run)
    if args.tree is not None:
        if not isinstance(model, Forest):
            raise SparktreeError(f"--tree is for a forest, and {args.model} is a {model.kind}.")
        if args.tree >= len(model):
            raise SparktreeError(f"Choose one of the forest's trees with --tree, from 0 to {len(model) - 1}.")
        model = model.member(args.tree)
    if args.format == "scorecard" and model.kind != "booster":
        raise SparktreeError("A scorecard is for a model that was trained with --boost --max-depth 1.")
    if model.kind != "tree" and (args.format not in _FOR_ENSEMBLES or args.depth is not None):
        choose = (
            f"Choose one with --tree, from 0 to {model.num_trees - 1}, or get"
            if model.kind == "forest"
            else "Get"
        )
        raise SparktreeError(
            f"That is for a single tree, and {args.model} has many. {choose} a small tree that follows them "
            "from `sparktree distil`."
        )
    print(_shown(model, args).removesuffix("\n"))


def _shown(model: Any, args: argparse.Namespace) -> str:
    depth, dialect = args.depth, args.dialect or "spark"
    forms: dict[str, Callable[[], str]] = {
        "text": lambda: model.to_text() if depth is None else model.to_text(depth),
        "dict": lambda: "".join(_repr_pieces(model.to_dict())),
        "rules": lambda: model.rules(dialect, order=args.order or "support").to_text(),
        "sql": lambda: model.to_sql(dialect, output=args.sql_output),
        "dot": lambda: model.to_dot(depth),
        "svg": lambda: model.to_svg(depth),
        "html": lambda: model.to_html(depth, dialect),
        "pmml": lambda: model.to_pmml(),
        "scorecard": lambda: _scorecard(model.scorecard().to_pylist()),
    }
    return forms[args.format]()


def _scorecard(lines: list[dict[str, Any]]) -> str:
    cells = [
        [
            printable(line["feature"]),
            printable(line["condition"] or ""),
            number(line["points"]),
            f"{line['rows']:,}",
        ]
        for line in lines
    ]
    return table([["feature", "condition", "points", "rows"], *cells], "<<>>")


def _repr_pieces(nested: Any) -> Iterator[str]:
    """Yields the pieces of what `repr` would give, for dicts that are nested deeper than it can go."""
    pending = [("", nested)]
    closed = object()
    while pending:
        before, value = pending.pop()
        if isinstance(value, dict):
            yield before + "{"
            items = [(f"{', ' if at else ''}{key!r}: ", each) for at, (key, each) in enumerate(value.items())]
            pending += [("}", closed), *reversed(items)]
        else:
            yield before if value is closed else before + repr(value)
