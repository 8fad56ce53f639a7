"""The columns that `score` adds, in the flat form that every output format holds."""

import re
from collections.abc import Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from sparktree.core.dtypes import format_value
from sparktree.core.errors import warn
from sparktree.tree import Tree

#: Text that a spreadsheet would run. A number such as -1, or a lone sign, is none.
_FORMULA = r"^(?![-+]?(?:[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?|[-+]*)$)(?:\s*[-+=@]|[\t\r])"


def scratch_names(tree: Tree, extras: Iterable[str]) -> dict[str, str]:
    """What to ask of `spark.score`, and under which names."""
    wanted = ["prediction", "unseen", *([] if tree.is_regression else ["probabilities"]), *extras]
    return {each: _scratch(each) for each in wanted}


def _scratch(output: str) -> str:
    return f"_sparktree_{output}"


def added_columns(tree: Tree, extras: Iterable[str], prefix: str, defuse: bool) -> dict[str, Column]:
    """`defuse` is for CSV, where a class or a column name must not become a formula."""
    added = {name: F.col(_scratch(name)) for name in ["prediction", *extras]}
    if defuse and "reason" in added:
        added["reason"] = _as_text(added["reason"])
    if defuse and (
        risky := [each for each in tree.classes if isinstance(each, str) and re.search(_FORMULA, each)]
    ):
        warn(
            f"A spreadsheet would run the class {risky[0]!r} as a formula, so it gets a ' before it. "
            "--allow-formulas writes it as it is."
        )
        added["prediction"] = _as_text(added["prediction"])
    probabilities = {
        f"probability_{name}": F.col(_scratch("probabilities"))[index]
        for index, name in enumerate(_class_names(tree))
    }
    return {
        prefix + name: column
        for name, column in {"prediction": added["prediction"], **probabilities, **added}.items()
    }


def _class_names(tree: Tree) -> list[str]:
    """Spark takes names that differ only in letter case for the same, so a later one gets a number."""
    names: dict[str, str] = {}
    for each in tree.classes:
        name = text = format_value(each, tree.spec.label.family)
        number = 1
        while name.lower() in names:
            number += 1
            name = f"{text}_{number}"
        names[name.lower()] = name
    return list(names.values())


def _as_text(column: Column) -> Column:
    return F.when(column.rlike(_FORMULA), F.concat(F.lit("'"), column)).otherwise(column)
