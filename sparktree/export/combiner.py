"""The step that all exports share: from the sums of the trees' values to a probability or a prediction.

It writes what `core.combination` and `core.decision` compute, as text in the exporter's language.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from sparktree.core.decision import THRESHOLD_SLACK, TIE, class_scores
from sparktree.core.fitted import FittedModel
from sparktree.export.outputs import Output

#: Writes an expression, given the text that stands for each of some numbers.
Body = Callable[[list[str]], str]
#: For some columns of the model's `answers`, the expression that adds them up over the trees.
Sums = Mapping[int, str]

#: PostgreSQL raises an error when an exponential overflows or underflows, so exponents stay within this.
_LARGEST_EXPONENT = 600


class Language(Protocol):
    """The little arithmetic that an exporter must be able to write."""

    def double(self, value: float) -> str:
        """Writes a number."""

    def apply(self, operator: str, *operands: str) -> str:
        """Writes one of +, -, *, /, >, >=, EXP, GREATEST and LEAST. + and the last two take any number."""

    def choose(self, whens: Sequence[tuple[str, str]], otherwise: str) -> str:
        """Writes the result of the first (condition, result) pair that holds."""

    def let(self, name: str, values: Sequence[str], body: Body) -> str:
        """Writes `body` so that each number is worked out once, however often the body uses it."""


class Combiner:
    """Writes a model's answer from the sums of its trees.

    If the answer needs one sum, that expression is written only once. If it needs several, they may be
    repeated.
    """

    def __init__(self, model: FittedModel, language: Language) -> None:
        self._model, self._rule, self._language = model, model.combination, language
        self._apply, self._double = language.apply, language.double

    def columns(self, wanted: Output) -> list[int]:
        """Lists the columns of the model's `answers` whose sums this output needs."""
        outputs = len(self._rule.base)
        if self._rule.link == "softmax" or outputs == 1:
            return list(range(outputs))
        if wanted.kind == "number":
            return [wanted.column]
        # Of two probabilities, the second tells the first.
        return [1] if outputs == 2 else list(range(outputs))

    def number(self, sums: Sums, column: int) -> str:
        """Writes the probability of the class at this position, or the predicted number."""
        link = self._rule.link
        if link == "softmax":
            return self.with_probabilities(sums, lambda probabilities: probabilities[column])
        if link == "logistic":
            return self._logistic(self._margin(sums, 0), column)
        margin = self._margin(sums, column)
        return self._apply("EXP", margin) if link == "log" else margin

    def with_probabilities(self, sums: Sums, body: Body) -> str:
        """Writes `body`, which is given each class's probability."""
        if self._rule.link == "softmax":
            return self._softmax([self._margin(sums, column) for column in sums], body)
        if len(self._model.classes) != 2:
            return self._language.let("chances", [self._margin(sums, column) for column in sums], body)

        def with_first(second: list[str]) -> str:
            rest = self._apply("-", self._double(1), *second)
            return body([self._apply("GREATEST", rest, self._double(0)), *second])

        return self._language.let("chances", [self.number(sums, 1)], with_first)

    def prediction(self, sums: Sums, labels: Sequence[str]) -> str:
        """Writes the predicted class. `labels` holds the expression for each class."""
        if len(labels) == 1:
            return labels[0]
        if len(labels) == 2 and (comparison := self._when_second_class()):
            sign, cutoff = comparison
            is_second = self._apply(sign, self.number(sums, 1), self._double(cutoff))
            return self._language.choose([(is_second, labels[1])], labels[0])
        return self.with_probabilities(sums, partial(self.decide, labels))

    def decide(self, labels: Sequence[str], probabilities: list[str]) -> str:
        """Writes the class that the model picks from these probabilities, by its costs or its threshold."""
        model, language = self._model, self._language
        if model.costs is not None:
            scores = [self._weighted_sum(probabilities, gains) for gains in self._gains().T.tolist()]
            return language.let("scores", scores, partial(first_best, language, labels))
        if model.threshold is None or model.positive_index is None or len(labels) == 1:
            return first_best(language, labels, probabilities)
        positive = model.positive_index
        others = [index for index in range(len(labels)) if index != positive]
        best = first_best(language, [labels[at] for at in others], [probabilities[at] for at in others])
        reached = self._apply(">=", probabilities[positive], self._double(model.threshold - THRESHOLD_SLACK))
        return language.choose([(reached, labels[positive])], best)

    def _when_second_class(self) -> tuple[str, float] | None:
        """Returns the sign and the number to which the second of two classes' probability is compared.

        That class is predicted when the comparison holds. The result is None for costs that reward mistakes.
        """
        model = self._model
        if model.threshold is not None:
            cutoff = model.threshold - THRESHOLD_SLACK
            return (">=", cutoff) if model.positive_index else (">", 1 - cutoff)
        # The second class's lead in score runs in a straight line, from probability 0 to probability 1.
        at_zero, at_one = np.diff(self._gains())[:, 0].tolist()
        return (">", (TIE - at_zero) / (at_one - at_zero)) if at_one > at_zero else None

    def _gains(self) -> np.ndarray:
        """Returns the matrix by which probabilities become scores, with shape (actual, predicted)."""
        return class_scores(np.eye(len(self._model.classes)), self._model.costs)

    def _weighted_sum(self, values: Sequence[str], factors: Sequence[float]) -> str:
        pairs = zip(values, map(self._double, factors), strict=True)
        return self._apply("+", *(self._apply("*", *pair) for pair in pairs))

    def _margin(self, sums: Sums, column: int) -> str:
        margin, base, divisor = sums[column], float(self._rule.base[column]), self._rule.divisor
        if divisor != 1:
            margin = self._apply("/", margin, self._double(divisor))
        return self._apply("+", self._double(base), margin) if base else margin

    def _logistic(self, log_odds: str, column: int) -> str:
        model, one = self._model, self._double(1)
        reach = np.abs(model.answers).max() * model.num_trees + abs(self._rule.base[0])
        if reach > _LARGEST_EXPONENT:
            log_odds = self._apply("GREATEST", log_odds, self._double(-_LARGEST_EXPONENT))
            log_odds = self._apply("LEAST", log_odds, self._double(_LARGEST_EXPONENT))
        against = self._apply("-", self._double(0), log_odds) if column else log_odds
        return self._apply("/", one, self._apply("+", one, self._apply("EXP", against)))

    def _softmax(self, margins: list[str], body: Body) -> str:
        apply, let = self._apply, self._language.let

        def with_margins(margins: list[str]) -> str:
            return let("peak", [apply("GREATEST", *margins)], partial(with_peak, margins))

        def with_peak(margins: list[str], peak: list[str]) -> str:
            lowest = self._double(-_LARGEST_EXPONENT)
            powers = [apply("EXP", apply("GREATEST", apply("-", each, *peak), lowest)) for each in margins]
            return let("powers", [*powers, apply("+", *powers)], with_powers)

        def with_powers(powers_and_total: list[str]) -> str:
            *powers, total = powers_and_total
            return body([apply("/", power, total) for power in powers])

        return let("margins", margins, with_margins)


def first_best(language: Language, labels: Sequence[str], scores: Sequence[str], tie: float = TIE) -> str:
    """Writes the first of the labels whose score is within `tie` of the highest."""

    def first_to_reach(lowest: list[str]) -> str:
        reached = [language.apply(">=", score, *lowest) for score in scores[:-1]]
        return language.choose(list(zip(reached, labels, strict=False)), labels[-1])

    if len(labels) == 1:
        return labels[0]
    highest = language.apply("GREATEST", *scores)
    return language.let("lowest", [language.apply("-", highest, language.double(tie))], first_to_reach)
