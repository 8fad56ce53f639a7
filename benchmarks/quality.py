"""How good the default tree and forest are, beside C4.5 (J48's rules), scikit-learn and MLlib."""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.datasets import (
    BUSINESS_SETS,
    QUALITY_SETS,
    REFERENCE,
    UNSEEN_SETS,
    Dataset,
    business,
    flights,
    load,
    regression_sets,
)
from benchmarks.measure import markdown
from benchmarks.mllib import fit_mllib
from benchmarks.session import local_session
from sparktree import Forest, SparktreeWarning, Tree

_LEAF_SIZES = {"min_samples_leaf": [1, 2, 5, 10, 20, 50, 100, 200, 400]}


class Answers(NamedTuple):
    #: Empty for regression.
    classes: list[Any]
    #: Probabilities, or predicted numbers.
    values: np.ndarray
    leaves: int


#: From training rows, test rows and the label's name.
Learner = Callable[[pa.Table, pa.Table, str], Answers]


def ours(kind: Any = Tree, **settings: Any) -> Learner:
    def learn(training: pa.Table, test: pa.Table, label: str) -> Answers:
        model = kind.fit(training, labelCol=label, **settings)
        values = model.predict(test) if model.is_regression else model.predict_proba(test)
        return Answers(model.classes, np.array(values), model.num_leaves)

    return learn


def scikit_learn(estimator: Any) -> Learner:
    def learn(training: pa.Table, test: pa.Table, label: str) -> Answers:
        x, test_x = one_hot(training, test, label)
        model = estimator.fit(x, training[label].to_pylist())
        model = getattr(model, "best_estimator_", model)
        leaves = sum(tree.get_n_leaves() for tree in getattr(model, "estimators_", [model]))
        if hasattr(model, "classes_"):
            return Answers(model.classes_.tolist(), model.predict_proba(test_x), leaves)
        return Answers([], model.predict(test_x), leaves)

    return learn


def one_hot(training: pa.Table, test: pa.Table, label: str) -> tuple[Any, Any]:
    """Sparse where a column has thousands of values, which leaves no room for missing numbers."""
    both = pa.concat_tables([training, test]).drop_columns([label]).to_pandas()
    is_wide = both.select_dtypes(exclude="number").nunique().sum() > 1000
    columns = pd.get_dummies(both, sparse=is_wide, dtype=np.float32)
    if is_wide:
        matrix = columns.astype(pd.SparseDtype(np.float32, 0)).sparse.to_coo().tocsr()
    else:
        matrix = columns.to_numpy(np.float32)
    return matrix[: len(training)], matrix[len(training) :]


def mllib(training: pa.Table, test: pa.Table, label: str) -> Answers:
    spark, bins = local_session(heap="4g"), 4100 if "tailnum" in test.column_names else 64
    model: Any = fit_mllib(spark.createDataFrame(training), label, 10, bins=bins)
    probabilities = model.transform(spark.createDataFrame(test)).select("probability").collect()
    by_text = {str(value): value for value in training[label].unique().to_pylist()}
    classes = [by_text[text] for text in model.stages[-1].getLabels()]
    leaves = (model.stages[-2].numNodes + 1) // 2
    return Answers(classes, np.array([row[0].toArray() for row in probabilities]), leaves)


def folds(data: Dataset, parts: int, repeats: int = 1) -> Iterator[tuple[pa.Table, pa.Table]]:
    for repeat in range(repeats):
        fold = np.random.default_rng(repeat).permutation(len(data.table)) % parts
        yield from (
            (data.table.filter(fold != held), data.table.filter(fold == held)) for held in range(parts)
        )


def judge(learner: Learner, training: pa.Table, test: pa.Table, label: str) -> dict[str, float]:
    classes, values, leaves = learner(training, test, label)
    actual = np.array(test[label].to_pylist())
    if not classes:
        return {"RMSE": np.sqrt(np.mean((values - actual) ** 2)), "Leaves": leaves}
    is_actual = actual[:, None] == np.array(classes)
    return {
        "Accuracy": is_actual[np.arange(len(test)), values.argmax(axis=1)].mean(),
        "AUC": roc_auc_score(is_actual[:, 1], values[:, 1]) if len(classes) == 2 else np.nan,
        "Log loss": -np.log(np.maximum((values * is_actual).sum(axis=1), 1e-15)).mean(),
        "Leaves": leaves,
    }


def by_set(learner: Learner, sets: Iterable[Dataset], split: Callable[[Dataset], Any]) -> pd.DataFrame:
    """A row for each set, with the means over its folds."""
    return pd.DataFrame(
        pd.DataFrame(judge(learner, training, test, data.label) for training, test in split(data)).mean()
        for data in sets
    )


