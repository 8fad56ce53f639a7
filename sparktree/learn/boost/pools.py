"""Brings rows from the table to the driver: all of them if they fit, and else a pool that stands for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sparktree.core.arrays import Array, mix
from sparktree.core.errors import SparktreeError
from sparktree.core.nodes import Nodes
from sparktree.core.scoring import Scorer
from sparktree.data.block import Block
from sparktree.data.copies import (
    Gather,
    copies_of,
    find_clone_limit,
    hold_out,
    merge_copies,
    row_hashes,
    uniform,
)
from sparktree.data.encode import code_type
from sparktree.learn.boost.losses import Loss
from sparktree.learn.boost.sample import Influence, Sample, certain_influence
from sparktree.learn.table import EncodedTable

#: A pool is within all of these: rows, bytes of codes, and rows × outputs. It has at least the fewest rows.
POOL_ROWS, _POOL_BYTES, _POOL_MARGINS, _FEWEST_POOL_ROWS = 1_000_000, 80_000_000, 8_000_000, 20_000
#: The pilot sample and the validation rows each have this share of a pool's rows.
_PILOT_SHARE, _VALIDATION_SHARE = 0.2, 0.1
#: Copies are drawn all together or not at all. A pilot shows too many of them if fewer than this share of
#: its rows are distinct, or if its size is off by more than so many standard deviations.
_LEAST_DISTINCT, _MOST_DEVIATIONS = 0.9, 5.0


@dataclass(frozen=True)
class Margins:
    """Gives any rows the margins that they have after some trees."""

    base: Array
    widths: Array
    trees: Nodes | None = None

    def __call__(self, block: Block, stands_for: float = 1.0) -> Sample:
        """Returns the rows of the block as a sample."""
        margins = np.tile(self.base[:, None], len(block.labels))
        if self.trees is not None:
            margins += self.added(block)
        return Sample(block, margins, np.full(len(block.labels), stands_for))

    def added(self, block: Block) -> Array:
        """Returns what the trees add to the margins of a block's rows, with shape (outputs, rows)."""
        return self._scorer.sum_of_trees(block.codes).T

    @cached_property
    def _scorer(self) -> Scorer:
        assert self.trees is not None
        return Scorer(self.trees, self.trees.stats, self.widths)


@dataclass(frozen=True)
class _Lottery:
    """Draws rows by a hash of their content, so that no order or partitioning changes which are drawn."""

    loss: Loss
    margins: Margins
    influence: Influence
    certain_influence: float
    salt: int

    def chances(self, sample: Sample) -> Array:
        return np.minimum(self.influence.of(sample.gradients(self.loss)) / self.certain_influence, 1)

    def draw(self, block: Block) -> Block:
        is_drawn = uniform(row_hashes(block), self.salt) < self.chances(self.margins(block))
        return block.take(np.flatnonzero(is_drawn))


