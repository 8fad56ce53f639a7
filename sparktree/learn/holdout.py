"""Tallies validation rows, which are coded as scoring codes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparktree.core.coding import Coder, code_columns
from sparktree.core.nodes import Nodes
from sparktree.core.spec import Feature, Spec
from sparktree.data.block import Block
from sparktree.data.pieces import TablePiece
from sparktree.data.profile import Profile
from sparktree.learn.count.arrivals import at_root
from sparktree.learn.count.node_counts import count_visits
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.objective import ClassCounts, Objective
from sparktree.settings import Settings


@dataclass(frozen=True)
class Holdout:
    """A grown tree, ready to have validation rows sent down it."""

    spec: Spec
    nodes: Nodes
    objective: Objective
    #: The same tree, for rows that are coded as the training rows are.
    binned: Nodes

    def count_block(self, block: Block) -> KeyedSums:
        """Returns the counts of rows that were held out from the encoded training rows."""
        return count_visits(self.binned, block, at_root(block), self.objective)

    def count_marked(self, pieces: Iterable[TablePiece], profile: Profile) -> Iterator[KeyedSums]:
        """Yields the counts of the rows that the validation indicator marks, piece by piece."""
        return (self._count(marked, profile) for piece in pieces if len(marked := piece.validation()))

    def _count(self, piece: TablePiece, profile: Profile) -> KeyedSums:
        columns = list(piece.features())
        kept = [columns[codebook.column] for codebook in profile.codebooks]
        codes = code_columns(self._coders[:-1], kept, len(piece))
        has_classes = isinstance(self.objective, ClassCounts)
        labels = self._coders[-1](piece.label) - 1 if has_classes else profile.labels_of(piece)
        block = Block(codes, labels, piece.numbers("weight"), piece.numbers("frequency"))
        if has_classes:  # A class that training never saw is an error whatever is pruned.
            block = block.take(np.flatnonzero(labels < self.objective.outputs))
        return count_visits(self.nodes, block, at_root(block), self.objective)

    @cached_property
    def _coders(self) -> list[Coder]:
        label = self.spec.label
        return [
            Coder(each)
            for each in (*self.spec.features, Feature(label.name, label.dtype, True, label.classes))
        ]


def holds_out_a_share(settings: Settings) -> bool:
    """Tells whether the validation rows are drawn from the encoded rows, and not marked by a column."""
    return settings.needs_validation and not settings.validationIndicatorCol
