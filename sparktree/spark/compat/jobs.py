"""Runs Spark jobs where a person can watch them and stop them."""

import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession

from sparktree.progress import progress, shows_bars
from sparktree.spark.compat.session import is_connect, server_version

Result = TypeVar("Result")

_POLL_SECONDS = 0.25


def run_job(spark: SparkSession, title: str, action: Callable[[], Result]) -> Result:
    """Runs `action` under a bar of its tasks. Ctrl-C stops its jobs, and no others, before it is raised.

    The action has a thread of its own, so that this one is free to watch it.
    """
    jobs = _TaggedJobs(spark)
    with (
        _noting_interrupts() as interrupted,
        ThreadPoolExecutor(1) as thread,
        progress(title, "tasks") as show,
    ):
        running = thread.submit(jobs.tagged(action))
        try:
            while not wait([running], _POLL_SECONDS).done and not interrupted.is_set():
                if shows_bars():
                    show(*jobs.count_tasks())
        finally:
            while not running.done():  # Again and again, since the action may not have started its job yet.
                jobs.cancel()
                wait([running], _POLL_SECONDS)
    return running.result()


class _TaggedJobs:
    """Marks some jobs with a tag, by which they can be counted and cancelled.

    A tag, unlike a job group, leaves the caller's own way of naming and cancelling jobs in place.
    """

    def __init__(self, spark: SparkSession) -> None:
        self._spark, self._tag = spark, f"sparktree-{uuid.uuid4()}"

    def tagged(self, action: Callable[[], Result]) -> Callable[[], Result]:
        """Wraps the action so that another thread runs it with this one's pool, job group and tags."""
        spark = self._spark
        on_connect = is_connect(spark)
        tags = [*spark.getTags(), self._tag] if on_connect else [self._tag]

        def run() -> Result:
            for tag in tags:
                (spark.addTag if on_connect else spark.sparkContext.addJobTag)(tag)
            return action()

        if on_connect:
            return run
        inherit: Any = (
            inheritable_thread_target(spark) if server_version(spark) >= (4, 0) else inheritable_thread_target
        )
        return inherit(run)

    def cancel(self) -> None:
        """Stops the jobs that have this tag."""
        if is_connect(self._spark):
            self._spark.interruptTag(self._tag)
        else:
            self._spark.sparkContext.cancelJobsWithTag(self._tag)

    def count_tasks(self) -> tuple[int, int | None]:
        """Returns how many tasks are done, and how many are known. Connect tells neither."""
        if is_connect(self._spark):
            return 0, None
        context = self._spark.sparkContext
        tracker, ids = context.statusTracker(), context._jsc.sc().statusTracker().getJobIdsForTag(self._tag)
        # A job's last stage is the one that it runs. Earlier ones ran as jobs of their own.
        jobs = map(tracker.getJobInfo, ids)
        stages = [
            stage for job in jobs if job and (stage := tracker.getStageInfo(max(job.stageIds, default=-1)))
        ]
        return sum(each.numCompletedTasks for each in stages), sum(each.numTasks for each in stages) or None


@contextmanager
def on_interrupt(handler: Callable[..., Any] = signal.default_int_handler) -> Iterator[None]:
    """Replaces pyspark's handler of Ctrl-C, which cancels all jobs and can break a call to the JVM."""
    before = signal.getsignal(signal.SIGINT)
    is_usual = before is signal.default_int_handler or getattr(before, "__module__", "").startswith("pyspark")
    if not is_usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def _noting_interrupts() -> Iterator[threading.Event]:
    """Puts off Ctrl-C until the block ends."""
    interrupted = threading.Event()

    def note(*_: Any) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    with on_interrupt(note):
        yield interrupted
    if interrupted.is_set():
        raise KeyboardInterrupt
