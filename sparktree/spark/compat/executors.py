"""Getting this package to the executors, and telling when their Python is unfit to run it."""

import atexit
import gc
import io
import re
import shutil
import sys
import tempfile
import threading
import zipfile
from functools import cache
from hashlib import sha256
from importlib import resources
from pathlib import Path
from typing import Any
from weakref import WeakSet
from zipimport import zipimporter

from pyspark.sql import SparkSession

from sparktree.spark.compat.session import is_connect

_UNFIT_PYTHON = {
    r"No module named '(numpy|pyarrow)'": r"lacks \1",
    # Where NumPy 2's pickles say that arrays come from.
    r"No module named 'numpy\._core": "has an older numpy than the driver",
    r"Python in worker has different version: (\S+) than that in driver: ([\d.]*\d)": r"is \1, not \2",
}

_shipped_to: WeakSet[Any] = WeakSet()
_shipping = threading.Lock()


def ship_package(spark: SparkSession) -> None:
    """Sends this package's source to the executors, once, so that they need only NumPy and pyarrow."""
    receiver = spark if is_connect(spark) else spark.sparkContext
    with _shipping:
        if receiver not in _shipped_to:
            if is_connect(spark):
                spark.addArtifacts(_package_zip(), pyfile=True)
            else:
                spark.sparkContext.addPyFile(_package_zip())
            _shipped_to.add(receiver)


@cache
def _package_zip() -> str:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        pending = [("sparktree", resources.files("sparktree"))]
        while pending:
            name, entry = pending.pop()
            if entry.is_dir():
                pending += sorted((f"{name}/{child.name}", child) for child in entry.iterdir())
            elif "__pycache__" not in name:
                archive.writestr(zipfile.ZipInfo(name), entry.read_bytes())
    folder = tempfile.mkdtemp(prefix="sparktree-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, f"sparktree-{sha256(content.getvalue()).hexdigest()[:12]}.zip")
    path.write_bytes(content.getvalue())
    return str(path)


def tidy_worker() -> None:
    """Spares a Python worker some of what Spark makes it do between tasks. Call it as a task ends."""
    # Before each task, older Sparks have each cached finder for a zip file read its archive again.
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
    _freeze_imports()


@cache
def _freeze_imports() -> None:
    """Tells the garbage collector, once, to pass over what is alive now, which is mostly imported modules.

    Spark runs a full collection after every task, and visiting those objects takes longer than a short task.
    """
    gc.collect()
    gc.freeze()


def explain_failure(error: BaseException) -> str | None:
    """Returns one line for a job that failed because the executors' Python is unfit, and otherwise None."""
    for sign, fault in _UNFIT_PYTHON.items():
        if found := re.search(sign, str(error)):
            return (
                f"The executors' Python {found.expand(fault)}. Give every executor the driver's versions of "
                "Python, numpy and pyarrow, and name that Python in PYSPARK_PYTHON."
            )
    return None
