"""How much each feature says about the label."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.dtypes import format_value
from sparktree.core.spec import Spec
from sparktree.explain.display import show
from sparktree.learn.gains import root_gains
from sparktree.learn.table import EncodedTable
from sparktree.metrics.result import Result, plain_fields
from sparktree.render.sections import Section


@dataclass(frozen=True)
class FeatureRank:
    """How much one feature, on its own, says about the label."""

    name: str
    #: The information gain in bits, of a branch per category or of the best cut.
    gain: float = 0.0
    gain_ratio: float = 0.0
    #: The Gini impurity left after the best split in two.
    gini: float = 0.0
    #: For a number, the threshold that gives `gain`.
    cut: Any = None


@dataclass(frozen=True, repr=False)
class Ranking(Result):
    """The features, best first. It can be iterated over, and indexed by position or by a feature's name."""

    #: The entropy of the label, in bits.
    entropy: float
    features: list[FeatureRank]
    spec: Spec

    def __getitem__(self, key: str | int) -> FeatureRank:
        by_name = {each.name: each for each in self.features}
        return by_name[key] if isinstance(key, str) else self.features[key]

    def __len__(self) -> int:
        return len(self.features)

    def to_dict(self) -> dict[str, Any]:
        """Returns the label, its entropy and each feature's figures, in values that JSON can hold."""
        features = list(map(plain_fields, self.features))
        return {"label": self.spec.label.name, "entropy": self.entropy, "features": features}

    def to_table(self) -> pa.Table:
        """Returns an Arrow table with a row per feature. The cuts are of many types, so they are text."""
        return pa.Table.from_pylist([asdict(each) | {"cut": self._cut(each)} for each in self.features])

    def sections(self) -> list[Section]:
        """Returns the entropy, and a table of the features."""
        rows = [["feature", "gain", "gain ratio", "gini", "best cut"]]
        for each in self.features:
            figures = (f"{figure:.6f}" for figure in (each.gain, each.gain_ratio, each.gini))
            rows.append([show(each.name), *figures, "" if each.cut is None else f"<= {self._cut(each)}"])
        title = f"Entropy of {show(self.spec.label.name)}: {self.entropy:.6f} bits"
        return [Section(title), Section("", rows, "<>>><")]

    def _cut(self, ranked: FeatureRank) -> str | None:
        return None if ranked.cut is None else format_value(ranked.cut, self._families[ranked.name])

    @cached_property
    def _families(self) -> dict[str, str]:
        return {feature.name: feature.family for feature in self.spec.features}


def rank(table: EncodedTable) -> Ranking:
    """Scores each feature by the split that it would make at the root of a tree."""
    entropy, gains, ratios, ginis, cuts = root_gains(table)
    spec = table.profile.spec
    features = [
        FeatureRank(spec.features[at].name, float(gains[at]), float(ratios[at]), float(ginis[at]), cuts[at])
        for at in np.argsort(-gains.round(12), kind="stable").tolist()
    ]
    return Ranking(entropy, features, spec)
