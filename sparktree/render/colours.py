"""The colours, bars and legend, the same in every picture."""

import numpy as np

from sparktree.explain.captions import Captions
from sparktree.explain.display import number

#: The colour of the positive class, which no other class has.
WARNING = "#d1362f"
_PALETTE = (
    *("#3b78c3", "#3d9f6f", "#8d6bc1", "#c9a81f", "#2fa8b8", "#ee8a2f", "#d877b0", "#8f6b4f", "#7fa032"),
    *("#9dc0ec", "#f6c08c", "#96d6b2", "#c7b4e8", "#1d6672", "#e8dc78", "#8e2f68", "#cdb39c", "#27407f"),
    *("#f0a6aa", "#56606e"),
)
_REST = "#aab2bd"
_LEAST_BAR = 0.03
_LIGHTEST, _DEEPEST = 0.08, 0.36


def colour_at(place: int) -> str:
    """Returns the colour of the class or the line at this place in a list. Past twenty, colours repeat."""
    return _PALETTE[place % len(_PALETTE)]


class Colours:
    """Chooses the colours of one tree's classes and nodes. Each is given as "#rrggbb"."""

    def __init__(self, captions: Captions) -> None:
        self._captions, self._view = captions, captions.view
        self._positive = captions.positive
        self._highest_lift = float(self._captions.lifts.max())

    def of_class(self, index: int) -> str:
        """Returns the colour of the class with this index."""
        if index == self._positive:
            return WARNING
        return colour_at(index - (self._positive is not None and index > self._positive))

    def of_prediction(self, node: int) -> str:
        """Returns the colour of the class that a node predicts."""
        return self.of_class(self._view.decisions[node] if self._captions.classes else 0)

    def tint(self, node: int) -> tuple[str, float]:
        """Returns the colour and the opacity of a leaf's box.

        A rare class may be predicted nowhere, so every node with more than its share of it is marked.
        """
        lift = float(self._captions.lifts[node])
        if self._positive is None or lift <= 1:
            return self.of_prediction(node), _LIGHTEST
        return WARNING, _LIGHTEST + (_DEEPEST - _LIGHTEST) * (lift - 1) / (self._highest_lift - 1)

    def largest_classes(self, node: int) -> list[int]:
        """Lists the classes that a node's bar has room for: the positive one first, then in their order."""
        weights = self._captions.class_weights[node]
        largest = np.sort(np.argsort(-weights, kind="stable")[: len(_PALETTE)])
        return self._positive_first(largest[weights[largest] > 0].tolist())

    def bar(self, node: int) -> list[tuple[str, float]]:
        """Returns the colour and the length of each part of a node's bar, as a share of the whole bar.

        The parts are the observed shares of the classes. For regression, one part shows where the prediction
        lies between the lowest and the highest.
        """
        captions = self._captions
        if not captions.classes:
            # Halved, so that the span cannot overflow.
            low, high = (each / 2 for each in captions.estimate_range)
            place = (float(captions.estimates[node]) / 2 - low) / (high - low) if high > low else 1.0
            return [(self.of_class(0), max(place, _LEAST_BAR))]
        shares = captions.class_weights[node] / captions.weight[node]
        parts = [(self.of_class(at), float(shares[at])) for at in self.largest_classes(node)]
        rest = 1 - sum(share for _, share in parts)
        return [*parts, (_REST, rest)] if rest > 1e-6 else parts

    def legend(self) -> list[tuple[str, str]]:
        """Lists the colours, each with what it stands for."""
        classes = self._captions.classes
        if not classes:
            low, high = self._captions.estimate_range
            return [
                (self.of_class(0), f"bars run from {number(low, high - low)} to {number(high, high - low)}")
            ]
        shown = self._positive_first(list(range(len(classes))))[: len(_PALETTE)]
        legend = [(self.of_class(at), classes[at] + " (positive)" * (at == self._positive)) for at in shown]
        rest = len(classes) - len(shown)
        return [*legend, (_REST, f"… {rest:,} more")] if rest else legend

    def _positive_first(self, classes: list[int]) -> list[int]:
        return sorted(classes, key=lambda index: index != self._positive)
