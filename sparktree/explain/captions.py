"""What each node of a tree predicts and holds, in figures and in words.

Rules, segments, text, pictures and the page all read a tree through these, so they agree with one another.
There is one class for each kind of label, and `captions_of` chooses it.
"""

from functools import cached_property

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.explain.display import count, counted, number, percent, show, some
from sparktree.explain.view import TreeView


class Captions:
    """The captions of a regression tree, which those of a classifier extend. Arrays have shape (nodes,)."""

    #: The names of the classes, as they are printed.
    classes: tuple[str, ...] = ()
    #: The index of the positive class, if there is one.
    positive: int | None = None
    rate_name = ""

    def __init__(self, view: TreeView) -> None:
        self.view, self.tree = view, view.tree

    @cached_property
    def estimates(self) -> Array:
        """What the model answers at each node."""
        return self.tree.answers[:, 0]

    @cached_property
    def observed(self) -> Array:
        """The mean label of each node's training rows."""
        return self.tree.nodes.stats[:, 0]

    @cached_property
    def lifts(self) -> Array:
        """How far each node's prediction lies above that of all rows."""
        return self.estimates - self.estimates[0]

    @cached_property
    def answer_range(self) -> tuple[float, float]:
        """The lowest and the highest estimate of any node."""
        return float(self.estimates.min()), float(self.estimates.max())

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the training rows had weights, so that a node's weight is not its number of rows."""
        return not np.allclose(self.view.rows, self.view.weight, rtol=1e-6, atol=0)

    def outcomes(self, actual: Array, nodes: Array) -> Array:
        """Returns what new rows that end at `nodes` add to a figure that compares with `observed`."""
        return actual

    def figure(self, value: float) -> str:
        """Spells an estimate or an observed figure, with enough digits to tell the nodes apart."""
        low, high = self.answer_range
        return number(float(value), high - low)

    def prediction(self, node: int) -> str:
        """Spells what the tree predicts for a row that ends at the node."""
        return self.figure(self.estimates[node])

    def answer(self, node: int) -> str:
        return self.prediction(node)

    def lift(self, node: int) -> str:
        """Spells the node's lift."""
        return "+" * bool(self.lifts[node] > 0) + number(float(self.lifts[node]))

    def rows(self, node: int) -> str:
        """Spells the number of training rows at the node, as in "40 rows"."""
        return counted(float(self.view.rows[node]), "row")

    def class_counts(self, node: int) -> str:
        """Lists the node's classes, largest first, with their rows or, under weights, their shares."""
        weights, whole = self.view.class_weights[node, : len(self.classes)].tolist(), self.view.weight[node]
        present = sorted((at for at, weight in enumerate(weights) if weight), key=lambda at: -weights[at])
        held = (percent(weights[at] / whole) if self.is_weighted else count(weights[at]) for at in present)
        items = (f"{self.classes[at]}: {each}" for at, each in zip(present, held, strict=True))
        return some(items, len(present))

    def risk(self, node: int) -> str:
        if not self.rate_name:
            return ""
        return f"{self.rate_name} {self.figure(self.observed[node])}" + f", lift {self.lift(node)}" * bool(
            node
        )

    def decision(self) -> str:
        tree = self.view.tree
        if tree.threshold is not None and tree.positive_index is not None:
            return f"predicts {self.classes[tree.positive_index]} from {number(100 * tree.threshold)}% up"
        return "" if tree.costs is None else "predicts the class with the lowest expected cost"

    def headline(self) -> str:
        size = f"{counted(self.tree.num_leaves, 'leaf', 'leaves')}, depth {self.tree.depth:,}"
        return "; ".join(filter(None, [size, self.decision()]))


class ClassCaptions(Captions):
    """The captions of a classifier. Its figures are of the positive class, or else of the predicted one."""

    def __init__(self, view: TreeView) -> None:
        super().__init__(view)
        self.classes = tuple(show(each, view.label.family) for each in view.label.classes)
        self.positive = self.tree.positive_index
        self.rate_name = "" if self.positive is None else f"{self.classes[self.positive]} rate"
        #: The class that each node's figures are about.
        self._subjects = view.decisions if self.positive is None else np.full(len(view), self.positive)

    @cached_property
    def estimates(self) -> Array:
        """The probability that the model gives the class at each node."""
        return self.tree.answers[np.arange(len(self.view)), self._subjects]

    @cached_property
    def observed(self) -> Array:
        """The class's share of each node's training rows, by weight."""
        return self.view.class_weights[np.arange(len(self.view)), self._subjects] / self.view.weight

    @cached_property
    def lifts(self) -> Array:
        """The class's observed share at each node, divided by its share of all rows."""
        overall = self.view.class_weights[0, self._subjects] / self.view.weight[0]
        return self.observed / np.where(overall > 0, overall, 1)

    def outcomes(self, actual: Array, nodes: Array) -> Array:
        return actual == self._subjects[nodes]

    def figure(self, value: float) -> str:
        return percent(value)

    def prediction(self, node: int) -> str:
        return self.classes[self.view.decisions[node]]

    def answer(self, node: int) -> str:
        return f"{self.prediction(node)} ({percent(self.tree.answers[node, self.view.decisions[node]])})"

    def lift(self, node: int) -> str:
        return f"{self.lifts[node]:,.2f}×"


def captions_of(tree: FittedModel) -> Captions:
    """Returns the captions that suit the tree's kind of label."""
    return (ClassCaptions if tree.classes else Captions)(TreeView(tree))
