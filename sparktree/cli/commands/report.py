"""The command `sparktree report`."""

from pathlib import PurePath

from sparktree.cli.data import ModelData, print_result
from sparktree.cli.engine import Run
from sparktree.cli.messages import log
from sparktree.cli.model import file_to_save
from sparktree.reporting import report


def run(run: Run) -> None:
    """Saves one page that describes, judges and explains the model, and prints its main figures."""
    args, data = run.args, ModelData(run, label="required")
    page = file_to_save(run, args.output, data.places())
    found = data.ask(report, maxLeaves=args.maxLeaves, name=PurePath(args.model).name)
    page.write_bytes(found.to_html().encode())
    log.info(f"Wrote {page}")
    print_result(found, args.json)
