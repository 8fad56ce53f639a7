"""Tells which format a file's name or a folder's content stands for."""

import re

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place

FILE_FORMATS = ("parquet", "orc", "csv", "json", "xlsx")
#: These formats commit a write in one step themselves.
LAKE_FORMATS = ("delta", "iceberg")
FORMATS = FILE_FORMATS + LAKE_FORMATS

_EXTENSIONS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "tsv", "psv", "tab", "txt", "data", "dat"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    "orc": "orc",
    "xlsx": "xlsx",
}
_CODECS = {"gz": "gzip", "bz2": "bzip2"}
_UNSUPPORTED = ("xls", "ods", "zip", "xz", "7z", "tar", "feather", "pkl")


def extension(name: str) -> tuple[str, str | None]:
    """Returns the extension that says what a file holds, and any compression that is named after it."""
    parts = name.rstrip("/").rpartition("/")[2].lower().split(".")[1:]
    codec = _CODECS[parts.pop()] if parts and parts[-1] in _CODECS else None
    return (parts[-1] if parts else ""), codec


def format_by_name(name: str) -> str | None:
    """Returns the format that a name's extension stands for, if any. It refuses one that is not handled."""
    found = extension(name)[0]
    if found == "arff":
        raise SparktreeError(f"{name} is in Weka's ARFF format, which is not read. Have Weka save it as CSV.")
    if found in _UNSUPPORTED:
        raise SparktreeError(
            f"{name}: sparktree does not handle .{found} files. Use CSV, .csv.gz, .xlsx or Parquet."
        )
    return _EXTENSIONS.get(found)


def lake_format(place: Place) -> str | None:
    """Returns "delta", "iceberg" or "hudi" if the folder is such a table, and otherwise None.

    Such a table keeps deleted rows in its Parquet files, so it must never be read as plain Parquet.
    """
    try:
        if place.child("_delta_log").is_folder():
            return "delta"
        if place.child(".hoodie").is_folder():
            return "hudi"
        return "iceberg" if place.child("metadata").children("[v0-9]*.metadata.json*") else None
    except Exception as error:
        # Many users may see only their own part of a bucket or a disk.
        if re.search("AccessDenied|AccessControl|Permission denied", str(error)):
            return None
        raise


def enclosing_table(place: Place | None) -> tuple[Place, str] | None:
    """Returns the lake table that this place is or lies inside, and its format, or None if there is none."""
    while place:
        if format := lake_format(place):
            return place, format
        place = place.parent()
    return None


def refuse_inside_table(target: Place) -> None:
    """Refuses to write a file into the folder of a lake table."""
    if found := enclosing_table(target.parent()):
        table, format = found
        raise SparktreeError(
            f"Refusing to write {target}: it lies inside the {format} table {table}, whose files only that "
            "table's log may change. Write to the table itself, or elsewhere."
        )


def is_data_file(relative_path: str) -> bool:
    """Tells whether Spark reads a file. It skips names that start with a dot or _, except partitions."""
    return not any(re.match(r"\.|_[^=]*$", part) for part in relative_path.split("/"))


def footer_start(file: Place) -> int:
    """Returns the offset of a Parquet file's footer. The file ends in the footer's length and `PAR1`."""
    end = file.size() - 8
    return end - int.from_bytes(file.read_bytes(end, 4), "little")