def compare(
    title: str,
    figures: list[str],
    sets: list[Dataset],
    split: Callable[[Dataset], Any],
    learners: dict[str, Learner],
) -> None:
    """Prints the means over the sets. That of the leaves is geometric."""
    rows = []
    for name, learner in learners.items():
        found = by_set(learner, sets, split)
        leaves = np.exp(np.log(found["Leaves"]).mean())
        rows.append(
            [name, *(f"{found[each].mean():.4f}" for each in figures), f"{leaves:,.{int(leaves < 100)}f}"]
        )
    print(markdown([title, *figures, "Leaves"], rows), flush=True)


def compare_errors(titles: list[str], mine: Learner, theirs: Learner, repeats: int) -> None:
    sets, split = regression_sets(), partial(folds, parts=3, repeats=repeats)
    errors = [by_set(learner, sets.values(), split)["RMSE"] for learner in (mine, theirs)]
    rows = [
        [name, f"{first:,.5g}", f"{second:,.5g}", f"{first / second:.3f}"]
        for name, first, second in zip(sets, *errors, strict=True)
    ]
    rows.append(["mean", "", "", f"{(errors[0] / errors[1]).mean():.3f}"])
    print(markdown([f"RMSE, {repeats} × 3-fold", *titles, "Ratio"], rows), flush=True)


def trees() -> None:
    tree = partial(DecisionTreeClassifier, random_state=0)
    textbook = {"`auto`": ours(), "`c45` (J48's rules)": ours(algorithm="c45")}
    tuned = GridSearchCV(tree(criterion="entropy"), _LEAF_SIZES, cv=3, scoring="roc_auc")
    small = {
        "scikit-learn, leaf size tuned": scikit_learn(tuned),
        "`auto`, `maxLeaves=12`": ours(maxLeaves=12),
        "scikit-learn, 12 leaves of 10+ rows": scikit_learn(
            tree(criterion="entropy", max_leaf_nodes=12, min_samples_leaf=10)
        ),
    }
    for title, names in (("Business sets, 3-fold", BUSINESS_SETS), ("Unseen sets, 3-fold", UNSEEN_SETS)):
        compare(
            title, ["AUC", "Log loss"], [*map(business, names)], partial(folds, parts=3), textbook | small
        )
    learners = textbook | {"scikit-learn": scikit_learn(tree())}
    compare(
        "UCI sets, 3 × 5-fold",
        ["Accuracy", "Log loss"],
        [*map(load, QUALITY_SETS)],
        partial(folds, parts=5, repeats=3),
        learners,
    )
    tuned = GridSearchCV(
        DecisionTreeRegressor(random_state=0), _LEAF_SIZES, cv=3, scoring="neg_mean_squared_error"
    )
    compare_errors(
        ["`auto`", "scikit-learn, leaf size tuned"], ours(task="regression"), scikit_learn(tuned), 3
    )
    learners = textbook | {
        "scikit-learn, leaves of 100+": scikit_learn(tree(min_samples_leaf=100)),
        "MLlib, depth 10": mllib,
    }
    for name, data in (("adult", load("adult")), ("flights", flights())):
        compare(name, ["Accuracy", "AUC"], [data], lambda each: [each.split()], learners)


def forests() -> None:
    forest = partial(RandomForestClassifier, random_state=0)
    learners = {"`Forest`": ours(Forest), "scikit-learn": scikit_learn(forest())}
    more = {"scikit-learn, leaves of 5+": scikit_learn(forest(min_samples_leaf=5))}
    compare(
        "Business sets, 3-fold",
        ["AUC", "Log loss"],
        [*map(business, BUSINESS_SETS)],
        partial(folds, parts=3),
        learners | more,
    )
    compare(
        "UCI sets, 5-fold",
        ["Accuracy", "Log loss"],
        [*map(load, QUALITY_SETS)],
        partial(folds, parts=5),
        learners,
    )
    theirs = scikit_learn(RandomForestRegressor(random_state=0))
    compare_errors(["`Forest`", "scikit-learn"], ours(Forest, task="regression"), theirs, 1)


def main() -> None:
    cases = {"trees": trees, "forests": forests}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(cases), default=list(cases))
    args = parser.parse_args()
    if not REFERENCE.is_dir():
        parser.error("the reference data sets are absent; set SPARKTREE_DATA to their folder")
    warnings.simplefilter("ignore", SparktreeWarning)
    for case in args.cases:
        cases[case]()


if __name__ == "__main__":
    main()
