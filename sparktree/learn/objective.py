"""Objectives: what a labelled row adds to the statistics of a node, and what those statistics say.

Statistics are arrays of shape (sums, n). They have a line for each of the objective's `names`, and a column
for each node or histogram cell. They are called lines because "rows" always means the rows of the table.

Every amount is rounded to a power-of-two step before it is added, so the sums are exact and do not depend on
the order or the partitioning of the rows.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, round_to
from sparktree.core.nodes import Nodes
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.labels import LabelScale

#: Weights and impurities that differ by less than this are taken to be equal.
EPSILON = 1e-6


def exact_step(most: float) -> float:
    """Returns the finest step at which sums up to `most` stay exact in a double, with two bits to spare."""
    return math.ldexp(1.0, max(math.frexp(most)[1] - 51, -1000))


class Addends(NamedTuple):
    """What some instances add to the statistics. Each array has one element per instance."""

    #: How many lines of the statistics the first amount is divided among: one per class, or else one.
    lines: int
    #: Which of those lines each instance adds its first amount to. It is None if there is only one.
    line: Array | None
    #: The first amount, and then one for each further line of the statistics. None stands for all ones.
    amounts: list[Array | None]
    #: Turns the sums of the amounts into statistics, if several lines are packed into one amount.
    unpack: Callable[[Array], Array] | None = None

    def statistics(self, sums: Array) -> Array:
        """Turns some columns of what `add_up` returned into statistics."""
        return self.unpack(sums) if self.unpack else sums.astype(np.float64, copy=False)

    def add_up(self, index: Array, cells: int) -> Array:
        """Returns the sums of the amounts, with a column for each cell. Empty cells are 0 in the first lines.

        `index` holds line × cells + cell. Its shape is (instances,), or (features, instances) to count each
        instance once for each of several features.
        """
        repeats = len(index) if index.ndim > 1 else 1
        tiled = (each if repeats == 1 or each is None else np.tile(each, repeats) for each in self.amounts)
        tables = (np.bincount(index.reshape(-1), amount, self.lines * cells) for amount in tiled)
        return self.stack(table.reshape(self.lines, cells) for table in tables)

    def stack(self, tables: Iterable[Array]) -> Array:
        """Joins the amounts' tables, each of shape (lines, cells), into one array of sums.

        The first amount keeps its lines, one for each class. Each other amount is summed into a single line.
        """
        by_line, *others = tables
        return (
            np.vstack([by_line, *(each.sum(axis=0) if self.lines > 1 else each for each in others)])
            if others
            else by_line
        )

    def cell_stats(self, cell: Array, cells: int) -> Array:
        """Returns statistics of shape (sums, cells), given the cell that each instance is in."""
        index = cell if self.line is None else self.line * cells + cell
        return self.statistics(self.add_up(index, cells))

    def select(self, gather: Callable[[Array], Array]) -> Addends:
        """Returns the addends of the instances that `gather` picks from an array."""
        line, *amounts = (None if each is None else gather(each) for each in (self.line, *self.amounts))
        return self._replace(line=line, amounts=amounts)


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    """The statistics of one kind of fit. The builder and the search know labels only through this class."""

    #: An upper bound on the number of rows that the table stands for.
    population: int
    #: What the weights of each class are multiplied by, or one such number. None if every row weighs 1.
    factors: Array | None = None
    #: The heaviest row's weight, by which all weights are divided. None if rows have no weights of their own.
    heaviest: float | None = None

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The name of each line of the statistics. Those that the search for a split needs come first."""

    @property
    def outputs(self) -> int:
        """How many lines `sums` and `means` return."""
        return 1

    @property
    def unit(self) -> float:
        """What 1 in `means` amounts to in the label's own terms."""
        return 1.0

    @abstractmethod
    def addends(self, block: Block, instances: Instances) -> Addends:
        """Returns what each of some instances of a block's rows adds to the statistics.

        An instance's weight is how many copies of its row it stands for: its frequency, a forest's draws of
        it, or the share of it that a blending split sent this way. Every amount is multiplied by that.
        """

    @abstractmethod
    def weight(self, stats: Array) -> Array:
        """Returns the total weight in each column of `stats`."""

    @abstractmethod
    def sums(self, stats: Array) -> Array:
        """Returns the sums that a criterion judges a split by, with shape (outputs, columns)."""

    @abstractmethod
    def is_mixed(self, stats: Array) -> Array:
        """Marks the columns of `stats` whose rows are known to differ in their labels."""

    def may_gain(self, stats: Array) -> Array:
        """Marks the columns of `stats` for which a search might find a split that gains something."""
        return np.ones(stats.shape[1], bool)

    @property
    def weighted(self) -> bool:
        """Whether rows differ in weight, so that their number has to be summed apart from their weight."""
        return self.factors is not None

    @cached_property
    def width(self) -> int:
        """How many lines the statistics have."""
        return len(self.names)

    @cached_property
    def searched(self) -> int:
        """How many lines, from the first, the search for a split needs. It needs no sum of squares."""
        return sum(not name.startswith("squared") for name in self.names)

    @cached_property
    def step(self) -> float:
        """The step that weights, and most other amounts, are rounded to."""
        return exact_step(self.population * self._most_weight)

    @property
    def searched_steps(self) -> Array:
        """The step that each searched line is rounded to, with shape (searched, 1)."""
        return np.full((self.searched, 1), self.step)

    def line(self, stats: Array, name: str) -> Array:
        """Returns the line of `stats` that has this name."""
        return stats[self.names.index(name)]

    def rows(self, stats: Array, weight: Array | None = None) -> Array:
        """Returns the number of rows in each column. Passing their `weight` saves summing it again."""
        if self.weighted:
            return self.line(stats, "rows")
        return self.weight(stats) if weight is None else weight

    def evidence(self, stats: Array) -> Array:
        """Returns how many equal rows would tell as much as these weighted ones (Kish's effective size)."""
        weight = self.weight(stats)
        if not self.weighted:
            return weight
        squared_weights = np.maximum(self.line(stats, "squared weights"), 1e-300)
        return np.minimum(weight**2 / squared_weights, self.rows(stats))

    def means(self, stats: Array) -> Array:
        """Returns `sums` per unit of weight, such as each class's share, and 0 where there is no weight."""
        weight = self.weight(stats)
        return self.sums(stats) / (weight + (weight == 0))

    def share_out(self, missing: Array, shares: Array) -> Array:
        """Returns the part of the statistics of `missing` rows that goes to branches with these shares."""
        return missing * shares

    def leaves(self, stats: Array, depth: Array) -> Nodes:
        """Returns a leaf for each column of `stats`."""
        return Nodes.leaves(self.weight(stats).copy(), stats.T.copy(), depth, self.rows(stats).copy())

    @property
    def _most_weight(self) -> float:
        return 1.0 if self.factors is None else max(1.0, float(self.factors.max()))

    @property
    def _weight_names(self) -> tuple[str, ...]:
        return ("rows", "squared weights") if self.weighted else ()

    def _row_weights(self, block: Block, rows: Array, factor_index: Array | None) -> Array | None:
        """Returns the weight of one copy of each of `rows`, or None if every row weighs 1."""
        if self.factors is None:
            return None
        weights = self.factors.repeat(len(rows)) if factor_index is None else self.factors.take(factor_index)
        if self.heaviest is not None and block.weights is not None:
            weights *= block.weights[rows] / self.heaviest
        return np.maximum(round_to(weights, self.step), self.step)

    def _weight_amounts(self, row_weights: Array | None, copies: Array | None) -> list[Array | None]:
        """Returns what each instance adds to the weight, and then to each of `_weight_names`."""
        if row_weights is None:
            return [copies]
        weight = np.maximum(_for_all_copies(row_weights, copies, self.step), self.step)
        squares_step = exact_step(self.population * self._most_weight**2)
        return [weight, copies, _for_all_copies(row_weights**2, copies, squares_step)]


