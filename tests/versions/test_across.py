"""The same files from every Spark, and pipelines that load on the others."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel

from sparktree import ForestClassifier, Tree, TreeClassifier, TreeClassifierModel, TreeRegressor
from tests.support.tables import mixed_table

#: Spark 3.5's own Pipeline reads and writes through the SparkContext.
HAS_PIPELINES = "SPARK_REMOTE" not in os.environ
ESTIMATORS = {
    "on the driver": lambda: TreeClassifier(algorithm="c45", maxDepth=4),
    "by passes": lambda: TreeClassifier(maxBins=16, maxDepth=4, pruning="reduced_error", memoryBudget=0.2),
    "regression": lambda: TreeRegressor(labelCol="number", maxDepth=3),
    "forest": lambda: ForestClassifier(numTrees=3, maxDepth=3),
}


@pytest.fixture(scope="module")
def exchange():
    folder = Path(os.environ["SPARKTREE_EXCHANGE"])
    if not (folder / "table.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        number = mixed_table(0, 16_000, regression=True)["label"]
        pq.write_table(mixed_table(0, 16_000).append_column("number", number), folder / "table.parquet")
    return folder


@pytest.fixture(scope="module")
def own(spark, exchange):
    folder = exchange / f"spark {spark.version}{'' if HAS_PIPELINES else ' connect'}"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def rows(spark, exchange):
    return spark.read.parquet(str(exchange / "table.parquet"))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_model_file_is_that_of_every_other_spark(rows, exchange, own, name):
    model = ESTIMATORS[name]().fit(rows)
    (model.forest if name == "forest" else model.tree).save(own / f"{name}.json")
    assert len({file.read_bytes() for file in exchange.glob(f"*/{name}.json")}) == 1


def test_a_saved_model_and_pipeline_load_on_the_same_spark(own):
    model = TreeClassifierModel.from_tree(Tree.load(own / "on the driver.json"))
    model.write().overwrite().save(str(own / "model"))
    saved = (own / "on the driver.json").read_text()
    assert TreeClassifierModel.load(str(own / "model")).tree.to_json() == saved
    if HAS_PIPELINES:
        PipelineModel([model]).write().overwrite().save(str(own / "fitted"))
        Pipeline(stages=[TreeClassifier(maxDepth=7)]).write().overwrite().save(str(own / "unfitted"))
        assert PipelineModel.load(str(own / "fitted")).stages[0].tree.to_json() == saved
        assert Pipeline.load(str(own / "unfitted")).getStages()[0].getMaxDepth() == 7


def test_what_any_spark_saved_loads_and_scores(rows, exchange):
    tree, some = Tree.load(next(exchange.glob("*/on the driver.json"))), rows.limit(200)
    models = [TreeClassifierModel.load(str(path)) for path in exchange.glob("*/model")]
    if HAS_PIPELINES:
        models += [PipelineModel.load(str(path)).stages[0] for path in exchange.glob("*/fitted")]
        assert {
            Pipeline.load(str(path)).getStages()[0].getMaxDepth() for path in exchange.glob("*/unfitted")
        } == {7}
    assert all(model.tree == tree for model in models)
    scored = models[-1].transform(some).collect()
    assert [row.prediction for row in scored] == tree.predict(scored)
    assert [list(row.probability) for row in scored] == tree.predict_proba(scored)
