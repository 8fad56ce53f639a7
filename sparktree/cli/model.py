"""The model that a command works with, and the files that it saves."""

from collections.abc import Iterable

from sparktree.cli.engine import Run
from sparktree.cli.messages import log
from sparktree.io.filesystem import Place, locate
from sparktree.io.models import check_file_target, load_tree
from sparktree.io.writing import refuse_overlap
from sparktree.predictor import Predictor


def open_model(run: Run) -> Predictor:
    """Opens the model, and makes it decide as the flags say, if the command has such flags."""
    locate(run.args.model, run.spark)  # This asks for Spark if the file is not on this machine.
    model, given = load_tree(run.args.model, run.spark), vars(run.args)
    if given.get("positiveClass") is not None:
        model = model.with_positive_class(given["positiveClass"])
    if given.get("threshold") is not None:
        model = model.with_threshold(given["threshold"])
    return model if given.get("costMatrix") is None else model.with_costs(given["costMatrix"])


def file_to_save(run: Run, path: str, inputs: Iterable[Place] = ()) -> Place:
    """Returns the place for a model or a page, after every check that can be made before the work."""
    place = locate(path, run.spark)
    refuse_overlap(path, place, inputs)
    check_file_target(place, run.args.overwrite)
    return place


def save_model(run: Run, model: Predictor, place: Place) -> None:
    """Saves a model, and says how large it is."""
    check_file_target(place, run.args.overwrite)  # A file may have appeared during the work.
    place.write_bytes(model.to_json().encode())
    trees = "" if model.kind == "tree" else f"{model.num_trees:,} trees, "
    log.info(f"Saved {place}: {trees}depth {model.depth}, {model.num_leaves:,} leaves")
