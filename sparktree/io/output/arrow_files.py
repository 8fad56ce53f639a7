"""Writes an Arrow table as local files, with no Spark. They hold what Spark's own writers would write."""

import csv
import io
import json
import re
import uuid
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sparktree.core.dtypes import dtype_of
from sparktree.core.errors import NeedsSpark, SparktreeError
from sparktree.io.filesystem import Place
from sparktree.io.output import cells, workbook
from sparktree.io.output.arrow_text import as_json_objects, as_text, is_flat, joined
from sparktree.io.output.files import FileOutput

#: For each format, the writer options that need no Spark, with a pattern for the values of each.
_TEXT_OPTIONS = {"compression": "none|gzip|bzip2", "encoding": "utf-8"}
_CSV_OPTIONS = {
    "header": "true|false",
    "sep": '[^"\r\n\\\\]',
    "delimiter": '[^"\r\n\\\\]',
    "nullvalue": r"\w*",
}
_OPTIONS = {
    "parquet": {"compression": "none|snappy|gzip|zstd"},
    "json": _TEXT_OPTIONS,
    "csv": _TEXT_OPTIONS | _CSV_OPTIONS,
    "xlsx": {"header": "true|false"},
}
#: For each of Spark's names for a compression of text: Arrow's name, and the file's extension.
_CODECS = {"none": (None, ""), "gzip": ("gzip", ".gz"), "bzip2": ("bz2", ".bz2")}
#: The signs that Spark writes as %XX in the name of a partition's folder.
_UNSAFE_IN_FOLDER = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")
_BATCH_ROWS = 32_768


class ArrowFiles(FileOutput):
    """A local path that Arrow writes. `FileOutput` describes the methods."""

    def check(self) -> None:
        """Makes the usual refusals, and asks for Spark if only Spark has this format or an option."""
        super().check()
        if self.format not in _OPTIONS or not re.search(r"^$|\.(parquet|csv|json|gz|bz2)$", self._sample):
            raise NeedsSpark(f"Only Spark writes files of the kind that {self.place} is to hold.")
        for key, value in self.options.items():
            if not re.fullmatch(_OPTIONS[self.format].get(key.lower(), "(?!)"), str(value), re.IGNORECASE):
                raise NeedsSpark(f"Only Spark has the writer option {key}={value}.")

    @property
    def _separator(self) -> str:
        return self._all_options().get("sep") or self._all_options().get("delimiter", ",")

    def _types_of(self, rows: pa.Table) -> dict[str, str]:
        return {field.name: _type_name(field.type) for field in rows.schema}

    def _types_in(self, file: Place) -> dict[str, str]:
        if self._is_text:
            with io.TextIOWrapper(pa.input_stream(file.text), "utf-8", "replace", newline="") as lines:
                if self.format == "json":
                    return dict.fromkeys(json.loads(lines.readline() or "{}"), "string")
                return dict.fromkeys(next(csv.reader(lines, delimiter=self._separator), []), "string")
        schema = pq.read_metadata(file.text).schema
        # Spark stores a time with a zone as INT96, which Arrow reads as a time without one.
        instants = {each.path: "timestamp" for each in schema if each.physical_type == "INT96"}
        return {
            each.name: instants.get(each.name, _type_name(each.type)) for each in schema.to_arrow_schema()
        }

    def _write_draft(self, rows: pa.Table, header: list[str], partitions: list[str], draft: Place) -> int:
        if self.format == "xlsx":
            columns = [_workbook_values(values) for values in rows.slice(0, workbook.MOST_ROWS + 1).columns]
            workbook.write(draft, header, list(zip(*columns, strict=True)), self.writing)
            return 0
        draft.make_folder()
        # Metadata that came with an input file describes its columns, and Spark and pandas would believe it.
        rows = rows.replace_schema_metadata()
        self._formulas = 0
        for folder, part in _partitioned(rows.rename_columns(header) if self._defuses else rows, partitions):
            content = pa.BufferOutputStream()
            ending = self._write_text(part, content) if self._is_text else self._write_parquet(part, content)
            file = draft.child(f"{folder}part-00000-{uuid.uuid4()}-c000{ending}")
            file.write_bytes(content.getvalue())
        return self._formulas

    def _write_parquet(self, rows: pa.Table, content: pa.NativeFile) -> str:
        """Writes the rows, and returns the ending that Spark would give the file's name."""
        codec = (self.writing.option("compression") or "snappy").lower()
        # Spark cannot read times in nanoseconds.
        pq.write_table(
            rows, content, compression=codec, coerce_timestamps="us", allow_truncated_timestamps=True
        )
        return {"none": "", "gzip": ".gz"}.get(codec, f".{codec}") + ".parquet"

    def _write_text(self, rows: pa.Table, content: pa.NativeFile) -> str:
        """Writes the rows, and returns the ending that Spark would give the file's name."""
        options = self._all_options()
        codec, ending = _CODECS[options.get("compression", "none").lower()]
        with pa.output_stream(content, compression=codec) as file:
            if options.get("header", "").lower() == "true":
                file.write(_as_bytes(self._csv_lines([pa.array([name]) for name in rows.column_names])))
            for batch in filter(len, rows.to_batches(_BATCH_ROWS)):
                if self.format == "json":
                    file.write(_as_bytes(as_json_objects(zip(batch.schema, batch.columns, strict=True))))
                else:
                    file.write(_as_bytes(self._csv_lines([self._csv_cells(each) for each in batch.columns])))
        return f".{self.format}{ending}"

    def _csv_cells(self, values: pa.Array) -> pa.Array:
        text = as_text(values)
        if not self._defuses or is_flat(values.type):
            return text
        is_formula = pc.match_substring_regex(text, cells.STARTS_A_FORMULA)
        if pc.any(is_formula).as_py():
            is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, cells.IS_HARMLESS))
            self._formulas += pc.sum(is_formula).as_py()
            text = pc.if_else(is_formula, joined("'", text), text)
        return text

    def _csv_lines(self, columns: list[pa.Array]) -> pa.Array:
        """Quotes empty text too, to tell it from a null, and a # that would make the line a comment."""
        quoted: list[pa.Array] = []
        signs = rf'^$|["\r\n\x{{{ord(self._separator):x}}}]'
        for text in columns:
            needs_quotes = pc.match_substring_regex(text, signs if quoted else f"^#|{signs}")
            if pc.any(needs_quotes).as_py():
                text = pc.if_else(needs_quotes, joined('"', pc.replace_substring(text, '"', '""'), '"'), text)
            quoted.append(text.fill_null(self.writing.option("nullValue") or ""))
        return pc.binary_join_element_wise(*quoted, self._separator)


