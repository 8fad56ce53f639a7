"""Every function that takes a model also takes the wrappers that pyspark.ml puts around one."""

import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.tuning import CrossValidatorModel, TrainValidationSplitModel

import sparktree
from sparktree import SparktreeError, Tree, TreeClassifier, TreeClassifierModel
from sparktree.io import load_tree, save_tree
from tests.laws.cases import SHAPES

WRAPPERS = {
    "pipeline": lambda model: PipelineModel([model]),
    "cross-validation": CrossValidatorModel,
    "split around a pipeline": lambda model: TrainValidationSplitModel(PipelineModel([model])),
}
#: Each takes a model and rows, and returns something that can be compared.
FUNCTIONS = {
    "evaluate": lambda model, rows: sparktree.evaluate(model, rows).metrics,
    "segments": lambda model, rows: sparktree.segments(model, rows).to_text(),
    "drift": lambda model, rows: sparktree.drift(model, rows).to_text(),
    "drift from a reference": lambda model, rows: sparktree.drift(model, rows, reference=rows).to_text(),
    "importances": lambda model, rows: sparktree.importances(model, rows).to_table(),
    "dependence": lambda model, rows: sparktree.dependence(model, rows, "size").to_table(),
    "distil": lambda model, rows: sparktree.distil(model, rows, maxLeaves=3).to_dict(),
    "report": lambda model, rows: sparktree.report(model, rows).to_text(),
}
every_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)

TABLE = SHAPES["two classes"].table(rows=200).select(["size", "shop", "label"])


@pytest.fixture(scope="module")
def model():
    return TreeClassifierModel.from_tree(Tree.fit(TABLE, algorithm="cart", maxDepth=2))


@pytest.fixture
def with_earlier_stage(spark, model):
    """Its first stage makes the feature `size` out of the column `negated`."""
    return PipelineModel(
        [SQLTransformer(statement="SELECT -negated AS size, shop, label FROM __THIS__"), model]
    )


@every_wrapper
@every_function
def test_a_wrapper_gives_what_its_model_gives(spark, model, wrap, function):
    assert function(wrap(model), TABLE) == function(model.tree, TABLE)


@every_function
def test_earlier_stages_are_applied_to_a_dataframe(spark, model, with_earlier_stage, function):
    raw = spark.createDataFrame(TABLE).selectExpr("-size AS negated", "shop", "label").coalesce(1)
    assert function(CrossValidatorModel(with_earlier_stage), raw) == function(model.tree, TABLE)


@every_function
def test_earlier_stages_that_cannot_run_are_named(with_earlier_stage, function):
    with pytest.raises(SparktreeError, match=r"earlier stages \(SQLTransformer\) need a Spark DataFrame"):
        function(with_earlier_stage, TABLE)


@every_wrapper
def test_the_model_in_a_wrapper_is_saved(spark, model, wrap, tmp_path):
    save_tree(wrap(model), tmp_path / "model.json")
    assert load_tree(tmp_path / "model.json") == model.tree


def test_what_cannot_be_saved_is_refused_with_the_way_out(with_earlier_stage, tmp_path):
    with pytest.raises(SparktreeError, match=r"\(SQLTransformer\) run only on Spark.*stages\[-1\]"):
        save_tree(with_earlier_stage, tmp_path / "model.json")
    with pytest.raises(SparktreeError, match=r"not TreeClassifier\. Call its fit"):
        save_tree(TreeClassifier(), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
