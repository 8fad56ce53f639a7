"""Each training row's prediction by those of a forest's trees that did not draw it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.any_table import AnyTable, Batches
from sparktree.core.arrays import Array
from sparktree.core.cores import row_ranges
from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature
from sparktree.core.values import to_numbers
from sparktree.data.block import Block
from sparktree.data.encode import category_codes
from sparktree.data.pieces import in_its_type
from sparktree.data.schema import TableColumn
from sparktree.learn.forest.fit import Bags
from sparktree.learn.forest.votes import Votes
from sparktree.loading import predictor_and_rows

#: So many pairs of a row and a tree are worked on at a time.
_PAIRS_AT_ONCE = 2_000_000


def out_of_bag_predictions(model: Any, rows: Any, *, columns: Sequence[str] | None = None) -> Any:
    """Predicts each of a forest's training rows with only the trees that did not draw it.

    These predictions are as honest as cross-validated ones, and need no further training. `rows` is the
    training table, or any part of it in any order, with its label and weights. The new columns are
    `oob_prediction` and, for classes, `oob_probability`. A Spark DataFrame is returned with them added. For
    any other table the result is an Arrow table of them alone. A row that every tree drew gets nulls.

    The forest must come straight from `fit`, since a saved one no longer knows its draws.
    """
    forest, rows = predictor_and_rows(model, rows)
    if forest.bags is None:
        raise SparktreeError(
            "Out-of-bag predictions need a forest of several trees that comes straight from `fit`. "
            "A model file does not record which rows each tree drew."
        )
    table, label = AnyTable(rows, columns), forest.spec.label
    features = [*forest.bags.profile.spec.features, Feature(label.name, label.dtype, False)]
    if weights := forest.bags.weight_column:
        features.append(Feature(weights, table.dtype(weights), False))
    types = {"oob_prediction": "double" if forest.is_regression else label.dtype}
    if not forest.is_regression:
        types["oob_probability"] = "array<double>"
    return table.map(features, partial(_predict, table.share(forest), forest.bags, features), types)


def _predict(
    get_forest: Callable[[], FittedModel], bags: Bags, features: list[Feature], batches: Batches
) -> Iterator[list[pa.Array]]:
    forest = get_forest()
    for raw, rows in batches:
        arrays = [
            in_its_type(values, TableColumn((each.name,), each.dtype))
            for values, each in zip(raw, features, strict=True)
        ]
        codes, block = (
            forest.encode([arrays[at] for at in forest.used_indices], rows),
            _as_trained(bags, arrays),
        )
        answers, is_unjudged = np.zeros((rows, forest.answers.shape[1])), np.zeros(rows, bool)
        for some in row_ranges(rows, max(1, _PAIRS_AT_ONCE // forest.num_trees)):
            votes = Votes(forest.scorer, codes[:, some], bags.bagging.left_out(block.part(some)))
            answers[some], is_unjudged[some] = (
                votes.answers(forest.answers, bool(forest.classes)),
                votes.voters == 0,
            )
        yield _outputs(forest, answers, is_unjudged)


def _as_trained(bags: Bags, arrays: list[pa.Array]) -> Block:
    """Encodes the features, label and weights as training did, since the draws depend on those codes."""
    profile = bags.profile
    label, *weights = arrays[len(profile.codebooks) :]
    codes = [book.codes(values) for book, values in zip(profile.codebooks, arrays, strict=False)]
    if profile.classes is None:
        labels = to_numbers(label).astype(np.float64).clip(*profile.totals.label_range)
    else:
        labels = np.maximum(category_codes(label, profile.classes), 1) - 1
    return Block(
        np.array(codes, np.uint32), labels, *(to_numbers(each).astype(np.float64) for each in weights)
    )


def _outputs(forest: FittedModel, answers: Array, is_null: Array) -> list[pa.Array]:
    if forest.is_regression:
        return [pa.array(answers[:, 0], mask=is_null)]
    classes = pa.array(forest.classes, arrow_type(forest.spec.label.dtype))
    offsets = pa.array(np.arange(len(answers) + 1) * len(classes), pa.int32())
    probabilities = pa.ListArray.from_arrays(offsets, answers.ravel())
    rows = pa.array(np.arange(len(answers)), mask=is_null)
    return [classes.take(forest.decide(answers)).take(rows), probabilities.take(rows)]
