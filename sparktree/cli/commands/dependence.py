"""The command `sparktree dependence`."""

from sparktree.cli.data import ModelData, print_result
from sparktree.cli.engine import Run
from sparktree.interpret.dependence import dependence


def run(run: Run) -> None:
    """Prints how the model's prediction moves with one feature."""
    args = run.args
    data = ModelData(run, label="optional", feature=args.feature)
    print_result(data.ask(dependence, feature=args.feature, for_class=args.for_class), args.json)
