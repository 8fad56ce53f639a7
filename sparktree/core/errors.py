"""What sparktree raises and warns with."""

import warnings


class SparktreeError(ValueError):
    """A mistake in the data or the settings, with a message that a person can act on."""


class ModelFileError(SparktreeError):
    """A model file that is damaged, foreign or too new."""


class SparktreeWarning(UserWarning):
    """Something was left out, and the work went on."""


def warn(message: str) -> None:
    warnings.warn(message, SparktreeWarning, stacklevel=2)
