"""The entry point: runs one command, and turns whatever goes wrong into one line and an exit status."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from sparktree.cli.arguments import parser
from sparktree.cli.engine import run_where_needed
from sparktree.cli.messages import explain, reporting, say


def main(argv: Sequence[str] | None = None, *, on_spark: bool = False) -> int:
    """Runs a command, and returns 0 for success, 1 for a failure, or 2 for arguments that make no sense.

    With `on_spark`, Spark does the work even if the files are small and local.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    with reporting(args.quiet, args.verbose):
        try:
            run_where_needed(import_module(f"sparktree.cli.commands.{args.command}").run, args, on_spark)
            sys.stdout.flush()
        except KeyboardInterrupt:
            say("sparktree: interrupted.")
            return 130
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except Exception as error:
            if args.verbose:
                raise
            say(f"sparktree: error: {explain(error)}")
            return 1
    return 0
