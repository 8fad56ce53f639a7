"""The command `sparktree importances`."""

from sparktree.cli.data import ModelData, print_result
from sparktree.cli.engine import Run
from sparktree.interpret.importances import importances


def run(run: Run) -> None:
    """Prints the loss that shuffling each feature adds."""
    print_result(ModelData(run, label="required").ask(importances), run.args.json)
