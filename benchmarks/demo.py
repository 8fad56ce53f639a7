"""Which flights from New York arrive late? Trains on real rows and scores held-out ones."""

import logging

from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator

from benchmarks.session import local_session
from benchmarks.tables import flights_files
from sparktree import TreeClassifier


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sparktree").setLevel(logging.INFO)
    spark = local_session(master="local[*]")
    training, test = (spark.read.parquet(path) for path in flights_files())

    model = TreeClassifier(labelCol="late").fit(training)
    print(model.tree.to_text(max_depth=3))

    scored = model.transform(test).cache()
    accuracy = MulticlassClassificationEvaluator(labelCol="late", metricName="accuracy").evaluate(scored)
    auc = BinaryClassificationEvaluator(labelCol="late").evaluate(scored)
    print(f"\nOn {scored.count():,} test rows: accuracy {accuracy:.3f}, AUC {auc:.3f}")


if __name__ == "__main__":
    main()
