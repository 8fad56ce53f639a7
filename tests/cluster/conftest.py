"""The services of docker-compose.yml as local processes. Run these tests with `make test-cluster`."""

import json
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.cluster.processes import REPOSITORY, Process, environment, free_port, python_with

COMPOSE_MASTER = "spark://master:7077"
SECONDS_PER_STEP = 360


class Cluster(NamedTuple):
    url: str
    master: Process
    workers: list[Process]


class Reference(NamedTuple):
    table: str
    model: Path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Fails a step that hangs, and leaves the fixtures to stop what they started."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"No end after {SECONDS_PER_STEP} seconds."))
    signal.alarm(SECONDS_PER_STEP)
    try:
        return (yield)
    finally:
        signal.alarm(0)


pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


@pytest.fixture(scope="session")
def services():
    """As Compose itself reads and validates them."""
    command = ["docker-compose", "--file", REPOSITORY / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["services"]


@pytest.fixture(scope="session")
def executor_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("executor-python")
    python = python_with(folder, ["numpy", "pyarrow"])
    for absent in ("sparktree", "pandas"):
        tried = subprocess.run(
            [python, "-c", f"import {absent}"], cwd=folder, env=environment(python), capture_output=True
        )
        assert b"ModuleNotFoundError" in tried.stderr
    return python


@pytest.fixture(scope="session")
def command_of(services):
    """A service's command, with the two things that differ outside Docker."""

    def command(service, master, data="/data"):
        words = services[service]["command"]
        return [word.replace(COMPOSE_MASTER, master).replace("/data/", f"{data}/") for word in words]

    return command


@pytest.fixture(scope="session")
def cluster(services, command_of, executor_python, tmp_path_factory):
    port = free_port()
    url = f"spark://127.0.0.1:{port}"

    def start(service):
        folder = tmp_path_factory.mktemp(service)
        local = {
            "SPARK_MASTER_HOST": "127.0.0.1",
            "SPARK_MASTER_PORT": str(port),
            "SPARK_MASTER_WEBUI_PORT": "0",
            "SPARK_WORKER_WEBUI_PORT": "0",
            "SPARK_WORKER_DIR": str(folder),
            "SPARK_LOCAL_DIRS": str(folder),
        }
        env = environment(executor_python, **services[service]["environment"] | local)
        return running.enter_context(Process(command_of(service, url), folder, env))

    with ExitStack() as running:
        master = start("master")
        master.wait_for("I have been elected leader")
        workers = [start("worker-1"), start("worker-2")]
        for worker in workers:
            worker.wait_for("Successfully registered with master")
        yield Cluster(url, master, workers)


@pytest.fixture(scope="session")
def reference(command_of, executor_python, tmp_path_factory):
    """The job's table, and the model file that local mode makes of it with the default memory budget."""
    data = tmp_path_factory.mktemp("local")
    *shell, script = command_of("job", "local[2]", data)
    training, found, _ = script.partition("--memory-budget")
    assert found
    Process([*shell, training], data, environment(executor_python), cwd=REPOSITORY).output()
    return Reference(str(data / "table.parquet"), data / "model.json")
