import datetime as dt
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import sparktree
from sparktree import Forest, Tree
from tests.support.tables import mixed_table

mlflow = pytest.importorskip("mlflow", reason="`make test-mlflow` installs MLflow")
requests = pytest.importorskip("requests")


@pytest.fixture(scope="module")
def table():
    rows = mixed_table(1, classes=2)
    start = dt.datetime(2024, 1, 1, tzinfo=dt.timezone.utc)
    seen = [None if at % 9 == 0 else start + dt.timedelta(hours=at) for at in range(len(rows))]
    return rows.append_column("seen", [seen])


@pytest.fixture(scope="module")
def tree(table):
    grown = Tree.fit(table, algorithm="cart", missing="branch").with_threshold(0.2)
    assert len(grown.used_features) == 7
    return grown


@pytest.fixture(scope="module")
def logged(tree, tmp_path_factory):
    store = tmp_path_factory.mktemp("tracking")
    mlflow.set_tracking_uri(f"sqlite:///{store}/mlflow.db")
    experiment = mlflow.create_experiment("trees", artifact_location=(store / "artifacts").as_uri())
    with mlflow.start_run(experiment_id=experiment):
        return sparktree.mlflow.log_model(tree, name="model", registered_model_name="tree")


def test_a_logged_tree_comes_back_from_the_run_and_the_registry(tree, logged):
    assert (
        sparktree.mlflow.load_model(logged.model_uri) == sparktree.mlflow.load_model("models:/tree/1") == tree
    )
    assert logged.signature.inputs.input_names() == tree.features
    assert logged.signature.outputs.input_names() == ["prediction", "probability_0", "probability_1"]


def test_pyfunc_gives_predictions_and_probabilities(tree, table, logged):
    served = mlflow.pyfunc.load_model(logged.model_uri).predict(table.drop("label").to_pandas())
    assert served["prediction"].tolist() == tree.predict(table)
    np.testing.assert_allclose(served.iloc[:, 1:], tree.predict_proba(table))


def test_the_model_is_found_in_a_pipeline_and_earlier_stages_are_refused(tree, tmp_path):
    ml = pytest.importorskip("pyspark.ml", reason="The oldest MLflow's environment has pyspark")
    from pyspark.ml.tuning import CrossValidatorModel, TrainValidationSplitModel

    model = sparktree.TreeClassifierModel.from_tree(tree)
    for wrap in (CrossValidatorModel, TrainValidationSplitModel):
        sparktree.mlflow.save_model(wrap(ml.PipelineModel([model])), tmp_path / wrap.__name__)
        assert sparktree.mlflow.load_model(tmp_path / wrap.__name__) == tree
    with pytest.raises(sparktree.SparktreeError, match=r"earlier stages .* mlflow\.spark"):
        sparktree.mlflow.log_model(ml.PipelineModel([model, model]))


def test_a_saved_forest_predicts_numbers_and_asks_for_no_spark(tmp_path):
    rows = mixed_table(2, regression=True).to_pandas()
    forest = Forest.fit(rows, task="regression", numTrees=3)
    sparktree.mlflow.save_model(
        forest,
        tmp_path / "forest",
        input_example=rows[["x", "whole", "word", "flag", "day", "price"]][:3].astype({"price": float}),
    )
    assert sparktree.mlflow.load_model(tmp_path / "forest") == forest
    served = mlflow.pyfunc.load_model(str(tmp_path / "forest")).predict(rows)
    assert served["prediction"].tolist() == forest.predict(rows)
    assert "spark" not in (tmp_path / "forest" / "requirements.txt").read_text()


@contextmanager
def serving(uri, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["models", "serve", "-m", uri, "--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    environment = os.environ | {"MLFLOW_TRACKING_URI": mlflow.get_tracking_uri(), "PYTHONPATH": ""}
    server = subprocess.Popen(
        [Path(sys.executable).with_name("mlflow"), *command],
        cwd=folder,
        env=environment,
        start_new_session=True,
    )
    client = requests.Session()
    client.trust_env = False  # No proxy.
    try:
        deadline = time.monotonic() + 120
        while not is_up(client, f"http://127.0.0.1:{port}/ping"):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.3)
        yield lambda rows, form="dataframe_records": client.post(
            f"http://127.0.0.1:{port}/invocations", json={form: rows}
        )
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def is_up(client, url):
    with suppress(requests.ConnectionError):
        return client.get(url).ok
    return False


def as_json(value):
    return (
        value.isoformat() if isinstance(value, dt.date) else float(value) if hasattr(value, "sqrt") else value
    )


def test_the_server_answers_as_the_tree_does(tree, table, logged, tmp_path):
    rows = table.drop("label").to_pylist()[:60]
    rows += [dict.fromkeys(rows[0]), rows[0] | {"word": "new", "whole": 6.9}]
    sent = [{name: as_json(value) for name, value in row.items()} for row in rows]
    with serving(logged.model_uri, tmp_path) as post:
        together = post(sent).json()["predictions"]
        alone = [post([row]).json()["predictions"][0] for row in sent[-10:]]
        refusal = post([{"x": 1.0}])
        as_instances = post(sent, "instances").json()["predictions"]
    assert [each["prediction"] for each in together] == tree.predict(rows)
    assert [each["probability_1"] for each in together] == [each[1] for each in tree.predict_proba(rows)]
    assert alone == together[-10:] and as_instances == together
    assert refusal.status_code == 400 and "whole" in refusal.text
