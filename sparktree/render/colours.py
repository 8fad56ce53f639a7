"""The colours, bars and legend, the same in every picture."""

from typing import NamedTuple

import numpy as np

from sparktree.explain.captions import Captions
from sparktree.explain.display import number

#: The positive class's, and no other's.
WARNING = "#d1362f"
_PALETTE = (
    *("#3b78c3", "#3d9f6f", "#8d6bc1", "#c9a81f", "#2fa8b8", "#ee8a2f", "#d877b0", "#8f6b4f", "#7fa032"),
    *("#9dc0ec", "#f6c08c", "#96d6b2", "#c7b4e8", "#1d6672", "#e8dc78", "#8e2f68", "#cdb39c", "#27407f"),
    *("#f0a6aa", "#56606e"),
)
_REST = "#aab2bd"
_LEAST_BAR = 0.03
_LIGHTEST, _DEEPEST = 0.08, 0.36


class BarPart(NamedTuple):
    colour: str
    share: float


class Tint(NamedTuple):
    colour: str
    opacity: float


class Colours:
    def __init__(self, captions: Captions) -> None:
        self._captions, self._view = captions, captions.view
        self._positive = captions.positive
        self._highest_lift = float(self._captions.lifts.max())

    def of_class(self, index: int) -> str:
        if index == self._positive:
            return WARNING
        return _PALETTE[(index - (self._positive is not None and index > self._positive)) % len(_PALETTE)]

    def of_prediction(self, node: int) -> str:
        return self.of_class(self._view.decisions[node] if self._captions.classes else 0)

    def tint(self, node: int) -> Tint:
        """A rare class may be predicted nowhere, so every node with more than its share of it is marked."""
        lift = float(self._captions.lifts[node])
        if self._positive is None or lift <= 1:
            return Tint(self.of_prediction(node), _LIGHTEST)
        return Tint(WARNING, _LIGHTEST + (_DEEPEST - _LIGHTEST) * (lift - 1) / (self._highest_lift - 1))

    def largest_classes(self, node: int) -> list[int]:
        """The classes that a node's bar has room for: the positive one first, then in their order."""
        weights = self._view.class_weights[node, : len(self._captions.classes)]
        largest = np.sort(np.argsort(-weights, kind="stable")[: len(_PALETTE)])
        return self._positive_first(largest[weights[largest] > 0].tolist())

    def bar(self, node: int) -> list[BarPart]:
        """Each class's share. For regression, where the prediction lies between the lowest and highest."""
        view = self._view
        if not self._captions.classes:
            # Halved, so that the span cannot overflow.
            low, high = (each / 2 for each in self._captions.answer_range)
            place = (float(view.tree.answers[node, 0]) / 2 - low) / (high - low) if high > low else 1.0
            return [BarPart(self.of_class(0), max(place, _LEAST_BAR))]
        shares = view.class_weights[node] / view.weight[node]
        parts = [BarPart(self.of_class(at), float(shares[at])) for at in self.largest_classes(node)]
        rest = 1 - sum(part.share for part in parts)
        return [*parts, BarPart(_REST, rest)] if rest > 1e-6 else parts

    def legend(self) -> list[tuple[str, str]]:
        """Colours, and what they stand for."""
        classes = self._captions.classes
        if not classes:
            low, high = self._captions.answer_range
            return [(self.of_class(0), f"bars: {number(low, high - low)} to {number(high, high - low)}")]
        shown = self._positive_first(list(range(len(classes))))[: len(_PALETTE)]
        legend = [(self.of_class(at), classes[at] + " (positive)" * (at == self._positive)) for at in shown]
        rest = len(classes) - len(shown)
        return [*legend, (_REST, f"… {rest:,} more")] if rest else legend

    def _positive_first(self, classes: list[int]) -> list[int]:
        return sorted(classes, key=lambda index: index != self._positive)