@dataclass(frozen=True, kw_only=True)
class ClassCounts(Objective):
    """The objective of a classification tree, which sums the weight of each class."""

    classes: int

    @cached_property
    def names(self) -> tuple[str, ...]:
        """There is a line for each class and, if rows have weights, for rows and squared weights."""
        return (*(f"class {index}" for index in range(self.classes)), *self._weight_names)

    @property
    def outputs(self) -> int:
        """There is one output for each class."""
        return self.classes

    def addends(self, block: Block, instances: Instances) -> Addends:
        """Returns addends in which each instance adds its weight to the line of its class."""
        labels = block.labels.take(instances.row)
        row_weights = self._row_weights(block, instances.row, labels)
        amounts = self._weight_amounts(row_weights, instances.weight)
        return Addends(self.classes, labels.astype(np.int64), amounts)

    def weight(self, stats: Array) -> Array:
        """Returns the sum of the classes' weights."""
        return self.sums(stats).sum(axis=0)

    def sums(self, stats: Array) -> Array:
        """Returns the weight of each class."""
        return stats[: self.classes]

    def is_mixed(self, stats: Array) -> Array:
        """Marks the columns that have more than a rounding error of weight outside their heaviest class."""
        weight = self.weight(stats)
        outside_the_majority = weight - self.sums(stats).max(axis=0)
        return outside_the_majority > EPSILON * np.minimum(1.0, weight / self.rows(stats, weight))

    def may_gain(self, stats: Array) -> Array:
        """Marks the mixed columns, since no split can improve a node of one class."""
        return self.is_mixed(stats)

    def share_out(self, missing: Array, shares: Array) -> Array:
        """Returns each branch's part of the `missing` rows, rounded to the step so that sums stay exact."""
        return round_to(missing * shares, self.step)


