"""How well a distilled tree ranks, and how fast importances and dependence are beside scikit-learn's."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.inspection import partial_dependence, permutation_importance

from benchmarks.datasets import BUSINESS_SETS, business, load
from benchmarks.measure import markdown
from benchmarks.quality import Answers, compare, folds, ours
from sparktree import Booster, SparktreeWarning, dependence, distil, importances
from sparktree.sklearn import BoostClassifier, ForestClassifier, TreeClassifier

_LEAVES = 12
#: The UCI tables with two noisy classes. Distilling was not tuned on them.
_UNTUNED_SETS = ("adult", "colic", "credit-a", "credit-g", "diabetes", "heart-c", "hepatitis", "sonar")


def distilled(training: pa.Table, test: pa.Table, label: str) -> Answers:
    """Trains a booster, distils it on the same rows, and gives the small tree's answers."""
    tree = distil(Booster.fit(training, labelCol=label), training, maxLeaves=_LEAVES)
    return Answers(tree.classes, tree.answer_rows(test), tree.num_leaves)


def distilling() -> None:
    """Compares a tree that follows a booster with one of the same size that was grown on the labels."""
    learners = {"distilled from a booster": distilled, "grown by `auto`": ours(maxLeaves=_LEAVES)}
    for title, sets in (
        ("Business sets", map(business, BUSINESS_SETS)),
        ("UCI sets", map(load, _UNTUNED_SETS)),
    ):
        compare(f"{title}, 3-fold", ["AUC", "Log loss"], list(sets), partial(folds, parts=3), learners)


def inspecting() -> None:
    """Explains the same model on the same rows with each library, at each one's default settings."""
    lines = []
    for rows in (1_000, 10_000, 100_000):
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 10))).add_prefix("x")
        y = X.x0 + X.x1 * X.x2 + np.random.default_rng(1).logistic(size=rows) > 0
        table = X.assign(label=y)
        for estimator in (TreeClassifier(), ForestClassifier(numTrees=30), BoostClassifier(maxIter=100)):
            model = estimator.fit(X, y).model_
            shuffling = _times_as_fast(
                partial(importances, model, table),
                partial(permutation_importance, estimator, X, y, scoring="neg_log_loss"),
            )
            setting = _times_as_fast(
                partial(dependence, model, table, "x0"),
                partial(partial_dependence, estimator, X, ["x0"], grid_resolution=20),
            )
            lines.append([f"{model.kind}, {rows:,} rows", shuffling, setting])
    print(markdown(["Speed beside scikit-learn's", "`importances`", "`dependence`"], lines), flush=True)


def _times_as_fast(mine: Callable[[], Any], theirs: Callable[[], Any]) -> str:
    mine()  # The first call builds the model's look-up tables, which both sides then use.
    seconds = []
    for work in (mine, theirs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return f"{seconds[1] / seconds[0]:.1f}×"


def main() -> None:
    """Runs the cases that the command line names."""
    cases = {"distilling": distilling, "inspecting": inspecting}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(cases), default=list(cases))
    warnings.simplefilter("ignore", SparktreeWarning)
    for case in parser.parse_args().cases:
        cases[case]()


if __name__ == "__main__":
    main()
