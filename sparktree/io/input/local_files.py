"""Text files on this machine's disk, which are divided into parts and read in threads."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

import pyarrow as pa

from sparktree.core.cores import on_all_cores
from sparktree.io.formats import extension
from sparktree.io.text.parts import BLOCK_CHARACTERS, Part, Result

#: Arrow's names for the compressions that `formats.extension` knows.
_CODECS = {None: None, "gzip": "gzip", "bzip2": "bz2"}
#: Only Hadoop undoes these compressions.
HADOOP_CODECS = (".gzip", ".deflate", ".lz4", ".snappy", ".zst", ".zstd")
PART_BYTES = BLOCK_CHARACTERS


@dataclass
class LocalFiles:
    """Reads a table's text files in threads. `parts.Files` describes the attributes and the methods."""

    #: Each file, with the values of its partition columns.
    files: Mapping[Path, Sequence[pa.Scalar]]
    partitions: pa.Schema
    zone: str
    may_split: bool

    def head(self) -> Part:
        """Returns the first file that is not empty."""
        file = min(self.files, key=lambda each: (not each.stat().st_size, each))
        return Part(str(file), partial(_open, file))

    def parts(self) -> list[Part]:
        """Divides the files into parts of about PART_BYTES, in the order of their rows."""
        parts = []
        for file, values in self.files.items():
            size = file.stat().st_size
            if not self.may_split or size <= PART_BYTES or extension(file.name)[1]:
                parts.append(Part(str(file), partial(_open, file), partition=values))
                continue
            for start, end in pairwise([*range(0, size, PART_BYTES), size]):
                parts.append(Part(str(file), partial(_open_lines, file, start, end), start, False, values))
        return parts

    def collect(self, task: Callable[[Iterator[Part]], Result]) -> list[Result]:
        """Runs `task` on each part."""
        return on_all_cores(lambda part: task(iter([part])), self.parts())

    def rows(self, convert: Callable[[Part], Iterator[pa.RecordBatch]], schema: pa.Schema) -> pa.Table:
        """Returns the converted rows of all the parts, in order."""
        batches = on_all_cores(lambda part: list(convert(part)), self.parts())
        return pa.Table.from_batches(chain.from_iterable(batches), schema)


def _open(file: Path) -> IO[bytes]:
    return pa.input_stream(file, compression=_CODECS[extension(file.name)[1]])


def _open_lines(file: Path, start: int, end: int) -> IO[bytes]:
    """Opens the lines that begin at `start` or later, and before `end`."""
    with file.open("rb") as content:
        if start:
            content.seek(start - 1)
            content.readline()
        left = end - content.tell()
        return io.BytesIO(content.read(left - 1) + content.readline() if left > 0 else b"")
