"""What every way of reading a DataFrame gives."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from sparktree.core.errors import SparktreeError
from sparktree.spark.passes import Partitions


class NeedsJvm(SparktreeError):
    """Says why the tasks cannot read the files themselves."""


class LongText(SparktreeError):
    """Says that a text is too long for batches that the JVM does not measure."""


class Source(NamedTuple):
    """A DataFrame's rows as parts. Their Arrow tables have the wanted columns, named c0, c1 and so on."""

    #: How the rows are read, in words that follow "Reading the table".
    way: str
    parts: Partitions
    #: Turns a task's parts into tables. None if the parts are tables already.
    fetch: Callable[[Iterator[Any]], Iterable[pa.Table]] | None = None
    #: Whether the JVM works out the parts. Doing that again would be slow, and might give other rows.
    is_computed: bool = True

    @property
    def tables(self) -> Partitions:
        """The rows as Arrow tables."""
        return self.parts.through(self.fetch) if self.fetch else self.parts
