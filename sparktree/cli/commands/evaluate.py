"""The command `sparktree evaluate`."""

from sparktree.assess import evaluate
from sparktree.cli.data import ModelData, print_result
from sparktree.cli.engine import Run
from sparktree.cli.messages import log
from sparktree.cli.model import file_to_save


def run(run: Run) -> None:
    """Prints how well the model predicts the table's labels, and may save that as a page."""
    data = ModelData(run, label="required")
    page = run.args.html and file_to_save(run, run.args.html, data.places())
    report = data.ask(evaluate, quantile=run.args.quantile, tweediePower=run.args.tweediePower)
    if page:
        page.write_bytes(report.to_html().encode())
        log.info(f"Wrote {page}")
    print_result(report, run.args.json)
