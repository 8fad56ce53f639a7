"""What most tests need to get a tree."""

import pytest

from benchmarks.datasets import REFERENCE
from benchmarks.local import fit

__all__ = ["FISH", "fit", "needs_reference"]

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="the reference data sets are absent; set SPARKTREE_DATA to their folder"
)

FISH = {
    "no surfacing": [1, 1, 1, 0, 0],
    "flippers": [1, 1, 0, 1, 1],
    "label": ["yes", "yes", "no", "no", "no"],
}
