"""Writes the SQL for a row that blends: one that lacks a value, and so goes down every branch of a split.

Each input is first cleaned, so that NaN and a category never seen in training are null.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from sparktree.core.dtypes import NUMBERS
from sparktree.core.spec import Feature
from sparktree.explain.view import Branch, Split, TreeView
from sparktree.export.limits import require_within
from sparktree.export.sql.dialect import Dialect
from sparktree.export.sql.mixers import Largest, Mixer, Sum
from sparktree.export.sql.plain import indent_of, split_case


class BlendWriter:
    """Writes one expression, and gathers the cleaned inputs that it reads."""

    def __init__(self, sql: Dialect) -> None:
        self._sql = sql
        self._fields: dict[str, str] = {}
        self._operands: dict[tuple[str, bool], str] = {}

    def sum(self, trees: Sequence[TreeView]) -> str:
        """Writes the sum of the trees' numbers. Each is the mean of the row's ends, by their shares."""
        blends = [self._blend(tree, Sum(self._sql, tree.tree.answers[:, 0])) for tree in trees]
        return self._with_inputs(self._sql.add_up(blends))

    def leaf(self, tree: TreeView) -> str:
        """Writes the number of the node that gets the largest share of the row."""
        largest = Largest(self._sql, len(tree))
        return self._with_inputs(largest.node_of(self._blend(tree, largest)))

    def _with_inputs(self, body: str) -> str:
        require_within(self._sql.max_inputs, len(self._fields), "inputs", self._sql.title)
        return self._sql.with_row(self._fields, body) if self._fields else body

    def _blend(self, tree: TreeView, mixer: Mixer) -> str:
        """Writes one tree's expression for a row that may blend.

        A split has one term for each branch that leads to another split, and one for all its leaves.
        """

        def of_split(split: Split, below: Mapping[int, str]) -> str:
            indent = indent_of(tree, split.node)
            if not split.blends:
                return split_case(self._sql, split, below, self._takes, indent)
            inner = [branch for branch in split.branches if not tree.is_leaf[branch.child]]
            terms = [self._deeper(split, each, f"({indent}  {below[each.child]})", mixer) for each in inner]
            if len(inner) < len(split.branches) or split.can_stay:
                terms.insert(0, self._ending(tree, split, below, mixer))
            return mixer.join(terms, indent)

        return tree.fold(lambda leaf: mixer.of_ends({leaf: 1.0}), of_split)

    def _ending(self, tree: TreeView, split: Split, below: Mapping[int, str], mixer: Mixer) -> str:
        """Writes the term for the part of a row that ends at this split, or at one of its leaves."""
        leaves = {branch.child: branch.share for branch in split.branches if tree.is_leaf[branch.child]}
        whens = [(f"{self._cleaned(split.feature)} IS NULL", mixer.of_ends(leaves))]
        whens += [
            (self._takes(split, branch), below[branch.child] if branch.child in leaves else mixer.nothing)
            for branch in split.branches
        ]
        stays = mixer.of_ends({split.node: 1.0}) if split.can_stay else ""
        return self._sql.choose(whens, stays, indent_of(tree, split.node))

    def _deeper(self, split: Split, branch: Branch, subtree: str, mixer: Mixer) -> str:
        """Writes the term for the part of a row that goes on to another split."""
        term = mixer.shared(subtree, branch.share, when=f"{self._cleaned(split.feature)} IS NULL")
        return f"CASE WHEN NOT ({self._takes(split, branch)}) THEN {mixer.nothing} ELSE {term} END"

    def _takes(self, split: Split, branch: Branch) -> str:
        """Writes whether the row takes this branch. That is null for a row that blends."""
        feature, sql = split.feature, self._sql
        if split.asks_missing:
            return self._field(feature, True, sql.is_missing)
        if branch.operator == "in":
            return sql.is_in(feature, branch.value, self._cleaned(feature))
        compare = sql.at_most if branch.operator == "<=" else sql.above
        return compare(feature, branch.value, self._cleaned(feature))

    def _cleaned(self, feature: Feature) -> str:
        return self._field(feature, False, self._clean)

    def _clean(self, feature: Feature) -> str:
        sql = self._sql
        if not feature.categorical and feature.family not in NUMBERS:
            return sql.column(feature)
        known = sql.is_in(feature, feature.values) if feature.categorical else sql.is_present(feature)
        return f"CASE WHEN {known} THEN {sql.column(feature)} END"

    def _field(self, feature: Feature, asks_missing: bool, spell: Callable[[Feature], str]) -> str:
        """Adds an input to the row, under a name that every engine takes, and returns how to read it."""
        if (feature.name, asks_missing) not in self._operands:
            name = re.sub(r"\W", "_", feature.name.casefold()).encode()[:40].decode(errors="ignore") or "_"
            name += " is missing" * asks_missing
            if name in self._fields:
                name += f" {len(self._fields)}"
            self._fields[name] = spell(feature)
            self._operands[feature.name, asks_missing] = self._sql.field(name, self._fields[name])
        return self._operands[feature.name, asks_missing]
