"""Spark's programs as processes on loopback, and Pythons that hold only some packages."""

import contextlib
import os
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import psutil
import pyspark

REPOSITORY = Path(__file__).parents[2]
PACKAGES = Path(sysconfig.get_path("platlib"))
# A short run is over before the optimising compiler or a parallel collector pays for itself.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def python_with(folder, packages):
    """A new Python that can import these of the tests' own packages, and no others."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    for name in packages:
        (site / name).symlink_to(PACKAGES / name)
    return str(folder / "bin" / "python")


def environment(executor_python, **more):
    inherited = {
        key: value for key, value in os.environ.items() if "SPARK" not in key and key != "PYTHONPATH"
    }
    return inherited | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "JAVA_TOOL_OPTIONS": QUICK_JVM,
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": executor_python,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        **more,
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Process:
    """Runs in `folder`, and logs there. Leaving the `with` block kills it and its descendants."""

    def __init__(self, command, folder, env, cwd=None):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        with (folder / "log").open("wb") as log:
            self._process = psutil.Popen(
                command, cwd=cwd or folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def family(self):
        return (
            [self._process, *self._process.children(recursive=True)] if self._process.poll() is None else []
        )

    def wait_for(self, text):
        deadline = time.monotonic() + 180
        while text not in self.log:
            assert self._process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.2)

    def output(self, status=0):
        with self:
            assert self._process.wait(timeout=300) == status, self.log
        return self.log
