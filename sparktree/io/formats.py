"""Which format a name stands for."""

import re

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place

FILE_FORMATS = ("parquet", "orc", "csv", "json")
#: These commit a write in one step themselves.
LAKE_FORMATS = ("delta", "iceberg")
FORMATS = FILE_FORMATS + LAKE_FORMATS

_EXTENSIONS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "tsv", "psv", "tab", "txt"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    "orc": "orc",
}
_CODECS = {"gz": "gzip", "bz2": "bzip2"}
_UNSUPPORTED = ("xlsx", "xls", "ods", "zip", "xz", "7z", "tar", "feather", "pkl")


def extension(name: str) -> tuple[str, str | None]:
    """The extension that says what a file holds, and the compression named after it."""
    parts = name.rstrip("/").rpartition("/")[2].lower().split(".")[1:]
    codec = _CODECS[parts.pop()] if parts and parts[-1] in _CODECS else None
    return (parts[-1] if parts else ""), codec


def format_by_name(name: str) -> str | None:
    found = extension(name)[0]
    if found in _UNSUPPORTED:
        raise SparktreeError(f"{name}: Spark does not handle .{found} files. Use CSV, .csv.gz or Parquet.")
    return _EXTENSIONS.get(found)


def lake_format(place: Place) -> str | None:
    """A lake table is a folder of Parquet files, deleted rows included, so it must never be read as one."""
    if not place.is_folder():
        return None
    if place.child("_delta_log").is_folder():
        return "delta"
    metadata = place.child("metadata")
    is_iceberg = metadata.is_folder() and any(".metadata.json" in name for name in metadata.files())
    return "iceberg" if is_iceberg else None


def is_data_file(relative_path: str) -> bool:
    """Spark skips names that start with a dot or an underscore, unless they name a partition."""
    return not any(re.match(r"\.|_[^=]*$", part) for part in relative_path.split("/"))
