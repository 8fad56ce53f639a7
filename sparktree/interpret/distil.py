"""Distilling: a small tree that is grown on a large model's answers, and not on the labels.

Those answers hold far less noise than the labels do, so the tree's few splits are better chosen.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, round_to, sum_by
from sparktree.core.errors import SparktreeError, SparktreeWarning
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF, Nodes
from sparktree.core.spec import Feature, Spec
from sparktree.core.values import to_numbers
from sparktree.data.rounding import roundest
from sparktree.explain.reasons import leaves
from sparktree.interpret.sample import Sample, sample_rows
from sparktree.learn.adjust.monotone import make_monotone
from sparktree.loading import predictor_and_rows
from sparktree.settings import Settings
from sparktree.tree import Tree

#: With many classes, the splits are chosen by each row's few likeliest ones.
_LIKELIEST_CLASSES = 4
#: An exponential's last bits differ between machines, and must not decide a split or reach the model file.
_PRECISION = 2.0**-30
#: Each row gets up to so many made-up neighbours, as long as they come to no more than so many rows.
_MOST_NEIGHBOURS, _ENOUGH_ROWS = 3, 30_000
#: A neighbour differs from its row in this share of its values.
_SWAPPED_SHARE = 0.08


def check_max_leaves(maxLeaves: Any) -> None:
    """Refuses a size that a distilled tree cannot have. Unlike a grown tree, it must have a limit."""
    if Settings.of({"maxLeaves": maxLeaves}).maxLeaves is None:
        raise SparktreeError("maxLeaves must be a whole number from 1, not None.")


def distil(
    model: Any,
    rows: Any,
    maxLeaves: int = 12,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    columns: Sequence[str] | None = None,
) -> Tree:
    """Returns a Tree of at most `maxLeaves` leaves that follows a model's answers on these rows.

    The rows need no labels. Each leaf answers with the model's mean answer for the rows that reach it, and
    the tree keeps the model's threshold, costs and monotone constraints. `training["fidelity"]` is the share
    of the variance of the model's answers that the tree reproduces on the rows. With classes,
    `training["agreement"]` is the share of the rows for which both predict the same class.
    """
    check_max_leaves(maxLeaves)
    model, rows = predictor_and_rows(model, rows)
    sample = sample_rows(model, rows, None, weightCol, frequencyCol, columns=columns)
    sample = sample.take(np.flatnonzero(sample.weights > 0))
    if not len(sample):
        raise SparktreeError(f"Every row has a weight of 0 in {weightCol!r}.")
    if not model.used_features:
        raise SparktreeError("The model gives every row the same answer, so there is nothing to distil.")

    answers = _answers(model, sample)
    tree = _answering_as(model, _grow_splits(model, _with_neighbours(sample), maxLeaves), sample, answers)
    own_answers = tree.answer(sample.codes(tree))
    training = {
        "maxLeaves": int(maxLeaves),
        "distilled_from": model.kind,
        "fidelity": _fidelity(own_answers, answers, sample.weights),
    }
    if model.classes:
        agrees = tree.decide(own_answers) == model.decide(answers)
        training["agreement"] = round(float(np.average(agrees, weights=sample.weights)), 6)
    return replace(tree, training={**tree.training, **training})


def _answers(model: FittedModel, sample: Sample) -> Array:
    answers = model.answer(sample.codes(model))
    return round_to(answers, _PRECISION * 2.0 ** np.frexp(np.abs(answers).max())[1])


def _with_neighbours(sample: Sample) -> Sample:
    """Adds made-up rows to a small table: copies of its rows, with a few values taken from other rows.

    The model can answer any row, so these cost no labels, and more rows steady the choice of splits.
    """
    copies = int(min(_MOST_NEIGHBOURS, _ENOUGH_ROWS // sample.frequencies.sum()))
    own = np.tile(np.arange(len(sample)), 1 + copies)
    is_made_up, random = np.arange(len(own)) >= len(sample), np.random.default_rng(0)
    values = {}
    for name, column in sample.values.items():
        is_swapped = is_made_up & (random.random(len(own)) < _SWAPPED_SHARE)
        values[name] = column.take(np.where(is_swapped, random.integers(len(sample), size=len(own)), own))
    return replace(sample.take(own), values=values)


def _grow_splits(model: FittedModel, sample: Sample, max_leaves: int) -> Tree:
    """Grows a `cart` tree on the model's answers.

    A predicted number is simply a regression label. With classes, a row appears once for each likely class,
    weighted by its probability, so that the splits lower the log loss against the model's probabilities.
    """
    answers = _answers(model, sample)
    if model.classes:
        likeliest = np.argsort(-answers, axis=1, kind="stable")[:, :_LIKELIEST_CLASSES]
        positions, labels = np.repeat(np.arange(len(sample)), likeliest.shape[1]), likeliest.ravel()
        weights = sample.weights[positions] * answers[positions, labels]
        positive = model.positive_index if model.positive_index in labels[weights > 0] else None
        task: dict[str, Any] = {"impurity": "entropy", "positiveClass": positive}
    else:
        positions, labels, weights = np.arange(len(sample)), answers[:, 0], sample.weights
        task = {"task": "regression"}

    # Plain names keep a feature's own name from clashing with the label's, or from being read as a path.
    features = {f"feature {at}": feature for at, feature in enumerate(model.used_features)}
    table = {name: sample.values[feature.name].take(positions) for name, feature in features.items()}
    with warnings.catch_warnings():
        # Any warning would speak of this made-up table, which the user never sees.
        warnings.simplefilter("ignore", SparktreeWarning)
        grown = Tree.fit(
            pa.table(table | {"label": labels, "weight": weights}),
            algorithm="cart",
            missing="branch",
            maxLeaves=max_leaves,
            weightCol="weight",
            featureCols=list(features),
            categoricalCols=[name for name, feature in features.items() if feature.categorical],
            monotoneConstraints={
                name: each.monotone for name, each in features.items() if not each.categorical
            },
            **task,
        )
    return _with_features_of(model, grown, features, sample)


def _with_features_of(
    model: FittedModel, grown: Tree, by_plain_name: dict[str, Feature], sample: Sample
) -> Tree:
    """Gives the tree the model's list of features, so that it reads a row exactly as the model does."""
    features = [replace(feature, values=()) for feature in model.spec.features]
    positions = []
    for own in grown.spec.features:
        original = by_plain_name[own.name]
        positions.append(model.features.index(original.name))
        values = _round_cuts(own, sample.values[original.name])
        features[positions[-1]] = replace(
            own, name=original.name, values=values, slot=original.slot, zone=original.zone
        )
    feature_at = np.where(grown.nodes.kind == LEAF, 0, np.take(positions, grown.nodes.feature))
    return Tree(Spec(tuple(features), grown.spec.label), replace(grown.nodes, feature=feature_at))


