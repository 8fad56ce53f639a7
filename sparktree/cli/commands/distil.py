"""The command `sparktree distil`."""

from dataclasses import replace

from sparktree.cli.data import ModelData
from sparktree.cli.engine import Run
from sparktree.cli.model import file_to_save, save_model
from sparktree.explain.display import percent
from sparktree.interpret.distil import distil


def run(run: Run) -> None:
    """Saves a small tree that follows the model's answers on the table, and prints how closely it does."""
    data = ModelData(run, label="unused")
    target = file_to_save(run, run.args.output, data.places())
    tree = replace(data.ask(distil, maxLeaves=run.args.maxLeaves), reading=data.model.reading)
    save_model(run, tree, target)
    print(f"The tree reproduces {percent(tree.training['fidelity'])} of the variance of the model's answers.")
    if "agreement" in tree.training:
        print(f"It predicts the same class for {percent(tree.training['agreement'])} of the rows.")
