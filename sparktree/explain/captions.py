"""What each node of a tree predicts and holds, in figures and in words.

Rules, segments, text, pictures and the page all read a tree through these, so they agree with one another.
There is one class for each kind of label, and `captions_of` chooses it.

Two figures are kept apart everywhere. The *estimate* is what the model answers for a row at the node. The
*observed* figure is what the node's training rows showed.
"""

from functools import cached_property

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.explain.display import clip, count, counted, number, percent, show, some
from sparktree.explain.view import TreeView

_LONGEST_CLASS = 16


class Captions:
    """The captions of a regression tree, which those of a classifier extend. Arrays have shape (nodes,)."""

    #: The names of the classes, as they are printed.
    classes: tuple[str, ...] = ()
    #: The index of the positive class, if there is one.
    positive: int | None = None
    #: Whether all nodes' figures are about the same thing, so that the nodes can be ordered by them.
    is_comparable = True
    #: What an observed figure is called.
    statistic = "mean"

    def __init__(self, view: TreeView) -> None:
        self.view, self.tree = view, view.tree
        #: What the figures are about.
        self.subject = show(view.label.name)
        #: The weight of each class at each node, with shape (nodes, classes).
        self.class_weights = np.zeros((len(view), 0))
        self.weight = view.weight
        self.estimates, self.observed = self.tree.answers[:, 0], self.tree.nodes.stats[:, 0]
        #: How each node compares with all rows. For a number, this is the difference of the estimates.
        self.lifts = self.estimates - self.estimates[0]

    @cached_property
    def estimate_range(self) -> tuple[float, float]:
        """The lowest and the highest estimate of any node."""
        return float(self.estimates.min()), float(self.estimates.max())

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the training rows had weights, so that a node's weight is not its number of rows."""
        return not np.allclose(self.view.rows, self.weight, rtol=1e-6, atol=0)

    @property
    def is_distilled(self) -> bool:
        """Whether the tree never saw a label, so that its observed figures are a larger model's answers."""
        return "fidelity" in self.tree.training

    @property
    def _counts_rows(self) -> bool:
        return not (self.is_weighted or self.is_distilled)

    @cached_property
    def estimates_differ(self) -> bool:
        """Whether the estimate of some node is not simply what was observed there."""
        return not np.allclose(self.estimates, self.observed, rtol=0, atol=1e-9 * np.abs(self.observed).max())

    def note(self) -> str:
        """Says what the estimates are, and why they may differ from the observed figures."""
        training, figure = self.tree.training, f"{self.statistic} of {self.subject}"
        if self.is_distilled:
            source, kept = show(training.get("distilled_from")), percent(training["fidelity"])
            return f"Estimates are the mean answers of a larger {source}, and keep {kept} of their variance."
        if not self.estimates_differ:
            return f"Each estimate is the observed {figure} in training."
        return f"Estimates adjust the observed {figure} for small samples, class weights and constraints."

    def outcomes(self, actual: Array, nodes: Array) -> Array:
        """Turns the labels of new rows that end at `nodes` into numbers whose mean is like `observed`."""
        return actual

    def figure(self, value: float) -> str:
        """Spells an estimate or an observed figure, with enough digits to tell the nodes apart."""
        low, high = self.estimate_range
        return number(float(value), high - low)

    def figures(self, node: int) -> list[str]:
        """Spells, each with its name, the node's figures that its prediction does not already give."""
        return [f"observed {self.figure(self.observed[node])}"] * self.estimates_differ

    def prediction(self, node: int) -> str:
        """Spells what the tree predicts for a row that ends at the node."""
        return self.figure(self.estimates[node])

    def lift(self, node: int) -> str:
        """Spells how the node compares with all rows."""
        return "+" * bool(self.lifts[node] > 0) + number(float(self.lifts[node]))

    def rows(self, node: int) -> str:
        """Spells the number of training rows at the node, as in "40 rows"."""
        return counted(float(self.view.rows[node]), "row")

    def class_holding(self, node: int, index: int) -> tuple[str, str]:
        """Spells a class's number of rows at the node, which is unknown under weights, and its share."""
        weight = float(self.class_weights[node, index])
        return count(weight) if self._counts_rows else "", percent(weight / self.weight[node])

    def class_counts(self, node: int) -> str:
        """Lists the node's classes, largest first, with their rows or, under weights, their shares."""
        weights = self.class_weights[node]
        present = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
        items = (
            f"{self.classes[at]}: {self.class_holding(node, at)[not self._counts_rows]}" for at in present
        )
        return some(items, len(present))