def _round_cuts(feature: Feature, column: pa.Array) -> tuple[Any, ...]:
    """Moves each threshold of a floating-point feature to the roundest number that parts the rows alike."""
    if feature.categorical or feature.family not in ("double", "float") or not feature.values:
        return feature.values
    cuts = np.array(feature.values)
    # With a bound halfway between each two thresholds, they can neither meet nor pass each other.
    bounds = np.union1d(to_numbers(column.drop_null()), cuts[:-1] / 2 + cuts[1:] / 2)
    above = np.searchsorted(bounds, cuts, "right")
    return tuple(roundest(bounds[above - 1], bounds[above], feature.family).tolist())


def _answering_as(model: FittedModel, grown: Tree, sample: Sample, answers: Array) -> Tree:
    """Returns a tree with the grown splits, the model's label, and the model's mean answer at each node."""
    nodes, leaf = grown.nodes.copy(), leaves(grown, sample.codes(grown))
    amounts = np.vstack([sample.frequencies, sample.weights, answers.T * sample.weights])
    totals = nodes.over_leaves(sum_by(leaf, amounts, len(nodes)).T)
    nodes.rows, nodes.weight, nodes.stats = totals[:, 0], totals[:, 1], totals[:, 2:]
    _drop_empty_branches(nodes)
    sums = nodes.stats
    means = sums / (sums.sum(axis=1) if model.classes else nodes.weight)[:, None]
    nodes.stats = means * nodes.weight[:, None] if model.classes else means
    tree = Tree(
        Spec(grown.spec.features, model.spec.label),
        nodes,
        costs=model.costs,
        positive=model.positive_index,
        threshold=model.threshold,
        reading=model.reading,
        training={
            "algorithm": "cart",
            "impurity": "entropy" if model.classes else "variance",
            "rows": round(float(nodes.rows[0])),
        },
    )
    return make_monotone(tree)


def _drop_empty_branches(nodes: Nodes) -> None:
    """Replaces each split that has only made-up rows on one side by the subtree on its other side."""
    for parents in reversed(nodes.split_levels()):
        children = nodes.children(parents).reshape(-1, 2)
        is_empty = nodes.weight[children] == 0
        idle = is_empty.any(axis=1)
        nodes.take_splits(parents[idle], np.where(is_empty[idle, 0], children[idle, 1], children[idle, 0]))
    nodes.compact()


def _fidelity(own_answers: Array, answers: Array, weights: Array) -> float:
    """Returns the R² of the tree's answers against the model's, over all the classes together."""
    mean = np.average(answers, axis=0, weights=weights)
    error, variance = (weights @ ((answers - each) ** 2).sum(axis=1) for each in (own_answers, mean))
    return round(float(1 - error / variance), 6) if variance else 1.0
