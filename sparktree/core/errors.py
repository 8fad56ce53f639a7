"""What sparktree raises and warns with."""

import inspect
import traceback
import warnings
from itertools import takewhile


class SparktreeError(ValueError):
    """A mistake in the data or the settings, with a message that a person can act on."""


class ModelFileError(SparktreeError):
    """A model file that is damaged, foreign or too new."""


class NeedsSpark(SparktreeError):
    """Work that was begun without Spark turns out to need it. Nothing has been written."""


class TreeOnlyError(SparktreeError, AttributeError):
    """Something that only a single tree has was asked of a forest or a booster."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is for a single tree, and this model has many. "
            "sparktree.distil(model, rows) gives one small tree that follows it."
        )


class SparktreeWarning(UserWarning):
    """The work went on, but something was left out or looks wrong."""


def warn(message: str) -> None:
    """Gives a warning that points at the user's own line: the first outside sparktree and pyspark."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    inside = sum(1 for _ in takewhile(lambda name: name.startswith(("sparktree.", "pyspark.")), modules))
    warnings.warn(message, SparktreeWarning, stacklevel=1 + inside)
