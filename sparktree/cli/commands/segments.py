"""The command `sparktree segments`."""

from sparktree.assess import segments
from sparktree.cli.data import ModelData, print_result
from sparktree.cli.engine import Run


def run(run: Run) -> None:
    """Prints each leaf's rule, with its share of the table's rows and their outcome."""
    print_result(ModelData(run, label="optional").ask(segments), run.args.json)