def _as_bytes(lines: pa.Array) -> bytes:
    return ("\n".join(lines.to_pylist()) + "\n").encode()


def _type_name(kind: pa.DataType) -> str:
    """Names a type without the details of a nested one in which Spark's files and Arrow's differ."""
    return re.sub(r"(?<=list<)\w+: | not null| \('.*?'\)|large_", "", dtype_of(kind))


def _workbook_values(values: pa.ChunkedArray) -> list[object]:
    if pa.types.is_timestamp(values.type):
        return pc.local_timestamp(values).cast(pa.timestamp("us"), safe=False).to_pylist()
    chunks = values.chunks if is_flat(values.type) else map(as_text, values.chunks)
    return [value for chunk in chunks for value in chunk.to_pylist()]


def _partitioned(rows: pa.Table, partitions: list[str]) -> Iterator[tuple[str, pa.Table]]:
    """Yields each partition's folder, such as `dt=2025-03-01/`, and its rows without those columns."""
    if not partitions:
        yield "", rows
        return
    keys = {name: _partition_values(name, rows[name].combine_chunks()) for name in partitions}
    numbered = pa.table({**keys, "_sparktree_row": np.arange(len(rows))})
    groups = numbered.group_by(partitions, use_threads=False).aggregate([("_sparktree_row", "list")])
    others = rows.drop_columns(partitions).combine_chunks()
    for at, values in enumerate(groups.select(partitions).to_pylist()):
        folder = "".join(f"{_escaped(name)}={_escaped(value)}/" for name, value in values.items())
        yield folder, others.take(groups["_sparktree_row_list"][at].values)


def _partition_values(name: str, values: pa.Array) -> pa.Array:
    if pa.types.is_nested(values.type):
        raise SparktreeError(f"Cannot partition by {name!r}, which holds nested values.")
    text = as_text(values)
    if pa.types.is_timestamp(values.type):  # Spark names such a folder 2025-03-01 10:00:00.5, with no zone.
        text = pc.replace_substring_regex(text, r"T(.{8})(?:(\.\d*[1-9])0*|\.0*)(?:[-+Z].*)?", r" \1\2")
    return pc.if_else(pc.equal(text, ""), None, text).fill_null("__HIVE_DEFAULT_PARTITION__")


def _escaped(text: str) -> str:
    return _UNSAFE_IN_FOLDER.sub(lambda sign: f"%{ord(sign[0]):02X}", text)
