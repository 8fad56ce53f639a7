"""Which flights from New York arrive late? Trains each kind of model, and judges it on held-out flights."""

import time

from benchmarks.session import local_session
from benchmarks.tables import flights_files
from sparktree import BoostClassifier, ForestClassifier, TreeClassifier, evaluate, importances, segments


def main() -> None:
    """Prints the three models' figures, and then what each is good for."""
    spark = local_session(master="local[*]")
    training, test = (spark.read.parquet(path) for path in flights_files())
    print(f"Training on {training.count():,} flights of 2013, and judging on {test.count():,} others.\n")

    models = {}
    for name, estimator in (
        ("tree", TreeClassifier),
        ("forest", ForestClassifier),
        ("booster", BoostClassifier),
    ):
        start = time.perf_counter()
        models[name] = estimator(labelCol="late").fit(training)
        seconds = time.perf_counter() - start
        metrics = evaluate(models[name], test).metrics
        auc, accuracy = metrics["auc"], metrics["accuracy"]
        print(f"{name:8} AUC {auc:.3f}, accuracy {accuracy:.3f}, trained in {seconds:.0f} s")

    tree = models["tree"].tree
    print(f"\nThe top of the tree:\n\n{tree.to_text(max_depth=2)}")
    print(f"\nThe same tree, pruned to six segments:\n\n{segments(tree.prune(max_leaves=6), test)}")
    print(f"\nWhat the forest relies on:\n\n{importances(models['forest'], test)}")

    print("\nThe booster's answers for five flights, with its reasons:\n")
    scored = models["booster"].setReasonCol("reason").transform(test.limit(5))
    scored.select("carrier", "origin", "dest", "late", "prediction", "reason").show(truncate=False)


if __name__ == "__main__":
    main()
