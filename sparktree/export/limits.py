"""Refuses a model that is too large for the place it is exported to."""

from sparktree.core.errors import SparktreeError


def require_within(limit: int, count: int, what: str, target: str) -> None:
    """Raises an error that names the limit and the ways out, if the count is past the limit."""
    if count > limit:
        raise SparktreeError(
            f"This export would have {count:,} {what}, and the limit for {target} is {limit:,}. "
            "sparktree.distil(model, rows, maxLeaves=…) gives one small tree that follows the model. Or "
            "train a smaller model, with maxLeaves or maxDepth, or with fewer trees."
        )