@dataclass(frozen=True)
class Pools:
    """The passes that a booster makes over a table."""

    table: EncodedTable
    loss: Loss
    seed: int
    #: The most rows in a pool.
    size: int
    #: Every row if they fit a pool, and otherwise an even sample of them.
    pilot: Block
    #: The share of the rows that each pass leaves out, to be the validation rows.
    held_share: float = 0.0

    @classmethod
    def of(cls, table: EncodedTable, loss: Loss, seed: int) -> Pools:
        """Makes the first pass. If that finds many copies of rows, they are merged and it is made again."""
        codebooks = table.profile.codebooks
        row_bytes = len(codebooks) * code_type(codebooks).itemsize
        size = min(
            POOL_ROWS, max(min(_POOL_BYTES // row_bytes, _POOL_MARGINS // loss.outputs), _FEWEST_POOL_ROWS)
        )
        pilot, is_sound = _draw_pilot(table, size, seed)
        if not is_sound:
            table = table.with_copies_merged()
            pilot, _ = _draw_pilot(table, size, seed)
        return cls(table, loss, seed, size, pilot)

    @property
    def is_whole(self) -> bool:
        """Whether the pilot holds every training row, so that no further pass is needed."""
        return self.table.profile.totals.rows <= self.size

    @property
    def validation_rows(self) -> int:
        """The most rows to validate on."""
        return int(self.size * _VALIDATION_SHARE)

    @cached_property
    def clone_limit(self) -> float:
        """The most copies that a row can have and still be held out whole, as one case and its clones."""
        if copies_of(self.pilot).max() == 1:
            return 0.0
        profile = self.table.profile
        gather = (lambda task: [task(self.pilot)]) if self.is_whole else self.table.gather
        return find_clone_limit(gather, profile.codebooks, profile.totals.population)

    def first(self, margins: Margins) -> Sample:
        """Returns the pilot as a sample that stands for all the training rows."""
        rows = self.table.profile.totals.rows
        return margins(self.pilot, 1.0 if self.is_whole else rows / (self.size * _PILOT_SHARE))

    def training(self, margins: Margins, earlier: Sample) -> Sample:
        """Draws a new pool. An `earlier` one, at the same margins, tells how influence is spread."""
        return self._draw(partial(self._gather_side, 0), margins, earlier, self.size)

    def held_out(self, margins: Margins, pilot: Sample) -> Sample:
        """Draws the validation rows from among those that the pools leave out."""
        wanted = self.validation_rows / self.held_share
        return self._draw(partial(self._gather_side, 1), margins, pilot, wanted)

    def marked(self, margins: Margins, pilot: Sample) -> Sample:
        """Returns the rows that `validationIndicatorCol` marks, or a draw from them if they are many."""
        totals = self.table.profile.totals
        marked_share = (totals.all_rows - totals.population) / totals.population
        gather = partial(_gather, self.table, self.table.gather_marked)
        if marked_share * totals.rows <= 2 * self.validation_rows:
            return margins(merge_copies(self._joined(gather(lambda block: block))))
        return self._draw(gather, margins, pilot, 2 * self.validation_rows / marked_share)

    @staticmethod
    def _joined(blocks: list[Block]) -> Block:
        if not any(len(block.labels) for block in blocks):
            raise SparktreeError(
                "validationIndicatorCol marks no row to validate on, or only rows of classes that the others "
                "lack. Mark some, or leave it unset."
            )
        return Block.join(blocks)

    def _gather_side(self, side: int, task: Callable[[Block], Block]) -> list[Block]:
        """Runs a task on the rows that are kept for training (side 0), or on those that are held out (1)."""
        if not self.held_share:
            return _gather(self.table, self.table.gather, task)
        sides = partial(hold_out, fraction=self.held_share, clone_limit=self.clone_limit)
        return _gather(self.table, self.table.gather, lambda block: task(sides(block)[side]))

    def _draw(self, gather: Gather, margins: Margins, earlier: Sample, wanted: float) -> Sample:
        """Draws a sample in one pass, at chances that would give about `wanted` of all the training rows."""
        gradients = earlier.gradients(self.loss)
        influence = Influence.usual_in(gradients)
        level = certain_influence(influence.of(gradients) / earlier.stands_for, wanted, earlier.stands_for)
        salt = _salt(self.seed, 1 if margins.trees is None else 1 + len(margins.trees))
        lottery = _Lottery(self.loss, margins, influence, level, salt)
        drawn = margins(_in_order_of_content(self._joined(gather(lottery.draw))))
        return replace(drawn, stands_for=1 / lottery.chances(drawn))


def _gather(table: EncodedTable, gather: Callable[..., list], task: Callable[[Block], object]) -> list:
    """Runs a task on blocks whose weights are at most 1, so that no scale of weights can overflow."""
    heaviest = table.profile.totals.weight_range[1]

    def with_scaled_weights(block: Block) -> object:
        if block.weights is None:
            return task(block)
        return task(block._replace(weights=np.maximum(block.weights / heaviest, 1e-100)))

    return gather(with_scaled_weights)


def _draw_pilot(table: EncodedTable, pool_size: int, seed: int) -> tuple[Block, bool]:
    """Returns the pilot with its copies merged, and whether copies left it fit to stand for the table."""
    rows, expected = table.profile.totals.rows, pool_size * _PILOT_SHARE
    if rows <= pool_size:
        return merge_copies(Block.join(_gather(table, table.gather, lambda block: block))), True

    def draw(block: Block) -> tuple[Block, int]:
        drawn = np.flatnonzero(uniform(row_hashes(block), _salt(seed, 0)) < expected / rows)
        # Merging here keeps a very common row from flooding the driver.
        return merge_copies(block.take(drawn)) if len(drawn) else block.take(drawn), len(drawn)

    blocks, sizes = zip(*_gather(table, table.gather, draw), strict=True)
    if not (drawn := sum(sizes)):
        return blocks[0], False
    pilot = merge_copies(Block.join(blocks))
    has_few_copies = len(pilot.labels) >= _LEAST_DISTINCT * drawn
    return pilot, has_few_copies and abs(drawn - expected) <= _MOST_DEVIATIONS * expected**0.5


def _in_order_of_content(block: Block) -> Block:
    """Sorts rows by a hash, so that sums over them do not depend on the order in which they arrived."""
    hashes = row_hashes(block)
    if block.frequencies is not None:
        hashes += mix(block.frequencies.view(np.uint64))
    return block.take(np.argsort(hashes))


def _salt(seed: int, number: int) -> int:
    """Returns a salt for each numbered pass, which differs from those of other seeds and of hold-outs."""
    return (int(seed) * 2 + 1) * 2**32 + number
