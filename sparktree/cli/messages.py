"""What goes to standard error: progress, warnings and errors, each on one line."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sparktree.cli.flags import FLAGS, spell_flag
from sparktree.core.errors import SparktreeError, SparktreeWarning
from sparktree.explain.display import clip, printable
from sparktree.io.options import spelling

log = logging.getLogger("sparktree")

_LONGEST_LINE = 1000
#: The library's messages name settings, where a user of the shell needs flags.
_FLAGS = {
    **{name: flag for name, flag in FLAGS.items() if not name.islower()},
    "max_leaves": "--max-leaves",
}
#: What to do about Spark's own errors, by a text that they hold.
_ADVICE = {
    r"DATA_SOURCE_NOT_FOUND|DELTA_CONFIGURE_SPARK|ClassNotFoundException|No FileSystem for scheme": (
        "Add the connector to Spark, as with --conf spark.jars.packages=... (see docs/writing.md)."
    ),
    r"DELTA_INVALID_CHARACTERS": "Set the table's property delta.columnMapping.mode to name.",
    r"OutOfMemoryError": "Give Spark more, as with --conf spark.driver.memory=4g.",
}


def say(line: str) -> None:
    """Prints one line to standard error, without any character that a terminal would act on."""
    print(printable(clip(line, _LONGEST_LINE)), file=sys.stderr, flush=True)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Prints a line of the log as it is."""
        say(record.getMessage())


@contextmanager
def reporting(quiet: bool, verbose: bool) -> Iterator[None]:
    """Shows a command's log and warnings while it runs, as lines in which settings are spelled as flags."""

    def show_warning(message: Any, category: type, *_: Any, **__: Any) -> None:
        if verbose or issubclass(category, SparktreeWarning):
            say_once(f"sparktree: warning: {_in_flags(str(message))}")

    # A command that turns out to need Spark starts again, and would repeat its first warnings.
    say_once, handler, level = cache(say), _Lines(), log.level
    log.addHandler(handler)
    python_spelling = spelling.set(spell_flag)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    # pyspark logs a failed query as a page of JSON, and py4j an interrupt as a traceback.
    root = logging.getLogger()
    silence = logging.NullHandler()
    if not verbose:
        root.addHandler(silence)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", SparktreeWarning)
            warnings.showwarning = show_warning
            yield
    finally:
        root.removeHandler(silence)
        log.removeHandler(handler)
        log.setLevel(level)
        spelling.reset(python_spelling)


def explain(error: Exception) -> str:
    """Returns one line that says what went wrong."""
    if isinstance(error, SparktreeError):
        return _in_flags(str(error))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if type(error).__module__.startswith(("pyspark", "py4j")):
        return _explain_spark(error)
    return f"{type(error).__name__}: {error}. Pass --verbose for the traceback."


def _explain_spark(error: Exception) -> str:
    from sparktree.spark.compat import explain_failure

    if known := explain_failure(error):
        return known
    text = str(error).strip()
    if from_worker := re.search(r"SparktreeError: (.*)", text):
        return _in_flags(from_worker[1])
    if raised := re.findall(r"^Traceback .*\n(?:[ \t].*\n|\n)*(\S.*)", text, re.MULTILINE):
        return f"A Python worker failed with {raised[-1]} (--verbose shows more.)"
    first = re.sub(r"^An error occurred while calling .*\n: ", "", text).partition("\n")[0]
    causes = re.findall(r"^Caused by: (.*)", text, re.MULTILINE)
    lines = dict.fromkeys(
        re.sub(r"^[\w.$]+(Exception|Error): |SQLSTATE.*", "", each) for each in [first, *causes[-1:]]
    )
    advice = next((advice for sign, advice in _ADVICE.items() if re.search(sign, text)), "")
    said = clip(" ".join(line.strip() for line in lines), _LONGEST_LINE - 200)
    return f"{said} {advice or '(--verbose shows more.)'}"


def _in_flags(message: str) -> str:
    """Rewrites the names of settings in one of the library's messages as flags."""
    message = message.replace('regression: TreeRegressor, or task="regression"', "--task regression")
    return re.sub(rf"(?<![\w'\"])({'|'.join(_FLAGS)})\b", lambda match: _FLAGS[match[1]], message)
