"""A logged model takes what `predict` takes, and gives the same answers."""

import datetime as dt
import json
import sys

import numpy as np
import pandas as pd
import pytest

import sparktree
from sparktree import SparktreeError, Tree
from tests.laws.cases import every_case, trained
from tests.support.random_trees import with_awkward_rows

mlflow = pytest.importorskip("mlflow", reason="`make test-mlflow` installs MLflow")
scoring_server = pytest.importorskip("mlflow.pyfunc.scoring_server")


@pytest.fixture
def served(tmp_path):
    def save_and_load(model, **options):
        sparktree.mlflow.save_model(model, tmp_path / "model", **options)
        return mlflow.pyfunc.load_model(str(tmp_path / "model"))

    return save_and_load


def request(loaded, body, content_type="application/json"):
    """Calls what the server calls for each request."""
    answer = scoring_server.invocations(body, content_type, loaded, loaded.metadata.get_input_schema())
    return [row["prediction"] for row in json.loads(answer.response)["predictions"]]


@every_case(shapes=["many classes, nulls", "number, nulls", "rare class"])
def test_every_kind_of_model_agrees_on_a_shuffled_and_filtered_frame(served, kind, shape, seed):
    table, model = trained(kind, shape, seed, rows=400)
    table = with_awkward_rows(model, table[:50], 350, seed)
    rows, loaded = table.to_pandas().sample(frac=0.4, random_state=seed), served(model)
    answers = loaded.predict(rows)
    assert answers["prediction"].tolist() == model.predict(rows)
    if not model.is_regression:
        assert answers.iloc[:, 1:].to_numpy().tolist() == model.predict_proba(rows)
    records = json.dumps({"dataframe_records": table.slice(0, 100).to_pylist()})
    assert request(loaded, records) == model.predict(table.slice(0, 100))


FAR, NEAR = dt.date(9999, 12, 31), dt.date(2024, 1, 1)
#: Each column has a label of its own for each of its three values, so any misreading shows.
COLUMNS = {
    "category": pd.Categorical(["a", "b", None]),
    "category of numbers": pd.Categorical([1, 2, None]),
    "category of mixed types": pd.Categorical([1, "b", None]),
    "whole intervals": pd.cut([1, 7, np.nan], [0, 5, 10]),
    "intervals": pd.cut([1, 7, np.nan], [0.0, 5.0, np.inf]),
    "nullable boolean": pd.array([True, False, None], "boolean"),
    "long integers": pd.array([2**60, 2**60 + 1, None], "Int64"),
    "32-bit floats": np.array([0.1, 0.10000001, np.nan], np.float32),
    "far dates": [NEAR, FAR, None],
    "instants": pd.to_datetime(["2024-01-01 10:00+09:00", "2024-01-01 11:00+09:00", None]),
    "arrays": [[1.0, 2.0], [1.0, 3.0], None],
    "structs": [{"a": "p"}, {"a": "q"}, None],
    "sparse": pd.arrays.SparseArray([0.0, 1.0, np.nan], fill_value=0.0),
}


def tree_for(column):
    rows = pd.DataFrame({"x": column, "label": ["first", "second", "missing"]}).iloc[[0, 1, 2] * 5]
    return Tree.fit(rows, algorithm="cart", missing="branch"), rows[:3]


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_every_type_of_column_is_taken(served, column):
    tree, rows = tree_for(column)
    assert served(tree).predict(rows)["prediction"].tolist() == ["first", "second", "missing"]


@pytest.mark.parametrize(
    ("column", "sent"),
    [
        ([True, False, None], [True, False, None]),
        ([1.0, 2.5, None], [1, 3, None]),
        (["a", "b", None], ["a", "b", None]),
        (COLUMNS["far dates"], ["2024-01-01", "9999-12-31", None]),
        (COLUMNS["instants"], ["2024-01-01T01:00:00Z", "2024-01-01T11:00:00", None]),
        (COLUMNS["long integers"], [str(2**60), str(2**60 + 1), None]),
    ],
)
def test_every_form_of_request_is_read(served, column, sent):
    loaded, expected = served(tree_for(column)[0]), ["first", "second", "missing"]
    records = [{"x": each} for each in sent]
    for body in ({"dataframe_records": records}, {"instances": records}, {"inputs": {"x": sent}}):
        assert request(loaded, json.dumps(body)) == expected
    assert request(loaded, json.dumps({"inputs": {"x": sent[:2]}})) == expected[:2]
    if not mlflow.__version__.startswith("3.0."):  # It reads no CSV for columns of any type.
        assert request(loaded, pd.DataFrame({"x": sent[:2]}).to_csv(), "text/csv") == expected[:2]


@pytest.mark.parametrize(
    ("column", "sent", "message"),
    [
        (COLUMNS["long integers"], [2**60 + 1, None], "rounded on their way"),
        (COLUMNS["far dates"], ["01/02/2024"], "'x' holds text that is no date"),
    ],
)
def test_a_value_that_cannot_be_read_for_sure_is_refused(served, column, sent, message):
    with pytest.raises(SparktreeError, match=message):
        served(tree_for(column)[0]).predict(pd.DataFrame({"x": sent}))


TEXTBOOK = {"size": {"<= 1": "small", "> 1": "large"}}


def test_the_signature_can_leave_out_the_columns_that_no_split_reads(served):
    loaded = served(Tree.from_dict(TEXTBOOK, ["unused", "size"]), only_used_columns=True)
    assert loaded.predict(pd.DataFrame({"size": [1, 2]}))["prediction"].tolist() == ["small", "large"]


def test_spark_udf_finds_its_columns_by_name_by_position_and_in_a_struct(tmp_path, monkeypatch):
    sql = pytest.importorskip("pyspark.sql", reason="The oldest MLflow's environment has pyspark")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    tree = Tree.from_dict(TEXTBOOK, ["unused", "size"])
    sparktree.mlflow.save_model(tree, tmp_path / "model")
    with (
        sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate() as spark
    ):
        udf = mlflow.pyfunc.spark_udf(spark, str(tmp_path / "model"))
        df = spark.createDataFrame([(1, 9), (2, 0)], "size int, unused int")
        calls = udf(), udf(*tree.features), udf(sql.functions.struct(*df.columns))
        scored = df.select(*(call["prediction"] for call in calls)).collect()
    assert scored == [("small",) * 3, ("large",) * 3]
