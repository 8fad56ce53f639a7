"""Two ways in which SQL joins the parts of a blended row: by adding them, or by keeping the largest."""

import math
from collections.abc import Mapping
from typing import Protocol

from sparktree.core.arrays import Array
from sparktree.explain.view import HANDICAP
from sparktree.export.sql.dialect import Dialect

#: The nodes where a row ends, each with its share of the row.
Ends = Mapping[int, float]

#: Costs are whole numbers of this unit. Times as many nodes as any engine takes, they fit 63 bits.
_COST_UNIT, _HIGHEST_COST = 2.0**-40, 16


class Mixer(Protocol):
    """Writes the terms of a blend, and joins them."""

    #: The term for a branch that gets no part of the row.
    nothing: str

    def of_ends(self, ends: Ends) -> str:
        """Writes the term for a row that ends at these nodes."""

    def shared(self, term: str, share: float, when: str) -> str:
        """Writes a term that gets only a share of the row `when` that condition holds."""

    def join(self, terms: list[str], indent: str) -> str:
        """Joins the terms of one split's branches. `indent` starts each new line."""


class Sum(Mixer):
    """Adds up the nodes' `values`, of shape (nodes,), each times its share of the row."""

    nothing = "0"

    def __init__(self, sql: Dialect, values: Array) -> None:
        self._sql, self._values = sql, values

    def of_ends(self, ends: Ends) -> str:
        """Writes one number: the sum of these nodes' values, each times its share."""
        return self._sql.double(sum(share * self._values[node] for node, share in ends.items()))

    def shared(self, term: str, share: float, when: str) -> str:
        """Multiplies the term by the share `when` that condition holds."""
        return f"CASE WHEN {when} THEN {self._sql.double(share)} ELSE 1 END * {term}"

    def join(self, terms: list[str], indent: str) -> str:
        """Adds up the terms."""
        return self._sql.chain(terms, indent)


class Largest(Mixer):
    """Finds the node with the largest share of the row.

    A share costs minus its logarithm, so costs add along a path, and the least cost is the largest share.
    A term is one integer, cost × nodes + node, so that the least term also tells its node.
    """

    nothing = str(2**63 - 1)

    def __init__(self, sql: Dialect, nodes: int) -> None:
        self._sql, self._nodes = sql, nodes

    def of_ends(self, ends: Ends) -> str:
        """Writes the term of the node with the largest share, and among equal shares of the first."""
        terms = (self._cost(share * (1 - HANDICAP * node)) + node for node, share in ends.items())
        return str(min(terms, default=self.nothing))

    def shared(self, term: str, share: float, when: str) -> str:
        """Adds the share's cost to the term `when` that condition holds."""
        return f"CASE WHEN {when} THEN {self._sql.cast(str(self._cost(share)), 'bigint')} ELSE 0 END + {term}"

    def join(self, terms: list[str], indent: str) -> str:
        """Takes the least of the terms, which is that of the largest share."""
        return terms[0] if len(terms) == 1 else f"LEAST({f',{indent}'.join(terms)})"

    def node_of(self, term: str) -> str:
        """Writes the node that a term stands for."""
        return self._sql.cast(f"MOD({term}, {self._nodes})", "int")

    def _cost(self, share: float) -> int:
        return round(-math.log(max(share, math.exp(-_HIGHEST_COST))) / _COST_UNIT) * self._nodes
