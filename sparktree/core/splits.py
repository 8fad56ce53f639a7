"""What a node asks of a row, in the feature's own values and not in codes."""

from typing import Any, NamedTuple

from sparktree.core.spec import Feature


class Cut(NamedTuple):
    """The first child takes values up to and including the threshold, and the second takes the rest."""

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
