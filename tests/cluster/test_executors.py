"""Executors that die or lack a library. The driver is this process, so that it can watch Spark's state."""

import json
import logging
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from sparktree import BoostClassifier, Booster, Forest, ForestClassifier, SparktreeError, TreeClassifier
from sparktree.cli.main import main
from sparktree.learn.boost import pools
from sparktree.spark.compat import explain_failure
from tests.cluster.processes import QUICK_JVM, python_with
from tests.support.commands import FISH_CSV, FISH_TREE
from tests.support.training import FISH, fit


@pytest.fixture(scope="module")
def spark(cluster, executor_python, tmp_path_factory):
    """A session whose user has shipped another version of sparktree, which must not be the one that runs."""
    stale = tmp_path_factory.mktemp("stale") / "sparktree.zip"
    with zipfile.ZipFile(stale, "w") as archive:
        archive.writestr("sparktree/__init__.py", "raise ImportError('the stale copy was imported')")
    settings = {
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.log.level": "OFF",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.ui.port": "0",
        "spark.ui.liveUpdate.period": "0",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", executor_python)
        session = SparkSession.builder.master(cluster.url).config(map=settings).getOrCreate()
    with session:
        session.sparkContext.addPyFile(str(stale))
        yield session


@pytest.fixture
def stages(spark, caplog):
    """Asks Spark's REST API about stages. Each is described by the progress line that came before it."""
    context, opener = spark.sparkContext, build_opener(ProxyHandler({}))

    class Describe(logging.Handler):
        def emit(self, record):
            context.setJobDescription(record.getMessage())

    def ask(query=""):
        with opener.open(
            f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/stages{query}"
        ) as got:
            return json.load(got)

    ask()  # The first answer takes seconds.
    logger, handler = logging.getLogger("sparktree"), Describe()
    caplog.set_level(logging.INFO, "sparktree")
    logger.addHandler(handler)
    yield ask
    logger.removeHandler(handler)


def is_counting(stage, stages):
    """A pass's first stage counts, and its second merges."""
    line = stage.get("description", "")
    if not re.match(r"Level \d+: counting", line):
        return False
    return stage["stageId"] == min(each["stageId"] for each in stages() if each.get("description") == line)


def is_finishing(stage, _):
    """The stage before it deals out the rows, in a task for each of the two cores."""
    return stage["numTasks"] > 2 and re.match(
        f"Finishing .* in {stage['numTasks']} ", stage.get("description", "")
    )


def kill_in_a_task(cluster, stages, is_wanted, training):
    """A function that gives the state of the task on the killed executor, or None if none was caught."""
    while not training.done():
        for stage in stages("?status=active&details=true"):
            running = [task for task in stage["tasks"].values() if task["status"] == "RUNNING"]
            if not running or not is_wanted(stage, stages):
                continue
            task = running[-1]

            def state(stage=stage, task=task):
                return stages(f"/{stage['stageId']}/{stage['attemptId']}")["tasks"][str(task["taskId"])]

            # Frozen first, so that the task cannot end between the look and the kill.
            executor = executor_process(cluster, task["executorId"])
            executor.suspend()
            time.sleep(1)
            if state()["status"] == "RUNNING":
                executor.kill()
                return state
            executor.resume()
        time.sleep(0.05)
    return None


def executor_process(cluster, executor_id):
    children = [child for worker in cluster.workers for child in worker.family()[0].children()]
    # A worker may keep a dead child of its start script, which has no command line.
    commands = {each: " ".join(each.as_dict(["cmdline"], ad_value=[])["cmdline"]) for each in children}
    (executor,) = [each for each in children if f"--executor-id {executor_id} " in commands[each]]
    return executor


def test_the_drivers_version_runs_though_the_user_shipped_another(spark):
    rows = spark.createDataFrame(list(zip(*FISH.values(), strict=True)), list(FISH))
    assert TreeClassifier(algorithm="id3", finishSubtrees=False).fit(rows).tree.to_dict() == FISH_TREE


@pytest.mark.parametrize(("lacking", "present"), [("numpy", "pyarrow"), ("pyarrow", "numpy")])
def test_a_lacking_library_is_named(spark, lacking, present, tmp_path, monkeypatch, capsys):
    # Where pyspark keeps PYSPARK_PYTHON. A new session for each Python would take far longer.
    monkeypatch.setattr(spark.sparkContext, "pythonExec", python_with(tmp_path / "python", [present]))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fish.csv").write_text(FISH_CSV)
    fit(FISH, algorithm="id3").save("fish.json")
    message = f"The executors' Python lacks {lacking}."

    with pytest.raises(SparktreeError, match=message):
        TreeClassifier(finishSubtrees=False).fit(spark.read.csv(str(tmp_path / "fish.csv"), header=True))
    capsys.readouterr()
    assert main(["score", "fish.csv", "--model", "fish.json", "--output", "scored", "--quiet"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"sparktree: error: {message}")
    assert not (tmp_path / "scored").exists()


def fit_through_a_kill(estimator, rows, cluster, stages, is_wanted):
    for _ in range(3):  # A stage can end between two looks.
        pool = ThreadPoolExecutor(1)
        training = pool.submit(estimator.fit, rows)
        pool.shutdown(wait=False)  # If training hangs, the end of the session ends it.
        killed_task = kill_in_a_task(cluster, stages, is_wanted, training)
        model = training.result()
        if killed_task:
            break
    assert killed_task, "No task of the wanted stage was seen running."
    assert killed_task()["status"] == "FAILED"
    assert "ExecutorLostFailure" in killed_task()["errorMessage"]
    return model


def test_an_executor_killed_while_counting_changes_no_tree(spark, cluster, reference, stages):
    """Behind a filter, so that the cache of the rows that Spark named is lost too."""
    rows = spark.read.parquet(reference.table).where("label IS NOT NULL")
    model = fit_through_a_kill(TreeClassifier(memoryBudget=1), rows, cluster, stages, is_counting)
    assert model.tree.to_json().encode() == reference.model.read_bytes()


def test_an_executor_killed_while_finishing_changes_no_forest(spark, cluster, reference, stages):
    """With every row in every tree, the forest grows by passes and is finished in tasks, as a tree is."""
    settings = {"numTrees": 3, "maxDepth": 6, "subsamplingRate": 1}
    estimator, rows = ForestClassifier(memoryBudget=2, **settings), spark.read.parquet(reference.table)
    model = fit_through_a_kill(estimator, rows, cluster, stages, is_finishing)
    assert model.forest.to_json() == Forest.fit(pq.read_table(reference.table), **settings).to_json()


def test_an_executor_killed_between_rounds_changes_no_booster(spark, cluster, reference, stages, monkeypatch):
    """The pool is made smaller than the table, so that the executors score and draw rows in mid-fit."""
    monkeypatch.setattr(pools, "POOL_ROWS", 5000)
    settings, rows = {"maxIter": 65, "maxLeaves": 8}, spark.read.parquet(reference.table)

    def is_drawing(stage, _):
        return stage.get("description", "").endswith("drawing new rows")

    model = fit_through_a_kill(BoostClassifier(memoryBudget=1, **settings), rows, cluster, stages, is_drawing)
    assert model.booster.to_json() == Booster.fit(pq.read_table(reference.table), **settings).to_json()
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_other_unfit_pythons_are_explained():
    versions = {"worker_version": "3.10", "driver_version": "3.12"}
    other_python = PySparkRuntimeError(errorClass="PYTHON_VERSION_MISMATCH", messageParameters=versions)
    assert "Python is 3.10, not 3.12. " in explain_failure(other_python)
    assert "older numpy" in explain_failure(ModuleNotFoundError("No module named 'numpy._core'"))
    # Only the user's own UDF would want that.
    assert explain_failure(ModuleNotFoundError("No module named 'pandas'")) is None
