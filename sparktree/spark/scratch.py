"""Keeps large values out of the JVM when the driver and all the tasks share one machine.

A value that Spark caches or shuffles is copied about five times on its way into the JVM and out again. On
one machine it is written to a file in the fit's scratch folder instead, and Spark moves only a ticket.
"""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from sparktree.spark.compat import shared_disk

#: A file costs more than it saves for a value of fewer bytes.
_WORTH_A_FILE = 2**16


@contextmanager
def scratch_folder(spark: SparkSession) -> Iterator[str | None]:
    """Gives a private folder that is deleted when the block ends, or None if the tasks could not see it."""
    if (disk := shared_disk(spark)) is None:
        yield None
        return
    # After a cancelled job, a task may still be writing there.
    with tempfile.TemporaryDirectory(prefix="sparktree-", dir=disk, ignore_cleanup_errors=True) as folder:
        yield folder


def pickled(value: Any, folder: str | None) -> bytes:
    """Returns bytes from which `pickle.loads` gives the value, for as long as the folder exists."""
    if folder is not None:
        arrays: list[pickle.PickleBuffer] = []
        outline = cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)
        parts = [outline, *(each.raw() for each in arrays)]
        if sum(map(len, parts)) >= _WORTH_A_FILE:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.writelines(parts)
            value = _Ticket(file.name, list(map(len, parts)))
    return cloudpickle.dumps(value, protocol=5)


class _Ticket(NamedTuple):
    """Unpickles as the value in the file."""

    path: str
    lengths: list[int]

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_back, tuple(self)


def _read_back(path: str, lengths: list[int]) -> Any:
    with Path(path).open("rb") as file:
        outline, *arrays = (np.fromfile(file, np.uint8, length) for length in lengths)
    return pickle.loads(outline.data, buffers=arrays)
