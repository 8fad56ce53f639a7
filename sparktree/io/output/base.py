"""What every kind of output offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.pool import ThreadPool
from typing import TYPE_CHECKING, Any

from sparktree.io.filesystem import Place
from sparktree.io.options import WriteOptions

if TYPE_CHECKING:
    from pyspark.sql import Observation

#: Is called before anything is published, and may raise an error to stop the write. Its argument tells
#: whether the rows have been computed yet.
Approval = Callable[[bool], None]
#: Spark reports what it counted a moment after the query ends, or never if it did not run the query.
_SECONDS_TO_REPORT = 30


class Destination(ABC):
    """A file, a folder or a table that rows can be written to."""

    def __init__(self, place: Place | None, format: str, writing: WriteOptions) -> None:
        #: Where the files are, if this program can reach them.
        self.place = place
        self.format, self.writing, self.mode = format, writing, writing.mode
        self.options = writing.options_for(format)

    @abstractmethod
    def check(self) -> None:
        """Raises every refusal that can be made without the rows."""

    @abstractmethod
    def column_types(self) -> dict[str, str]:
        """Returns the SQL type of each column that new rows must fit. It is empty if any rows will do."""

    @abstractmethod
    def is_written(self) -> bool:
        """Tells whether the append with this run id is known to be there, so that the work can be spared."""

    @abstractmethod
    def write(self, rows: Any, approve: Approval, cleanup: ExitStack) -> bool:
        """Writes a DataFrame, or an Arrow table if there is no Spark.

        Returns False, and changes nothing, if an earlier run has made this very append. Close `cleanup` as
        late as possible: a job that is killed before then is recognised when it runs again.
        """


def observed(observation: Observation) -> dict[str, Any]:
    """Returns what Spark counted during a write, or nothing if Spark has lost it.

    That happens with a query that Spark knows to be empty, and when Delta creates a table.
    """
    try:
        with ThreadPool(1) as thread:
            return thread.apply_async(lambda: observation.get).get(_SECONDS_TO_REPORT)
    except Exception:  # The rows are already written, so this must not fail the job.
        return {}
