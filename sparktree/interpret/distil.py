"""Distilling: a small tree that is grown on a large model's answers, and not on the labels.

Those answers hold far less noise than the labels do, so the tree's few splits are better chosen.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, round_to, sum_by
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF
from sparktree.core.spec import Feature, Spec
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
    Settings.of({"maxLeaves": maxLeaves})
    model, rows = predictor_and_rows(model, rows)
    sample = sample_rows(model, rows, None, weightCol, frequencyCol, columns=columns)
    sample = sample.take(np.flatnonzero(sample.weights > 0))
    if not len(sample):
        raise SparktreeError(f"Every row has a weight of 0 in {weightCol!r}.")
    if not model.used_features:
        raise SparktreeError("The model gives every row the same answer, so there is nothing to distil.")

    answers = model.answer(sample.codes(model))
    answers = round_to(answers, _PRECISION * 2.0 ** np.frexp(np.abs(answers).max())[1])
    tree = _answering_as(model, _grow_splits(model, sample, answers, maxLeaves), sample, answers)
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


def _grow_splits(model: FittedModel, sample: Sample, answers: Array, max_leaves: int) -> Tree:
    """Grows a `cart` tree whose splits lower the squared error against the model's answers.

    One probability or number is simply a regression label. With several classes, a row appears once for each
    likely class, weighted by its probability, and Gini's impurity is then that same squared error.
    """
    # Plain names keep a feature's own name from clashing with the label's, or from being read as a path.
    features = {f"feature {at}": feature for at, feature in enumerate(model.used_features)}
    signs = {name: each.monotone for name, each in features.items() if each.monotone and not each.categorical}
    if len(model.classes) > 2 and not signs:
        likeliest = np.argsort(-answers, axis=1, kind="stable")[:, :_LIKELIEST_CLASSES]
        positions, labels = np.repeat(np.arange(len(sample)), likeliest.shape[1]), likeliest.ravel()
        task, weights = "classification", sample.weights[positions] * answers[positions, labels]
    else:
        positions, labels = np.arange(len(sample)), answers[:, model.positive_index or 0]
        task, weights = "regression", sample.weights

    table = {name: sample.values[feature.name].take(positions) for name, feature in features.items()}
    grown = Tree.fit(
        pa.table(table | {"label": labels, "weight": weights}),
        task=task,
        algorithm="cart",
        missing="branch",
        maxLeaves=max_leaves,
        weightCol="weight",
        featureCols=list(features),
        categoricalCols=[name for name, feature in features.items() if feature.categorical],
        monotoneConstraints=signs,
    )
    return _with_features_of(model, grown, features)


def _with_features_of(model: FittedModel, grown: Tree, by_plain_name: dict[str, Feature]) -> Tree:
    """Gives the tree the model's list of features, so that it reads a row exactly as the model does."""
    features = [replace(feature, values=()) for feature in model.spec.features]
    positions = []
    for own in grown.spec.features:
        original = by_plain_name[own.name]
        positions.append(model.features.index(original.name))
        features[positions[-1]] = replace(own, name=original.name, slot=original.slot, zone=original.zone)
    feature_at = np.where(grown.nodes.kind == LEAF, 0, np.take(positions, grown.nodes.feature))
    return Tree(Spec(tuple(features), grown.spec.label), replace(grown.nodes, feature=feature_at))


def _answering_as(model: FittedModel, grown: Tree, sample: Sample, answers: Array) -> Tree:
    """Returns a tree with the grown splits, the model's label, and the model's mean answer at each node."""
    nodes, leaf = grown.nodes.copy(), leaves(grown, sample.codes(grown))
    amounts = np.vstack([sample.frequencies, sample.weights, answers.T * sample.weights])
    totals = nodes.over_leaves(sum_by(leaf, amounts, len(nodes)).T)
    nodes.rows, nodes.weight, sums = totals[:, 0], totals[:, 1], totals[:, 2:]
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
            "impurity": "gini" if model.classes else "variance",
            "rows": round(float(nodes.rows[0])),
        },
    )
    return make_monotone(tree)


def _fidelity(own_answers: Array, answers: Array, weights: Array) -> float:
    """Returns the R² of the tree's answers against the model's, over all the classes together."""
    mean = np.average(answers, axis=0, weights=weights)
    error, variance = (weights @ ((answers - each) ** 2).sum(axis=1) for each in (own_answers, mean))
    return round(float(1 - error / variance), 6) if variance else 1.0
