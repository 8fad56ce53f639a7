"""Writes one feature of a scorecard as a short CASE that gives its points."""

from collections import defaultdict

from sparktree.core.arrays import Array
from sparktree.core.spec import Feature
from sparktree.export.sql.dialect import Dialect


def points_case(sql: Dialect, feature: Feature, points: Array) -> str:
    """Writes `points`, which are those of a missing value, of each category or cut, and of any other value.

    Categories, or neighbouring ranges, that have equal points share a line.
    """
    if_missing, *if_listed, otherwise = map(sql.double, points.tolist())
    if feature.categorical:
        groups = defaultdict(list)
        for category, own in zip(feature.values, if_listed, strict=True):
            groups[own].append(category)
        whens = [(sql.is_in(feature, group), own) for own, group in groups.items() if own != otherwise]
    else:
        steps = zip(feature.values, if_listed, [*if_listed[1:], otherwise], strict=False)
        whens = [(sql.at_most(feature, cut), own) for cut, own, above in steps if own != above]
    if if_missing != otherwise:
        whens.insert(0, (sql.is_missing(feature), if_missing))
    return sql.choose(whens, otherwise)
