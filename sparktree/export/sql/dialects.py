"""What differs between the SQL engines."""

import datetime as dt
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import ClassVar

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import Feature
from sparktree.export.sql.dialect import ROW, UNLIMITED, Dialect

#: Text that would need more pieces than this on Spark is written wholly in hexadecimal.
_MOST_PIECES = 15
#: A CASE with more leaves than this could make Spark's generated method too long for the JIT compiler.
_MOST_LEAVES_IN_ONE_METHOD = 20

#: A true condition that Spark cannot compile. It keeps the expression around it out of whole-stage code
#: generation, whose single method would grow too long for the JIT compiler, and run ten times slower.
UNCOMPILED_TRUE = "zip_with(array(0), array(0), (a, b) -> TRUE)[0]"


def backticked(name: str) -> str:
    """Quotes a name for Spark, even if it holds dots, backticks or a star."""
    return "`" + name.replace("`", "``") + "`"


class Spark(Dialect):
    """Writes Spark SQL that means the same under any of the parser's settings."""

    title = "Spark SQL"
    types: ClassVar = {"timestamp": "TIMESTAMP_LTZ"}
    trimmed = "rtrim({})"
    # Spark interprets zip_with. It would try to compile `transform` into one method, which may not fit.
    binding = "zip_with(array(array({values})), array(0), ({name}, _) -> {body})[0]"
    # A larger or deeper model is written as tables, which have a limit of their own.
    max_depth, max_bytes = 20, UNLIMITED

    def name(self, text: str) -> str:
        """Quotes a name in backticks, or with IDENTIFIER where backticks are not enough."""
        return self.struct_path(text, ())

    def struct_path(self, column: str, fields: Sequence[str]) -> str:
        """Joins the quoted names by dots. A path with a control character or ${ goes through IDENTIFIER."""
        path = ".".join(map(backticked, [column, *fields]))
        return path if path.isprintable() and "${" not in path else f"IDENTIFIER({self.text(path)})"

    def text(self, value: str) -> str:
        """Writes a string literal, with any awkward characters in hexadecimal.

        It uses no escapes, because their meaning depends on a setting. It also hides ${…}, which Spark would
        replace with a variable's value.
        """
        if value.isprintable() and not re.search(r"['\\]|\$\{", value):
            return f"'{value}'"
        runs = groupby(value, lambda each: each.isprintable() and each not in "'\\$")
        pieces = [f"'{''.join(run)}'" if is_plain else _in_hex("".join(run)) for is_plain, run in runs]
        return f"concat({', '.join(pieces)})" if 1 < len(pieces) <= _MOST_PIECES else _in_hex(value)

    def finite_double(self, digits: str) -> str:
        """Marks the digits as a double with the suffix D."""
        return digits + "D"

    def stored(self, feature: Feature) -> str:
        """Reads a feature as the table holds it. Unlike other engines, Spark can read a Vector's slot."""
        slot = feature.slot
        if not (slot and slot.in_vector):
            return super().stored(feature)
        return with_vector(self.struct_path(slot.column, slot.fields), in_vector(slot.index))

    def element(self, array: str, index: int) -> str:
        """Reads an element with `get`, which gives null past the end even in ANSI mode."""
        return f"get({array}, {index})"

    def exact_text(self, expression: str) -> str:
        """Casts the text to a plain string, so that it compares byte for byte."""
        # The cast drops a collation, under which "a" could equal "A".
        return f"string({expression})"

    def kept_uncompiled(self, expression: str, leaves: int) -> str:
        """Puts a CASE of many leaves behind UNCOMPILED_TRUE, to keep it out of whole-stage code."""
        if leaves <= _MOST_LEAVES_IN_ONE_METHOD:
            return expression
        return f"if({UNCOMPILED_TRUE},  /* always holds: it keeps Spark fast */\n{expression}, NULL)"

    def field(self, name: str, value: str) -> str:
        """Reads an input as a field of the struct that `with_row` builds."""
        return f"{ROW}.{self.name(name)}"

    def with_row(self, fields: Mapping[str, str], body: str) -> str:
        """Packs the inputs into a struct, and passes it to `body` as the argument of a lambda."""
        row = _listed([f"{value} AS {self.name(name)}" for name, value in fields.items()])
        return f"zip_with(array(struct({row})), array(0), ({ROW}, _) -> {body})[0]"


def with_vector(vector: str, body: str) -> str:
    """Writes `body`, in which `in_vector` reads this Vector. Spark SQL can open one only through JSON."""
    fields = "v struct<size: int, indices: array<int>, values: array<double>>"
    return f"transform(array(from_json(to_json(named_struct('v', {vector})), '{fields}').v), v -> {body})[0]"


def in_vector(index: int | None) -> str:
    """Reads a slot of the Vector that `with_vector` opened. Only a sparse Vector has a size."""
    sparse = f"coalesce(get(v.values, int(array_position(v.indices, {index})) - 1), 0D)"
    return f"CASE WHEN v.size IS NULL THEN get(v.values, {index}) WHEN v.size > {index} THEN {sparse} END"


