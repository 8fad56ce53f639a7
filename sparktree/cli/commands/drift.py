"""The command `sparktree drift`."""

from sparktree.assess import drift
from sparktree.cli.data import ModelData, print_result
from sparktree.cli.engine import Run
from sparktree.cli.flags import drift_options
from sparktree.core.errors import SparktreeError


def run(run: Run) -> None:
    """Prints how far the table differs from the training rows, or from a reference table."""
    args, data = run.args, ModelData(run, label="unused")
    limits = drift_options(args, data.model)
    reference = ModelData(run, label="unused", name=args.reference).read().rows if args.reference else None
    found = data.ask(drift, reference=reference, **limits)
    print_result(found, args.json)
    if args.fail_on_drift and found.is_large:
        raise SparktreeError(" ".join(found.findings))
