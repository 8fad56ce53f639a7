"""sparktree show"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import is_local
from sparktree.io.models import load_tree
from sparktree.tree import Tree

_FOLDING = ("text", "dot", "svg", "html")
_WITH_SQL = ("sql", "rules", "html")


def run(args: argparse.Namespace) -> None:
    for flag, formats in (("depth", _FOLDING), ("dialect", _WITH_SQL)):
        if getattr(args, flag) is not None and args.format not in formats:
            raise SparktreeError(f"--{flag} applies only to --format {', '.join(formats)}.")
    tree, depth, dialect = _load(args), args.depth, args.dialect or "spark"
    forms: dict[str, Callable[[], str]] = {
        "text": lambda: tree.to_text(depth),
        "dict": lambda: "".join(_repr_pieces(tree.to_dict())),
        "rules": lambda: tree.rules(dialect).to_text(),
        "sql": lambda: tree.to_sql(dialect),
        "dot": lambda: tree.to_dot(depth),
        "svg": lambda: tree.to_svg(depth),
        "html": lambda: tree.to_html(depth, dialect),
        "pmml": lambda: tree.to_pmml(),
    }
    print(forms[args.format]().removesuffix("\n"))


def _load(args: argparse.Namespace) -> Tree:
    if is_local(args.model):
        return load_tree(args.model)
    from sparktree.cli.session import session

    with session(args) as spark:
        return load_tree(args.model, spark)


def _repr_pieces(nested: Any) -> Iterator[str]:
    """What `repr` gives, for dicts nested deeper than it can go."""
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