class DuckDB(Dialect):
    """Writes SQL for DuckDB."""

    title = "DuckDB"
    types: ClassVar = {"string": "VARCHAR", "timestamp": "TIMESTAMPTZ", "timestamp_ntz": "TIMESTAMP"}
    binding = "list_transform([[{values}]], lambda {name}: {body})[1]"
    max_depth, max_nodes, max_bytes = 150, 150_000, UNLIMITED

    def text(self, value: str) -> str:
        """Writes a string literal, with a call of `chr` for each control character."""
        if value.isprintable():
            return _quoted(value)
        return f"concat({_escape_controls(_quoted(value), _as_chr)})"

    def struct_path(self, column: str, fields: Sequence[str]) -> str:
        """Reads a struct's fields with brackets, and not with dots."""
        # With a dot, a table that shares the struct's name would be read in its place.
        return self.name(column) + "".join(f"[{self.text(each)}]" for each in fields)

    def decimal_as_double(self, expression: str) -> str:
        """Turns a decimal into a double by way of text."""
        # The direct cast can miss the nearest double; the text parser does not.
        return self.cast(self.cast(expression, "string"), "double")

    def field(self, name: str, value: str) -> str:
        """Reads an input, by its name in brackets, from the struct that `with_row` builds."""
        return f"{ROW}[{self.text(name)}]"

    def with_row(self, fields: Mapping[str, str], body: str) -> str:
        """Packs the inputs into a struct, and passes it to `body` as the argument of a lambda."""
        row = _listed([f"{self.name(name)} := {value}" for name, value in fields.items()])
        return f"list_transform([struct_pack({row})], lambda {ROW}: {body})[1]"


class PostgreSQL(Dialect):
    """Writes SQL for PostgreSQL."""

    title = "PostgreSQL"
    types: ClassVar = {
        "string": "TEXT",
        "tinyint": "SMALLINT",
        "float": "REAL",
        "double": "FLOAT8",
        "timestamp": "TIMESTAMPTZ",
        "timestamp_ntz": "TIMESTAMP",
    }
    is_nan, is_not_nan = "{} = 'NaN'::FLOAT8", "{} <> 'NaN'::FLOAT8"
    # OFFSET 0 keeps the planner from copying an expression into every place that uses it.
    binding = "(SELECT {body} FROM (SELECT ARRAY[{values}] AS {name} OFFSET 0) AS bound)"
    max_depth, max_nodes, max_inputs, max_bytes = 500, 150_000, 1_664, UNLIMITED

    def name(self, text: str) -> str:
        """Quotes a name, in the form U&"…" if it holds a control character."""
        if text.isprintable():
            return super().name(text)
        return "U&" + _escape_controls(super().name(self._doubled(text)), _as_standard_escape)

    def text(self, value: str) -> str:
        """Writes a string literal, in the form E'…' if it holds a backslash or a control character."""
        if value.isprintable() and "\\" not in value:
            return _quoted(value)
        return "E" + _escape_controls(_quoted(self._doubled(value)), _as_c_escape)

    def _doubled(self, text: str) -> str:
        if "\0" in text:
            raise SparktreeError(f"PostgreSQL cannot hold the NUL character in {text!r:.80}.")
        return text.replace("\\", "\\\\")

    def finite_double(self, digits: str) -> str:
        """Marks the digits as a double by a cast to FLOAT8."""
        return digits + "::FLOAT8"

    def struct_path(self, column: str, fields: Sequence[str]) -> str:
        """Reads a struct's fields. The column goes in parentheses, or it would be taken for a table."""
        name = self.name(column)
        return ".".join([f"({name})", *map(self.name, fields)]) if fields else name

    def field(self, name: str, value: str) -> str:
        """Reads an input as a column of the subquery that `with_row` builds."""
        return f"{ROW}.{self.name(name)}"

    def with_row(self, fields: Mapping[str, str], body: str) -> str:
        """Computes the inputs in a subquery of one row, and selects `body` from it."""
        row = _listed([f"{value} AS {self.name(name)}" for name, value in fields.items()])
        return f"(SELECT {body} FROM (SELECT{row}OFFSET 0) AS {ROW})"


