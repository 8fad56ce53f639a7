"""A fitted tree or forest: its spec, its nodes, and what it answers for coded rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sparktree.core.answers import smoothed_answers
from sparktree.core.arrays import Array
from sparktree.core.coding import Coder, code_columns
from sparktree.core.decision import decide, decide_by_threshold, default_positive
from sparktree.core.nodes import CUT, GROUPS, LEAF, Nodes
from sparktree.core.router import Router
from sparktree.core.routing import Instances
from sparktree.core.spec import Feature, Spec

Self = TypeVar("Self", bound="FittedModel")

#: Few rows go down several trees at once, up to this many instances.
_INSTANCES_AT_ONCE = 100_000


class Cut(NamedTuple):
    """The first child takes values up to and including the threshold, and the second the rest."""

    feature: Feature
    threshold: Any
    #: The branch that takes missing values. None if they follow both, by the branches' shares of the weight.
    default: int | None = None


class Groups(NamedTuple):
    """Each child takes one group of categories."""

    feature: Feature
    groups: list[list[Any]]
    #: The branch that takes missing values, and every category that is in no group. If there is none, missing
    #: and unseen values follow every branch, and a known category in no group ends at this node.
    default: int | None = None


class IsMissing(NamedTuple):
    """The first child takes missing values, and the second every other value, seen in training or not."""

    feature: Feature


SplitRule = Cut | Groups | IsMissing


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """One tree or several. Nodes are numbered level by level, so the roots come first."""

    spec: Spec
    #: `stats` holds each node's class weights or, for regression, its mean label.
    nodes: Nodes
    #: How many rows' worth of its parent's answer goes into a node's own.
    smoothing: float = 0.0
    #: costs[actual, predicted], or None when all errors cost the same.
    costs: Array | None = None
    #: The settings and figures of training. Importances and pruning read its `impurity`.
    training: Mapping[str, Any] = field(default_factory=dict)
    #: The index of the class that was named as positive. `positive_index` adds the default.
    positive: int | None = None
    #: The positive class is predicted from this probability up. It excludes `costs`.
    threshold: float | None = None
    #: How the cells of a text file were read in training, as plain JSON values.
    reading: Mapping[str, Any] = field(default_factory=dict)
    #: Each node's answer, where it is not what `nodes` and `smoothing` give.
    adjusted: Array | None = None

    @classmethod
    def of(cls: type[Self], fitted: FittedModel) -> Self:
        return cls(*(getattr(fitted, each.name) for each in fields(FittedModel)))

    @property
    def classes(self) -> list[Any]:
        """The labels, sorted. Empty for regression."""
        return list(self.spec.label.classes)

    @property
    def features(self) -> list[str]:
        """The names of all the features, tested or not, in training order."""
        return [feature.name for feature in self.spec.features]

    @property
    def is_regression(self) -> bool:
        return not self.spec.label.classes

    @property
    def depth(self) -> int:
        return int(self.nodes.depth[-1])

    @property
    def num_leaves(self) -> int:
        return int(np.count_nonzero(self.nodes.kind == LEAF))

    @cached_property
    def num_trees(self) -> int:
        return len(self.nodes.roots())

    @cached_property
    def blends(self) -> bool:
        """Whether some test sends a missing value down every branch. If none does, a row has one leaf."""
        return bool(self.nodes.blends().any())

    @cached_property
    def positive_index(self) -> int | None:
        if self.positive is not None:
            return self.positive
        return default_positive(self.spec.label, self.nodes.stats[0])

    @property
    def positive_class(self) -> Any:
        """The class that rates, lift and thresholds speak of. None if there is none."""
        return None if self.positive_index is None else self.spec.label.classes[self.positive_index]

    @cached_property
    def used_indices(self) -> Array:
        return np.unique(self.nodes.feature[self.nodes.kind != LEAF])

    @cached_property
    def used_features(self) -> list[Feature]:
        """The features that some node tests, in training order. Scoring needs only these."""
        return [self.spec.features[index] for index in self.used_indices]

    @cached_property
    def answers(self) -> Array:
        """One row per node, for a row that ends there: the class probabilities, or the predicted number."""
        if self.adjusted is not None:
            return self.adjusted
        return smoothed_answers(self.nodes, self.is_regression, self.smoothing)

    def encode(self, columns: Sequence[Any], rows: int) -> Array:
        """The codes of some rows, from one Arrow array for each of `used_features`."""
        return code_columns(self._coders, columns, rows)

    @cached_property
    def scoring_nodes(self) -> Nodes:
        """The nodes, with each test's feature numbered by its row in what `encode` returns."""
        return replace(self.nodes, feature=np.searchsorted(self.used_indices, self.nodes.feature))

    def ends(self, codes: Array) -> Iterator[Instances]:
        """Where coded rows end, in pieces. In each tree, a row's weights add up to 1."""
        for instances in self._at_roots(codes.shape[1]):
            yield from self._router.ends(self._routable(codes), instances)

    def leaves(self, codes: Array) -> Array:
        """For a model that does not blend: one row per tree, with each coded row's leaf."""
        return np.vstack(list(self._leaves_by_tree(codes)))

    def answer(self, codes: Array) -> Array:
        """One row of `answers` per coded row: the mean over the trees, and over the ends of a blended row."""
        rows = codes.shape[1]
        answers = np.zeros((rows, self.answers.shape[1]))
        if not self.blends:
            for leaves in self._leaves_by_tree(codes):
                answers += self.answers.take(leaves, axis=0)
        for ended in self.ends(codes) if self.blends else ():
            own = self.answers.take(ended.node, axis=0)
            if ended.weight is None and self.num_trees == 1:
                answers[ended.row if len(own) < rows else slice(None)] = own
            else:
                np.add.at(answers, ended.row, own * ended.weights()[:, None])
        return answers / self.num_trees

    def _leaves_by_tree(self, codes: Array) -> Iterator[Array]:
        for instances in self._at_roots(codes.shape[1]):
            leaves = self._router.leaves(self._routable(codes), instances)
            yield from leaves.reshape(-1, codes.shape[1]) if len(leaves) else [leaves] * self.num_trees

    def _at_roots(self, rows: int) -> Iterator[Instances]:
        together = max(1, _INSTANCES_AT_ONCE // rows) if rows else self.num_trees
        for first in range(0, self.num_trees, together):
            roots = np.arange(first, min(first + together, self.num_trees))
            yield Instances(np.tile(np.arange(rows), len(roots)), np.repeat(roots, rows))

    @staticmethod
    def _routable(codes: Array) -> Array:
        """A model of bare leaves uses no feature, and the router reads one."""
        return np.ascontiguousarray(codes) if len(codes) else np.zeros((1, codes.shape[1]), np.uint8)

    @cached_property
    def _router(self) -> Router:
        return Router(
            self.scoring_nodes, np.array([len(each.values) + 2 for each in self.used_features], int)
        )

    def decide(self, probabilities: Array) -> Array:
        """The index of the class to predict for each row of probabilities."""
        if self.threshold is None or self.positive_index is None:
            return decide(probabilities, self.costs)
        return decide_by_threshold(probabilities, self.positive_index, self.threshold)

    def predictions(self, answers: Array) -> list[Any]:
        """The label that each row of answers stands for."""
        if self.is_regression:
            return answers[:, 0].tolist()
        return [self.spec.label.classes[index] for index in self.decide(answers).tolist()]

    @cached_property
    def _coders(self) -> list[Coder]:
        return [Coder(feature) for feature in self.used_features]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(FittedModel))


class FittedTree(FittedModel):
    """One tree, whose root is node 0."""

    def children(self, node: int) -> range:
        first = int(self.nodes.first_child[node])
        return range(first, first + int(self.nodes.child_count[node]))

    def split_at(self, node: int) -> SplitRule | None:
        """What a node asks, or None for a leaf."""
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

    def member(self, index: int) -> FittedTree:
        root = np.array([index])
        adjusted = None if self.adjusted is None else self.adjusted[np.concatenate(self.nodes.levels(root))]
        return FittedTree.of(replace(self, nodes=self.nodes.subtrees(root), adjusted=adjusted))