@dataclass(frozen=True, kw_only=True)
class LabelMoments(Objective):
    """The objective of a regression tree, which sums the weights, the labels and the labels' squares.

    Every node may gain by a split, even one that does not look mixed: beside a huge label, small ones can
    look equal by their squares, while their means still tell them apart.
    """

    scale: LabelScale = field(default_factory=LabelScale)
    #: Whether the sums of labels and of their squares each have a second line, for what rounding left over.
    precise: bool = True

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The weight and the labels come first, and the squares last, since the search does not need them."""
        labels, squares = (
            (name, f"{name} remainder") if self.precise else (name,) for name in ("labels", "squared labels")
        )
        return ("weight", *labels, *self._weight_names, *squares)

    @property
    def unit(self) -> float:
        """This is the unit of the scale in which the labels are measured."""
        return self.scale.unit

    @property
    def searched_steps(self) -> Array:
        """Every line has the usual step, except that the labels' remainder has a finer one."""
        steps = super().searched_steps
        if self.precise:
            self.line(steps, "labels remainder")[:] = self._remainder_step
        return steps

    def addends(self, block: Block, instances: Instances) -> Addends:
        """Returns each instance's weight, and its weighted label and squared label."""
        copies, row_weights = instances.weight, self._row_weights(block, instances.row, None)
        weight, *of_weights = self._weight_amounts(row_weights, copies)
        labels = self.scale.measure(block.labels.take(instances.row))
        weighted_labels = labels if row_weights is None else labels * row_weights
        of_labels = self._with_remainder(weighted_labels, copies)
        of_squares = self._with_remainder(weighted_labels * labels, copies)
        return Addends(1, None, [weight, *of_labels, *of_weights, *of_squares])

    def weight(self, stats: Array) -> Array:
        """Returns the line that sums the weights."""
        return self.line(stats, "weight")

    def sums(self, stats: Array) -> Array:
        """Returns the weighted sum of the labels, with its remainder, as one line."""
        return self._total(stats, "labels")[None]

    def is_mixed(self, stats: Array) -> Array:
        """Marks the columns whose squared error is more than rounding."""
        return self.squared_error(stats) > 0

    def squared_error(self, stats: Array) -> Array:
        """Returns the weighted squared error around the mean in each column, or 0 if it is only rounding."""
        squares, weight = self._total(stats, "squared labels"), self.weight(stats)
        error = squares - weight * self.means(stats)[0] ** 2
        rounding = squares * 1e-13 if self.precise else weight * 2 * self.step
        return np.where(error > rounding, error, 0.0)

    @property
    def _remainder_step(self) -> float:
        return exact_step(self.step * self.population)

    def _total(self, stats: Array, name: str) -> Array:
        rounded = self.line(stats, name)
        return rounded + self.line(stats, f"{name} remainder") if self.precise else rounded

    def _with_remainder(self, amount: Array, copies: Array | None) -> list[Array]:
        """Returns the rounded amount of all copies and, if sums are precise, what the rounding left over."""
        total = _for_all_copies(amount, copies, self.step)
        if not self.precise:
            return [total]
        rounded = total if copies is None else round_to(amount, self.step)
        remainder = _for_all_copies(amount - rounded, copies, self._remainder_step)
        if copies is not None:  # A blended row's copies are a fraction, so the total was rounded once more.
            remainder += round_to(rounded * copies - total, self._remainder_step)
        return [total, remainder]


def _for_all_copies(amount: Array, copies: Array | None, step: float) -> Array:
    """Rounds one copy's amount before multiplying, so that a frequency of k adds just what k rows add."""
    amount = round_to(amount, step)
    return amount if copies is None else round_to(amount * copies, step)
