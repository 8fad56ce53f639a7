"""What the scoring UDF can return for batches of coded rows.

The command line scores local files with this too, so it imports no pyspark.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.decision import class_index
from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError, TreeOnlyError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF
from sparktree.core.routing import Instances
from sparktree.explain.causes import strongest_causes
from sparktree.explain.contributions import contribution_names, contributions
from sparktree.explain.reasons import leaves, reasons
from sparktree.metrics.drift import Watch, pack_traffic

#: Some rows: their codes, with shape (used features, rows), and the columns that those were made from.
Coded = tuple[Array, Sequence[Any]]


def check_outputs(model: FittedModel, outputs: list[str], contributions_of: Any) -> None:
    """Refuses outputs that this kind of model cannot give, and a class that it does not have."""
    if "leaf" in outputs and model.kind != "tree":
        raise TreeOnlyError("A row's leaf")
    if contributions_of is not None:
        if "contributions" not in outputs and ("reason" not in outputs or model.kind == "tree"):
            raise SparktreeError("contributionsClass needs contributionsCol, or an ensemble's reasonCol.")
        class_index(model.spec.label, contributions_of, "contributionsClass")


def score_batches(
    model: FittedModel, batches: Iterable[Coded], outputs: Sequence[str], explained_class: Any = None
) -> Iterator[pa.StructArray]:
    """Scores the batches of one task."""
    per_row = [output for output in outputs if output != "traffic"]
    marked = _with_traffic(model, batches) if "traffic" in outputs else ((coded, None) for coded in batches)
    for coded, traffic in marked:
        batch = _Batch(model, coded, explained_class, looks_up="plain_leaf" in outputs)
        arrays = {output: getattr(batch, output)() for output in per_row} | {"traffic": traffic}
        yield pa.StructArray.from_arrays([arrays[output] for output in outputs], list(outputs))


def _with_traffic(model: FittedModel, batches: Iterable[Coded]) -> Iterator[tuple[Coded, pa.Array]]:
    """Yields each batch with a column that carries the counts for the drift check.

    The counts so far go into the first row of a batch that is the last, or that comes before an empty one.
    All other rows hold null.
    """
    watch = Watch(model)
    traffic = watch.nothing()
    for coded, following in pairwise(chain(batches, [None])):
        assert coded is not None
        codes, _ = coded
        traffic += watch.count(codes)
        column = pa.nulls(codes.shape[1], pa.string())
        if len(column) and (following is None or not following[0].shape[1]):
            column = pa.concat_arrays([pa.array([pack_traffic(traffic)]), column[1:]])
            traffic = watch.nothing()
        yield coded, column


class _Batch:
    """One method for each output that is about a row."""

    def __init__(self, model: Any, coded: Coded, explained_class: Any, looks_up: bool) -> None:
        """Holds one batch of coded rows.

        With `looks_up`, the caller finds the answer of each row that has a `plain_leaf` itself. Answers are
        then worked out only for the other rows.
        """
        self._model, (self._codes, self._columns), self._rows = model, coded, coded[0].shape[1]
        self._explained_class, self._looks_up = explained_class, looks_up

    @cached_property
    def _stops(self) -> Array:
        """The node of a single tree at which each row ends, or starts to be blended."""
        return self._model.scorer.router.slide(self._codes, Instances.at_root(self._rows))

    @cached_property
    def _needs_answer(self) -> Array:
        """Marks the rows that get a prediction here."""
        return self._model.nodes.kind[self._stops] != LEAF if self._looks_up else np.ones(self._rows, bool)

    @cached_property
    def _answers(self) -> Array:
        return self._model.answer(self._codes[:, self._needs_answer] if self._looks_up else self._codes)

    def prediction(self) -> pa.Array:
        """Returns the predicted class or number."""
        model = self._model
        if model.is_regression:
            return self._in_place(pa.array(self._answers[:, 0]))
        classes = pa.array(model.classes, arrow_type(model.spec.label.dtype))
        return self._in_place(classes.take(model.decide(self._answers)))

    def probabilities(self) -> pa.Array:
        """Returns a list of probabilities, in the order of the classes."""
        return self._in_place(pa.ListArray.from_arrays(_offsets(self._answers), self._answers.reshape(-1)))

    def plain_leaf(self) -> pa.Array:
        """Returns the leaf of each row whose answer is simply that leaf's."""
        return pa.array(self._stops, pa.int32(), mask=self._needs_answer)

    def leaf(self) -> pa.Array:
        """Returns the node that takes the largest share of the row."""
        return pa.array(leaves(self._model, self._codes), pa.int32())

    def reason(self) -> pa.Array:
        """Returns a tree's path in words, or an ensemble's strongest causes."""
        if self._model.kind == "tree":
            return pa.array(reasons(self._model, self._codes), pa.string())
        causes = strongest_causes(self._model, self._codes, self._columns, for_class=self._explained_class)
        return pa.array(causes, pa.string())

    def contributions(self) -> pa.Array:
        """Returns a map from each feature to its Shapley contribution."""
        names = contribution_names(self._model)
        values = contributions(self._model, self._codes, self._explained_class)
        keys = pa.array(names).take(np.tile(np.arange(len(names)), self._rows))
        return pa.MapArray.from_arrays(_offsets(values), keys, values.reshape(-1))

    def _in_place(self, answered: pa.Array) -> pa.Array:
        """Spreads the values of the rows that needed an answer over all the rows, with nulls between."""
        if not self._looks_up:
            return answered
        return answered.take(pa.array(np.cumsum(self._needs_answer) - 1, mask=~self._needs_answer))


def _offsets(matrix: Array) -> Array:
    """Returns where each row of a matrix starts when it is flattened, and where the last one ends."""
    return np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
