"""Bins lose nothing that trying every value would find, on either side of the size at which they start."""

import numpy as np
import pyarrow as pa
import pytest

from sparktree import Tree
from sparktree.data.limits import EXACT_ROWS


@pytest.mark.parametrize("rows", [EXACT_ROWS, EXACT_ROWS + 1, 400_000])
@pytest.mark.parametrize("start", [0, 0.4137, 0.999])
def test_a_tail_or_a_band_of_a_thousandth_of_the_rows_is_found(rows, start):
    x = np.arange(rows)
    label = (x >= start * rows) & (x < (start + 0.001) * rows)
    table = pa.table({"x": x, "label": label})
    flagged = np.array(Tree.fit(table).predict(table))
    assert np.sum(flagged != label) <= 0.03 * label.sum()
