"""Decides how each column of a table of text becomes a column of the result.

A column that the job uses must have one clear type. A column that is only copied to an output must keep
its meaning, and may stay text.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from sparktree.core.dtypes import is_usable
from sparktree.core.errors import SparktreeError
from sparktree.core.spec import find_column, require_column
from sparktree.io.options import ReadOptions
from sparktree.io.output.cells import IS_JSON
from sparktree.io.request import Copies, Request
from sparktree.io.text import cells
from sparktree.io.text.json_parser import AS_JSON
from sparktree.io.text.kinds import CellType, ColumnJudge, usual_decimal_mark
from sparktree.io.text.nested import nested_values
from sparktree.io.text.summary import Findings


class Conversion(NamedTuple):
    """Makes one column of the result from the cells of the column `source`."""

    source: str
    convert: Callable[[pa.Array], pa.Array] = lambda column: column

    def field(self, name: str) -> pa.Field:
        """Describes the column of the result, under this name."""
        about = {IS_JSON: "true"} if self.source.startswith(AS_JSON) else None
        return pa.field(name, self.convert(pa.nulls(1, pa.string())).type, metadata=about)


def copies_need_types(format: str, copies: Copies | None) -> bool:
    """Tells whether copied columns need types. CSV holds any cell as it is, and JSON holds JSON's own."""
    return copies is not None and copies.format != "csv" and not copies.format == format == "json"


class ColumnChoices:
    """Chooses the conversions of a table's columns, which are `names`, from what the first pass has found.

    `separator` is what separates the cells, and `zone` is the time zone for a time that has none.
    """

    def __init__(
        self,
        names: list[str],
        found: Findings,
        format: str,
        separator: str,
        zone: str,
        reading: ReadOptions,
        request: Request,
    ) -> None:
        self._found, self._format, self._separator, self._zone = found, format, separator, zone
        self._reading, self._request = reading, request
        # JSON and workbooks have numbers of their own, which are written with a point.
        self._usual_mark = usual_decimal_mark(found.columns.values()) if format == "csv" else "."
        self._known = {name: each for each in request.known or () if (name := find_column(each.name, names))}
        remembered = request.remembered.get("types", {})
        #: The kinds that the user has given to columns, now or in training.
        self.forced = {own: kind for name, kind in remembered.items() if (own := find_column(name, names))}
        for name, kind in reading.types.items():
            if kind != "category" or find_column(name, names):  # A category may be a field of a column.
                self.forced[require_column(name, names, "such")] = kind
        self.warnings: list[str] = []
        #: For each used column that has any, its `CellType.conventions`.
        self.conventions: dict[str, dict[str, str]] = {}

    def needs_numbers(self, name: str) -> bool:
        """Tells whether a word among this column's numbers would stop the job."""
        is_text = name in self.forced or (name in self._known and self._known[name].dtype == "string")
        return self._request.uses(name) and not is_text

    def used(self, name: str) -> Conversion:
        """Decides how to read a column that the job uses."""
        if nested := self._nested(name):
            return nested
        judge, known = self._judge(name), self._known.get(name)
        kind = judge.kind(self.forced.get(name), known.dtype if known else None)
        self.warnings += judge.warnings
        if conventions := kind.conventions():
            self.conventions[name] = conventions
        # A model that was trained on Parquet may know categories with padding, and must still find them.
        categories = [each for each in getattr(known, "values", ()) if isinstance(each, str)]
        return self._converted(name, replace(kind, verbatim=cells.untidy(categories)))

    def copy(self, name: str, wanted: Copies) -> Conversion:
        """Decides how to hand an input column to the output, so that its cells keep their meaning."""
        if wanted.format == self._format == "json" and not find_column(name, wanted.partitions):
            return Conversion(AS_JSON + name)
        if not copies_need_types(self._format, wanted):
            return Conversion(name)
        kind = self._kind_of_copy(name, wanted)
        return self._nested(name) or (
            Conversion(name) if kind.dtype == "string" else self._converted(name, kind)
        )

    def _kind_of_copy(self, name: str, wanted: Copies) -> CellType:
        """Returns the type of a column that is copied to the output.

        A copy takes the type that the output already has. Failing that, it stays text if in any doubt.
        """
        seen, in_output = self._found.columns[name], wanted.dtypes.get(find_column(name, wanted.dtypes) or "")
        if in_output:
            stays_text = in_output == "string" or not is_usable(in_output)
        else:
            stays_text = seen.is_more_than_a_number or find_column(name, wanted.partitions) is not None
        expected = in_output or (self._known[name].dtype if name in self._known else None)
        if expected == "date" and any("clock" in shape for shape in seen.counts):
            expected = None
        try:
            kind = CellType() if stays_text else self._judge(name).kind(self.forced.get(name), expected)
        except SparktreeError:
            if in_output:
                raise
            return CellType()
        if kind.dtype == "bigint" and expected in ("float", "double"):
            return replace(kind, dtype="double")
        return CellType() if kind.unit and not expected else kind

    def _judge(self, name: str) -> ColumnJudge:
        remembered = self._request.remembered
        by_column, options = remembered.get("columns", {}), remembered.get("options", {})
        in_training = {"decimal": options.get("decimal"), "order": options.get("dateorder")}
        in_training |= by_column.get(find_column(name, by_column), {})
        return ColumnJudge(
            name, self._found.columns[name], self._reading, self._separator, self._usual_mark, in_training
        )

    def _nested(self, name: str) -> Conversion | None:
        example = self._found.examples.get(name)
        return Conversion(name, partial(nested_values, example)) if isinstance(example, dict | list) else None

    def _converted(self, name: str, kind: CellType) -> Conversion:
        return Conversion(name, partial(kind.convert, self._reading, self._zone))
