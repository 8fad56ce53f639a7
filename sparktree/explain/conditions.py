"""What a branch asks of a row, and what a whole path asks once its splits are merged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sparktree.core.spec import Feature
from sparktree.explain.display import listed, show

EVERY_ROW = "all rows"
#: Up to this many categories are named, even where those left out are fewer.
_SHORT_LIST = 6


@dataclass(frozen=True, eq=False, repr=False)
class Condition:
    """Says which values of one feature pass. With no other field set, all pass but missing ones."""

    feature: Feature
    above: Any = None
    at_most: Any = None
    #: Only these categories pass. If the tuple is empty, no value does.
    categories: tuple[Any, ...] | None = None
    #: All categories but these pass, whether or not they were seen in training.
    excluded: tuple[Any, ...] = ()
    #: Whether a missing value passes too.
    missing: bool = False

    def narrowed(self, later: Condition) -> Condition:
        """Merges this condition with a later one on the same feature."""
        both, missing = (self, later), self.missing and later.missing
        above = max((each.above for each in both if each.above is not None), default=None)
        at_most = min((each.at_most for each in both if each.at_most is not None), default=None)
        if above is not None and at_most is not None and above >= at_most:
            return Condition(self.feature, categories=(), missing=missing)
        if self.categories is not None:
            return Condition(self.feature, categories=later._passing(self.categories), missing=missing)
        if later.categories is not None:
            return Condition(self.feature, categories=self._passing(later.categories), missing=missing)
        excluded = tuple(sorted({*self.excluded, *later.excluded}))
        return Condition(self.feature, above, at_most, None, excluded, missing)

    def _passing(self, categories: Sequence[Any]) -> tuple[Any, ...]:
        if self.categories is not None:
            return tuple(filter(set(self.categories).__contains__, categories))
        excluded = set(self.excluded)
        return tuple(each for each in categories if each not in excluded)

    @cached_property
    def text(self) -> str:
        """The condition in words, such as "30 < age <= 60" or "plan = basic or missing"."""
        name = show(self.feature.name)
        if self.categories == () and self.missing:
            return f"{name} is missing"
        return self._of_values(name) + " or missing" * self._mentions_missing

    @property
    def term(self) -> str:
        """The text, in brackets if it holds an "or", so that it can stand beside an "and"."""
        return f"({self.text})" if self._mentions_missing and self.categories != () else self.text

    @property
    def _mentions_missing(self) -> bool:
        """Where training met no missing value, "or missing" would only clutter the words. SQL keeps it."""
        return self.missing and self.feature.missing_share != 0

    def _of_values(self, name: str) -> str:
        if self.categories is not None:
            return self._listing(name, self.categories, "=", "in")
        if self.excluded:
            known = len(self.feature.values) - len(self.excluded)
            # An unseen category goes where a missing value goes, so "or missing" stands for both.
            if self.missing and 0 < known <= max(_SHORT_LIST, len(self.excluded)):
                return self._listing(name, self._passing(self.feature.values), "=", "in")
            return self._listing(name, self.excluded, "!=", "not in")
        family = self.feature.family
        if self.at_most is not None:
            lower = "" if self.above is None else f"{show(self.above, family)} < "
            return f"{lower}{name} <= {show(self.at_most, family)}"
        return f"{name} is not missing" if self.above is None else f"{name} > {show(self.above, family)}"

    def _listing(self, name: str, values: Sequence[Any], for_one: str, for_many: str) -> str:
        names = listed(values, self.feature.family)
        return f"{name} {for_one} {names}" if len(values) == 1 else f"{name} {for_many} {{{names}}}"

    def __repr__(self) -> str:
        return self.text


#: One condition for each feature that is split on the way to a node, in the order of their first splits.
Path = tuple[Condition, ...]


def extended(path: Path, condition: Condition) -> Path:
    """Adds a condition to a path, and merges it with any earlier one on the same feature."""
    for at, earlier in enumerate(path):
        if earlier.feature is condition.feature:
            return (*path[:at], earlier.narrowed(condition), *path[at + 1 :])
    return (*path, condition)


def path_text(path: Path) -> str:
    """Spells a path as its conditions, joined by "and"."""
    if len(path) == 1:
        return path[0].text
    return " and ".join(condition.term for condition in path) or EVERY_ROW
