"""What the trees of a forest draw."""

import numpy as np
import pytest

from sparktree.core.arrays import mix
from sparktree.data.block import Block
from sparktree.learn.bags import Bagging, Strata
from sparktree.learn.draws import draw_features

ROWS, KEYS = 40_000, mix(np.arange(2, dtype=np.uint64))


def block_of(copies):
    rows = np.arange(ROWS, dtype=np.uint32)
    return Block(rows[None], rows % 2, frequencies=np.full(ROWS, float(copies)))


def times_drawn(bagging, block):
    return [np.bincount(bag.row, bag.weight, ROWS) for bag in bagging.draw(block, np.arange(2))]


@pytest.mark.parametrize("copies", [1, 5, 1000])
@pytest.mark.parametrize("rate", [1.0, 0.3])
def test_with_replacement_each_copy_is_drawn_a_poisson_number_of_times(copies, rate):
    bagging = Bagging(KEYS, Strata(2), np.full(2, rate), with_replacement=True)
    times, other = times_drawn(bagging, block_of(copies))
    assert [times.mean(), times.var()] == pytest.approx([copies * rate] * 2, rel=0.04)
    assert bagging.left_out(block_of(copies)).mean() == pytest.approx(np.exp(-rate), abs=0.01)
    assert abs(np.corrcoef(times, other)[0, 1]) < 0.02


@pytest.mark.parametrize("copies", [1, 7])
def test_without_replacement_each_stratum_is_drawn_at_its_rate(copies):
    times, _ = times_drawn(Bagging(KEYS, Strata(2), np.array([0.1, 1.0])), block_of(copies))
    assert times[0::2].mean() == pytest.approx(0.1 * copies, rel=0.05)
    assert set(times[1::2]) == {copies}


def test_a_row_is_left_out_with_all_its_clones_or_drawn_with_them():
    bagging = Bagging(KEYS, Strata(2), np.ones(2), with_replacement=True, clone_limit=10)
    times = np.array(times_drawn(bagging, block_of(3)))
    assert set(times.ravel() % 3) == {0}
    np.testing.assert_array_equal(bagging.left_out(block_of(3)), times == 0)


def test_each_node_draws_so_many_features_and_all_as_often():
    drawn = draw_features(mix(np.arange(4000, dtype=np.uint64)) << np.uint64(1), 10, 3)
    assert set(drawn.sum(axis=0)) == {3}
    assert drawn.mean(axis=1) == pytest.approx([0.3] * 10, abs=0.03)
