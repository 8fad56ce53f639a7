"""What an exported model is asked to give."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sparktree.core.decision import class_index
from sparktree.core.errors import SparktreeError, TreeOnlyError
from sparktree.core.fitted import FittedModel


class Output(NamedTuple):
    """One result for each row."""

    #: "prediction" is a class, and "number" is one column of the answers: a class's probability, or what a
    #: regression predicts. The others are "leaf", "probabilities" and "both".
    kind: str
    column: int = 0


def choose_output(model: FittedModel, name: str, names: Collection[str], of_class: Any = None) -> Output:
    """Checks the output that a user named against the `names` on offer, and against what the model has."""
    if name not in names:
        raise SparktreeError(f"There is no output {name!r}. Choose one of {', '.join(names)}.")
    if name == "leaf" and model.kind != "tree":
        raise TreeOnlyError("The output 'leaf'")
    if model.is_regression and name not in ("prediction", "leaf"):
        raise SparktreeError("A regression model has no probabilities.")
    if name != "probability":
        if of_class is not None:
            raise SparktreeError(f"probability_of goes with the output 'probability', not {name!r}.")
        return Output("number" if name == "prediction" and model.is_regression else name)
    if of_class is not None:
        return Output("number", class_index(model.spec.label, of_class, "probability_of"))
    if model.positive_index is None:
        raise SparktreeError(
            f"The probability is the positive class's, and none of this model's {len(model.classes):,} "
            "classes is positive. Name one with positiveClass or, in SQL, with probability_of."
        )
    return Output("number", model.positive_index)
