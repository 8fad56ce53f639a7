"""A fitted model: trees with a value at each node, and one rule that combines them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from sparktree.core.answers import reweighted, smoothed_answers, trusted_answers
from sparktree.core.arrays import Array
from sparktree.core.coding import Coder, code_columns
from sparktree.core.combination import Combination
from sparktree.core.decision import decide, decide_by_threshold, default_positive
from sparktree.core.nodes import CUT, GROUPS, LEAF, Nodes
from sparktree.core.routing import Instances
from sparktree.core.scoring import Scorer
from sparktree.core.spec import Feature, Spec
from sparktree.core.splits import Cut, Groups, IsMissing, SplitRule

Self = TypeVar("Self", bound="FittedModel")


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """One tree or several. Nodes are numbered level by level, so the roots come first."""

    #: "tree", "forest" or "booster".
    kind: ClassVar[str]

    spec: Spec
    #: `stats` holds each node's class weights or, for regression, its mean label. In a booster it holds
    #: what the node adds to the margin.
    nodes: Nodes
    #: How many rows' worth of its parent's answer goes into a node's own.
    smoothing: float = 0.0
    #: costs[actual, predicted], or None when all errors cost the same.
    costs: Array | None = None
    #: The settings and figures of training. Importances and pruning read its `impurity`.
    training: Mapping[str, Any] = field(default_factory=dict)
    #: The index of the class that the user named as positive. `positive_index` falls back on the default.
    positive: int | None = None
    #: The positive class is predicted from this probability up. It excludes `costs`.
    threshold: float | None = None
    #: How the cells of a text file were read in training, as plain JSON values.
    reading: Mapping[str, Any] = field(default_factory=dict)
    #: Each node's answer, where it is not what `nodes` and `smoothing` give.
    adjusted: Array | None = None
    #: Each class's weight in the training table, before any class weights. None if the roots tell it.
    class_totals: Array | None = None
    #: Each feature's importance, where training measured it. None if it follows from the nodes.
    importances: Array | None = None
    #: A booster's margin before its first tree, with shape (outputs,). None stands for zeros.
    base: Array | None = None
    #: How a margin becomes an answer. See `Combination`.
    link: str = "identity"
    #: How far a forest trusts each node's split, from 0 to 1. It takes the place of `smoothing`.
    trust: Array | None = None
    #: What a forest multiplies each class by in every node's answer, with shape (classes,).
    class_factors: Array | None = None
    #: What tells which of a forest's trees drew a training row. It is neither saved nor pickled.
    bags: Any = None

    @classmethod
    def of(cls: type[Self], fitted: FittedModel) -> Self:
        """Returns the same model as an instance of this class. The arrays are shared, not copied."""
        return cls(*(getattr(fitted, each.name) for each in fields(FittedModel)))

    @property
    def classes(self) -> list[Any]:
        """The labels, sorted. Empty for regression."""
        return list(self.spec.label.classes)

    @property
    def features(self) -> list[str]:
        """The names of all the features, split on or not, in training order."""
        return [feature.name for feature in self.spec.features]

    @property
    def is_regression(self) -> bool:
        """Whether the model predicts a number, and not a class."""
        return not self.spec.label.classes

    @property
    def depth(self) -> int:
        """The most splits on any path from a root to a leaf."""
        return int(self.nodes.depth[-1])

    @property
    def num_leaves(self) -> int:
        """The number of leaves in all the trees together."""
        return int(np.count_nonzero(self.nodes.kind == LEAF))

    @cached_property
    def num_trees(self) -> int:
        """The number of trees."""
        return len(self.nodes.roots())

    @cached_property
    def combination(self) -> Combination:
        """The rule that combines the trees. Unless a kind of model says otherwise, it is their mean."""
        return Combination(np.zeros(self.answers.shape[1]), self.num_trees, self.link)

    @cached_property
    def blends(self) -> bool:
        """Whether some split sends a missing value down every branch. If none does, a row has one leaf."""
        return bool(self.nodes.blends().any())

    @cached_property
    def class_shares(self) -> Array:
        """Each class's share of the training table, with shape (classes,)."""
        totals = self.class_totals
        if totals is None:
            totals = self.nodes.stats[: self.num_trees].sum(axis=0)
        return totals / totals.sum()

    @cached_property
    def positive_index(self) -> int | None:
        """The position of `positive_class` in `classes`, or None."""
        if self.positive is not None or len(self.spec.label.classes) != 2:
            return self.positive
        return default_positive(self.spec.label, self.class_shares)

    @property
    def positive_class(self) -> Any:
        """The class that rates, lift and thresholds speak of. None if there is none."""
        return None if self.positive_index is None else self.spec.label.classes[self.positive_index]

    @cached_property
    def used_indices(self) -> Array:
        """The positions of `used_features` among all the features."""
        return np.unique(self.nodes.feature[self.nodes.kind != LEAF])

    @cached_property
    def used_features(self) -> list[Feature]:
        """The features that some node splits on, in training order. Scoring needs only these."""
        return [self.spec.features[index] for index in self.used_indices]

    @cached_property
    def answers(self) -> Array:
        """Each node's value, with shape (nodes, outputs): its class probabilities or its predicted number."""
        if self.adjusted is not None:
            return self.adjusted
        if self.trust is None:
            answers = smoothed_answers(self.nodes, self.is_regression, self.smoothing)
        else:
            answers = trusted_answers(self.nodes, self.is_regression, self.trust)
        return answers if self.class_factors is None else reweighted(answers, self.class_factors)

    def encode(self, columns: Sequence[Any], rows: int) -> Array:
        """Turns one Arrow array for each of `used_features` into codes of shape (used features, rows)."""
        return code_columns(self._coders, columns, rows)

    @cached_property
    def scoring_nodes(self) -> Nodes:
        """The nodes, with each split's feature numbered by its row in what `encode` returns."""
        return replace(self.nodes, feature=np.searchsorted(self.used_indices, self.nodes.feature))

    @cached_property
    def scorer(self) -> Scorer:
        """What sends coded rows down the trees."""
        widths = np.array([len(each.values) + 2 for each in self.used_features], int)
        return Scorer(self.scoring_nodes, self.answers, widths)

    def ends(self, codes: Array) -> Iterator[Instances]:
        """Yields where coded rows end, in pieces. In each tree, a row's weights add up to 1."""
        return self.scorer.ends(codes)

    def answer(self, codes: Array) -> Array:
        """Returns the class probabilities of coded rows, or their predicted numbers as one column."""
        return self.combination.answer(self.margin(codes))

    def margin(self, codes: Array) -> Array:
        """Returns the margins of coded rows, with shape (rows, outputs): their answers before the link."""
        return self.combination.margin(self.scorer.sum_of_trees(codes))

    def decide(self, probabilities: Array) -> Array:
        """Returns the index of the class to predict for each row of probabilities."""
        if self.threshold is None or self.positive_index is None:
            return decide(probabilities, self.costs)
        return decide_by_threshold(probabilities, self.positive_index, self.threshold)

    def predictions(self, answers: Array) -> list[Any]:
        """Returns the label that each row of answers stands for."""
        if self.is_regression:
            return answers[:, 0].tolist()
        return self._classes.take(self.decide(answers)).tolist()

    @cached_property
    def _classes(self) -> Array:
        return np.array(self.classes, object)

    @cached_property
    def _coders(self) -> list[Coder]:
        return [Coder(feature) for feature in self.used_features]

    def __reduce__(self) -> tuple[Any, ...]:
        saved = (each.name for each in fields(FittedModel) if each.name != "bags")
        return type(self), tuple(getattr(self, name) for name in saved)


