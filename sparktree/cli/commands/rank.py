"""The command `sparktree rank`."""

from sparktree.assess import rank_features
from sparktree.cli.data import TrainingData, print_result
from sparktree.cli.engine import Run
from sparktree.cli.flags import given_settings


def run(run: Run) -> None:
    """Prints what each column tells about the label."""
    data = TrainingData(run)
    table = data.read()
    print_result(
        rank_features(table.rows, **given_settings(run.args) | data.settings_for(table)), run.args.json
    )