class ClassCaptions(Captions):
    """The captions of a classifier. Its figures are of the positive class, or else of the predicted one."""

    statistic = "rate"

    def __init__(self, view: TreeView) -> None:
        super().__init__(view)
        self.classes = tuple(show(each, view.label.family) for each in view.label.classes)
        self.positive = self.tree.positive_index
        self.is_comparable = self.positive is not None
        self.subject = positive_outcome(self.tree) or "the predicted class"
        self.class_weights = _before_class_weights(view)
        self.weight = self.class_weights.sum(axis=1)
        #: The class that each node's figures are about.
        self._subjects = view.decisions if self.positive is None else np.full(len(view), self.positive)
        cells = np.arange(len(view)), self._subjects
        self.estimates, self.observed = self.tree.answers[cells], self.class_weights[cells] / self.weight
        overall = self.class_weights[0, self._subjects] / self.weight[0]
        self.lifts = self.observed / np.where(overall > 0, overall, 1)

    def outcomes(self, actual: Array, nodes: Array) -> Array:
        """Marks the new rows whose class is the one that their node's figures are about."""
        return actual == self._subjects[nodes]

    def figure(self, value: float) -> str:
        """Spells a probability or a rate as a percentage."""
        return percent(value)

    def figures(self, node: int) -> list[str]:
        """Spells the estimated probability, any observed rate that differs, and the lift."""
        lift = [f"lift {self.lift(node)}"] if node and self.is_comparable else []
        name = clip(self.classes[self._subjects[node]], _LONGEST_CLASS)
        return [f"estimated P({name}) {percent(self.estimates[node])}", *super().figures(node), *lift]

    def prediction(self, node: int) -> str:
        """Spells the class that the node predicts."""
        return self.classes[self.view.decisions[node]]

    def lift(self, node: int) -> str:
        """Spells how many times the rate of all rows the node has."""
        return f"{self.lifts[node]:,.2f}×"


def captions_of(tree: FittedModel) -> Captions:
    """Returns the captions that suit the tree's kind of label."""
    return (ClassCaptions if tree.classes else Captions)(TreeView(tree))


def headline(model: FittedModel) -> str:
    """Says in one line what a model of any kind is, as in "Tree for churn: 3 leaves, depth 2"."""
    trees = f"{counted(model.num_trees, 'tree')}, " * (model.kind != "tree")
    size = f"{trees}{counted(model.num_leaves, 'leaf', 'leaves')}, depth {model.depth:,}"
    title = f"{model.kind.capitalize()} for {show(model.spec.label.name)}: {size}"
    return "; ".join(filter(None, [title, decision_rule(model)]))


def decision_rule(model: FittedModel) -> str:
    """Says how the model chooses a class. It is empty if the model simply takes the likeliest."""
    if model.threshold is not None:
        positive = show(model.positive_class, model.spec.label.family)
        return f"predicts {positive} from {number(100 * model.threshold)}% up"
    return "" if model.costs is None else "predicts the class with the lowest expected cost"


def positive_outcome(model: FittedModel) -> str:
    """Spells the positive class with its column, as in "churn = yes". It is empty if there is none."""
    label = model.spec.label
    if model.positive_index is None:
        return ""
    return f"{show(label.name)} = {show(model.positive_class, label.family)}"


def _before_class_weights(view: TreeView) -> Array:
    """Undoes the `classWeights` that a tree's counts may hold, because no such rows were ever observed."""
    weights, totals = view.class_weights, view.tree.class_totals
    if totals is None or np.allclose(view.rows, view.weight, rtol=1e-6, atol=0):
        return weights
    return weights * (totals / np.where(weights[0] > 0, weights[0], 1))
