"""The SQL filters that select the rows of a tree's nodes, for its rules and its page."""

from dataclasses import replace

from sparktree.core.fitted import FittedModel
from sparktree.explain.conditions import Condition, Path
from sparktree.export.indexed import Indexed, indexed_sources, is_indexed, refuse_indexed
from sparktree.export.sql.dialect import Dialect


class Filters:
    """Writes a tree's conditions in one dialect, and reads each indexed feature as `indexed` says.

    A tree can be read without `indexed`. Only the filters that would need it are withheld.
    """

    def __init__(self, tree: FittedModel, dialect: Dialect, indexed: Indexed | None = None) -> None:
        self._dialect, self._sources = dialect, indexed_sources(tree, indexed)

    def _can_write(self, condition: Condition) -> bool:
        """Tells whether it is known what the column of the condition's feature holds."""
        return not is_indexed(condition.feature) or condition.feature.name in self._sources

    def filter(self, path: Path) -> str:
        """Returns the SQL that is true of the rows on a path. It refuses if that needs more of `indexed`."""
        refuse_indexed([each.feature for each in path if not self._can_write(each)])
        read = (replace(each, feature=self._sources.get(each.feature.name, each.feature)) for each in path)
        return self._dialect.filter(tuple(read))

    def filter_or_none(self, path: Path) -> str | None:
        """Like `filter`, but returns None where that would refuse."""
        return self.filter(path) if all(map(self._can_write, path)) else None