class FittedTree(FittedModel):
    """One tree, whose root is node 0."""

    kind = "tree"

    def children(self, node: int) -> range:
        """Returns the numbers of a node's children, in the order of its branches."""
        first = int(self.nodes.first_child[node])
        return range(first, first + int(self.nodes.child_count[node]))

    def split_at(self, node: int) -> SplitRule | None:
        """Returns what a node asks of a row, or None for a leaf."""
        kind = self.nodes.kind[node]
        if kind == LEAF:
            return None
        feature = self.spec.features[self.nodes.feature[node]]
        default = int(self.nodes.default[node]) - 1 if self.nodes.default[node] else None
        if kind == CUT:
            return Cut(feature, feature.values[self.nodes.cut[node] - 1], default)
        if kind != GROUPS:
            return IsMissing(feature)
        groups: list[list[Any]] = [[] for _ in self.children(node)]
        _, codes, branches = self.nodes.lookups(np.array([node]))
        for code, branch in zip(codes.tolist(), branches.tolist(), strict=True):
            groups[branch].append(feature.values[code - 1])
        return Groups(feature, groups, default)


class FittedForest(FittedModel):
    """Trees that share one spec, and answer with their mean."""

    kind = "forest"

    def member(self, index: int) -> FittedTree:
        """Returns one of the trees, counted from 0, as a model of its own."""
        root, adjusted = np.array([index]), None
        if any(each is not None for each in (self.adjusted, self.trust, self.class_factors)):
            adjusted = self.answers[np.concatenate(self.nodes.levels(root))]
        of_forest: dict[str, Any] = dict.fromkeys(("importances", "trust", "class_factors", "bags"))
        return FittedTree.of(replace(self, nodes=self.nodes.subtrees(root), adjusted=adjusted, **of_forest))


class FittedBooster(FittedModel):
    """Trees that each correct the ones before them. Their values are added to `base`."""

    kind = "booster"

    @cached_property
    def answers(self) -> Array:
        """What each node adds to the margin, with shape (nodes, outputs)."""
        return self.nodes.stats

    @cached_property
    def combination(self) -> Combination:
        """The rule that combines the trees: their sum, through the link of the loss."""
        assert self.base is not None
        return Combination(self.base, 1, self.link)


FITTED_KINDS: dict[str, type[FittedModel]] = {
    each.kind: each for each in (FittedTree, FittedForest, FittedBooster)
}