class Snowflake(Dialect):
    """Writes SQL for Snowflake, whose manual advises statements of at most 1 MB."""

    title = "Snowflake"
    types: ClassVar = {"string": "VARCHAR", "float": "DOUBLE", "timestamp": "TIMESTAMP_TZ"}
    is_nan, is_not_nan = "{} = 'NaN'::DOUBLE", "{} <> 'NaN'::DOUBLE"
    has_32_bit_floats = False
    binding = "GET(TRANSFORM([[{values}]], {name} -> {body}), 0)"

    def text(self, value: str) -> str:
        """Writes a string literal, with backslashes doubled and `chr` for each control character."""
        quoted = _quoted(value.replace("\\", "\\\\"))
        return quoted if value.isprintable() else f"concat({_escape_controls(quoted, _as_chr)})"

    def double(self, value: float) -> str:
        """Writes a number as text that is cast to DOUBLE."""
        # A bare number would be read as a fixed-point NUMBER first.
        return f"'{float(value)!r}'::DOUBLE"

    def time(self, value: dt.date, family: str) -> str:
        """Writes a date or a timestamp as text that is cast to its type."""
        return f"'{value}'::{self.type_name(family)}"

    def stored(self, feature: Feature) -> str:
        """Reads a feature, and casts a struct's field or an array's element, which comes as a VARIANT."""
        value, slot = super().stored(feature), feature.slot
        if not (slot and (slot.fields or slot.in_array)):
            return value
        return self.cast(value, "double" if slot.names else feature.dtype)

    def struct_path(self, column: str, fields: Sequence[str]) -> str:
        """Reads a struct's fields with brackets."""
        return self.name(column) + "".join(f"[{self.text(each)}]" for each in fields)

    def element(self, array: str, index: int) -> str:
        """Reads an element with GET, which counts from 0."""
        return f"GET({array}, {index})"

    def typed(self, expression: str, dtype: str) -> str:
        """Casts the value, because an element of the array in `let` comes as a VARIANT."""
        return self.cast(expression, dtype)


class BigQuery(Dialect):
    """Writes GoogleSQL for BigQuery, which refuses a query of more than 1 MB."""

    title = "BigQuery"
    types: ClassVar = {
        **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], "INT64"),
        **dict.fromkeys(["float", "double"], "FLOAT64"),
        "decimal": "BIGNUMERIC",
        "timestamp_ntz": "DATETIME",
    }
    is_nan, is_not_nan = "IS_NAN({})", "NOT IS_NAN({})"
    has_32_bit_floats = False
    binding = "(SELECT {body} FROM (SELECT [{values}] AS {name}) AS bound)"

    def name(self, text: str) -> str:
        """Quotes a name in backticks, with backslash escapes."""
        return self._between("`", text)

    def text(self, value: str) -> str:
        """Writes a string literal with backslash escapes."""
        return self._between("'", value)

    def _between(self, quote: str, text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
        return quote + _escape_controls(escaped, _as_c_escape) + quote

    def literal(self, value: object, family: str) -> str:
        """Writes a value of any type, and a decimal as a BIGNUMERIC."""
        digits = super().literal(value, family)
        # A bare number with a point is a FLOAT64.
        return f"BIGNUMERIC '{digits}'" if family == "decimal" else digits

    def element(self, array: str, index: int) -> str:
        """Reads an element with SAFE_OFFSET, which gives null past the end."""
        return f"{array}[SAFE_OFFSET({index})]"


class Trino(Dialect):
    """Writes SQL for Trino."""

    title = "Trino"
    types: ClassVar = {
        "string": "VARCHAR",
        "float": "REAL",
        "timestamp": "TIMESTAMP(6) WITH TIME ZONE",
        "timestamp_ntz": "TIMESTAMP(6)",
    }
    is_nan, is_not_nan = "is_nan({})", "NOT is_nan({})"
    trimmed = "trim(TRAILING ' ' FROM {})"
    binding = "transform(ARRAY[ARRAY[{values}]], {name} -> {body})[1]"
    # Trino compiles an expression into one JVM method, which holds 65,535 bytes. A condition needs about 90.
    max_conditions = 700

    def text(self, value: str) -> str:
        """Writes a string literal, in the form U&'…' if it holds a control character."""
        if value.isprintable():
            return _quoted(value)
        return "U&" + _escape_controls(_quoted(value.replace("\\", "\\\\")), _as_standard_escape)

    def time(self, value: dt.date, family: str) -> str:
        """Writes a DATE or a TIMESTAMP literal. The text itself shows whether a timestamp has a zone."""
        return f"{'DATE' if family == 'date' else 'TIMESTAMP'} '{value}'"

    def element(self, array: str, index: int) -> str:
        """Reads an element with `element_at`, which counts from 1 and gives null past the end."""
        return f"element_at({array}, {index + 1})"


SPARK = Spark()
DIALECTS = {
    "spark": SPARK,
    "duckdb": DuckDB(),
    "postgresql": PostgreSQL(),
    "snowflake": Snowflake(),
    "bigquery": BigQuery(),
    "trino": Trino(),
}


def get_dialect(name: str) -> Dialect:
    """Returns the dialect of this name, or raises an error that lists them all."""
    if name not in DIALECTS:
        raise SparktreeError(f"There is no SQL dialect {name!r}. Choose one of {', '.join(DIALECTS)}.")
    return DIALECTS[name]


def _listed(items: Sequence[str]) -> str:
    return "\n  " + ",\n  ".join(items) + "\n"


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _in_hex(value: str) -> str:
    return f"string(X'{value.encode().hex().upper()}')"


def _escape_controls(text: str, escape: Callable[[int], str]) -> str:
    """Writes each character that does not print by its code point."""
    return "".join(each if each.isprintable() else escape(ord(each)) for each in text)


def _as_chr(code: int) -> str:
    return f"', chr({code}), '"


def _as_c_escape(code: int) -> str:
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"


def _as_standard_escape(code: int) -> str:
    return f"\\{code:04X}" if code <= 0xFFFF else f"\\+{code:06X}"
