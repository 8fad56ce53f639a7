"""Applies the common kinds of SQL condition to an Arrow table, with the result that Spark would give."""

import math
from contextlib import suppress
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlglot
from sqlglot import exp

from sparktree.core.errors import NeedsSpark, SparktreeError
from sparktree.core.spec import find_column
from sparktree.core.zones import to_instants
from sparktree.io.options import spell

_COMPARISONS = {
    exp.EQ: pc.equal,
    exp.NEQ: pc.not_equal,
    exp.LT: pc.less,
    exp.LTE: pc.less_equal,
    exp.GT: pc.greater,
    exp.GTE: pc.greater_equal,
}
_CONNECTIVES = {exp.And: pc.and_kleene, exp.Or: pc.or_kleene}


def rows_where(rows: pa.Table, condition: str) -> pa.Table:
    """Returns the rows that meet a condition. It raises `NeedsSpark` for a kind that it does not know."""
    try:
        parsed = sqlglot.parse_one(condition, dialect="spark")
        return rows.filter(pc.and_(_holds(parsed, rows), pa.repeat(True, len(rows))))
    except (sqlglot.errors.SqlglotError, SparktreeError) as error:
        raise SparktreeError(f"{spell('where', condition)}: {str(error).splitlines()[0]}") from None
    except (pa.ArrowException, NotImplementedError, OverflowError):
        raise NeedsSpark(f"Only Spark can apply the condition {condition}.") from None


def _holds(node: Any, rows: pa.Table) -> Any:
    """Returns for each row whether a part of the condition is true, false or unknown."""
    if type(node) in _COMPARISONS:
        return _compare(_COMPARISONS[type(node)], node.left, node.right, rows)
    if type(node) in _CONNECTIVES:
        return _CONNECTIVES[type(node)](_holds(node.left, rows), _holds(node.right, rows))
    if isinstance(node, exp.Paren):
        return _holds(node.this, rows)
    if isinstance(node, exp.Not):
        return pc.invert(_holds(node.this, rows))
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        answer = pc.is_null(_value(node.this, rows))
    elif isinstance(node, exp.In) and node.expressions:
        answer = reduce(
            pc.or_kleene, (_compare(pc.equal, node.this, each, rows) for each in node.expressions)
        )
    elif isinstance(node, exp.Between):
        above = _compare(pc.greater_equal, node.this, node.args["low"], rows)
        answer = pc.and_kleene(above, _compare(pc.less_equal, node.this, node.args["high"], rows))
    elif isinstance(node, exp.Like) and node.expression.is_string:
        answer = pc.match_like(_value(node.this, rows), node.expression.name)
    else:
        answer = _value(node, rows)
    return pc.invert(answer) if node.args.get("negate") else answer


def _compare(comparison: Any, left: Any, right: Any, rows: pa.Table) -> Any:
    """Compares a column with a constant. A quoted constant takes the column's type, as a date does."""
    if not isinstance(left, exp.Column) or isinstance(right, exp.Column):
        raise NotImplementedError
    column, constant = _value(left, rows), _value(right, rows)
    if pa.types.is_floating(column.type):
        if right.is_string:  # Spark's versions differ on whether '1.1' is a float or a double.
            raise NotImplementedError
        # Spark takes NaN for larger than any number.
        column = pc.if_else(pc.is_nan(column), pa.scalar(math.inf, column.type), column)
    elif right.is_number and "." in right.sql() and "e" not in right.sql().lower():
        constant = pa.scalar(right.to_py())  # As a double, 1.15 would not equal the decimal 1.15.
    elif getattr(column.type, "tz", None) and (right.is_string or pa.types.is_date(constant.type)):
        # A day starts at midnight in the local zone, where Arrow would take midnight in UTC.
        with suppress(pa.ArrowInvalid):  # The text may name a zone of its own.
            constant = to_instants(pa.repeat(constant.cast(pa.timestamp("us")), 1), column.type.tz)[0]
    return comparison(column, constant.cast(column.type) if right.is_string else constant)


def _value(node: Any, rows: pa.Table) -> Any:
    if isinstance(node, exp.Column) and not node.table:
        if (name := find_column(node.name, rows.column_names)) is None:
            raise SparktreeError(f"There is no column {node.name!r}.")
        return rows[name]
    if isinstance(node, exp.Cast) and node.is_type("date") and node.this.is_string:
        return pa.scalar(node.name).cast(pa.date32())
    if not (isinstance(node, exp.Literal | exp.Boolean) or node.is_number):
        raise NotImplementedError
    value = node.to_py()
    return pa.scalar(value if isinstance(value, str | int) else float(value))
