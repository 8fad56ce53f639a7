"""The publishing law.

Stop a job before any one of its file operations, run another to its end, and then resume or kill the first.
Whoever reported success has its rows there, once. Nobody's rows are there in part.
"""

import itertools
import types
from contextlib import ExitStack

import pytest

from sparktree import SparktreeError
from sparktree.io.options import WriteOptions
from sparktree.io.output import staging
from sparktree.io.output.files import FileOutput
from tests.support.memory_files import MemoryPlace, Store

STORES = {"linux": (True, True), "renames": (True, False), "no renames": (False, False)}
MODES = {
    "overwrite": {"overwrite": True},
    "partitions": {"overwrite_partitions": True},
    "append": {"append": True},
    "named append": {"append": True, "run_id": "?"},
}
#: The dates that each job writes. A row is the name of its job and its date.
DATES = {"old": "12", "first": "23", "second": "34", "sweeper": ""}


class Killed(BaseException):
    pass


class TinyFiles(FileOutput):
    """The real checks and the real publishing, with a file of one row for each date."""

    numbers = itertools.count()

    def _types_of(self, rows):
        return {"job": "string", "dt": "string"}

    _types_in = _types_of

    def _write_draft(self, job, header, partitions, draft):
        draft.child("_SUCCESS").touch()
        for date in DATES[job]:
            draft.child(f"dt={date}/part-00000-{next(self.numbers)}.csv").write_bytes(
                f"{job} {date}".encode()
            )
        return 0


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    """Time moves only when a test moves it, so a job needs no heart beat and never sleeps."""
    idle = types.SimpleNamespace(start=lambda: None, join=lambda: None)
    monkeypatch.setattr(staging, "Thread", lambda **_: idle)
    monkeypatch.setattr(staging, "sleep", lambda seconds: None)


def run(store, job, mode, before=lambda: None):
    asked = MODES[mode] | ({"run_id": job} if "run_id" in MODES[mode] else {})
    output = TinyFiles(
        MemoryPlace(store, "/data/out", before), "csv", WriteOptions(partition_by=["dt"], **asked)
    )
    with ExitStack() as cleanup:
        return not output.is_written() and output.write(job, lambda _: None, cleanup)


def run_stopped(store, job, mode, step, meanwhile, is_killed):
    """Stops the job before that step, for longer than its lease. Returns what it reports, or None if the job
    has no such step."""
    steps = itertools.count()

    def before():
        number = next(steps)
        if number == step:
            store.now += 2 * staging.LEASE
            meanwhile()
        if is_killed and number >= step:
            raise Killed

    try:
        run(store, job, mode, before)
    except Killed:
        return "killed"
    except SparktreeError as error:
        assert "took it for dead" in str(error)
        return "failed"
    return "succeeded" if next(steps) > step else None


def rows_in(store):
    return sorted(
        text.decode() for name, text in store.entries.items() if name.startswith("/data/out/dt=") and text
    )


def after(*writes):
    """The rows that these writes leave, if they are made one after another."""
    rows = []
    for job, mode in (("old", "append"), *writes):
        replaced = {"overwrite": "1234", "partitions": DATES[job]}.get(mode, "")
        rows = [row for row in rows if row[-1] not in replaced] + [f"{job} {date}" for date in DATES[job]]
    return sorted(rows)


def with_old_rows(kind):
    store = Store(*STORES[kind])
    run(store, "old", "append")
    return store


def assert_tidy(store):
    """One more job, which writes no rows, must find the output whole and clear away all else."""
    rows = rows_in(store)
    store.now += 2 * staging.LEASE
    run(store, "sweeper", "partitions")
    assert rows_in(store) == rows
    assert [place.name for place in MemoryPlace(store, "/data").children("*")] == ["out"]


@pytest.mark.parametrize("is_killed", [False, True], ids=["resumed", "killed"])
@pytest.mark.parametrize("other_mode", ["overwrite", "partitions", "append"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", STORES)
def test_whoever_reported_success_has_its_rows_there_once(kind, mode, other_mode, is_killed):
    first, second = ("first", mode), ("second", other_mode)
    for step in itertools.count():
        store = with_old_rows(kind)
        end = run_stopped(store, *first, step, lambda store=store: run(store, *second), is_killed)
        if end is None:
            break
        allowed = [after(first, second), after(second, first) if end == "succeeded" else after(second)]
        assert rows_in(store) in allowed, (step, end)
        assert "/data/out/_SUCCESS" in store.entries, (step, end)
        assert_tidy(store)
    assert step > 30


@pytest.mark.parametrize("is_killed", [False, True], ids=["resumed", "killed"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", STORES)
def test_a_job_that_did_not_report_success_can_run_again_after_another(kind, mode, is_killed):
    for step in itertools.count():
        store = with_old_rows(kind)
        end = run_stopped(store, "first", mode, step, lambda s=store: run(s, "second", "append"), is_killed)
        if end is None:
            break
        if end != "succeeded":
            store.now += 2 * staging.LEASE
            run(store, "first", mode)
            assert rows_in(store) == after(("second", "append"), ("first", mode)), step
            assert_tidy(store)


@pytest.mark.parametrize("kind", STORES)
def test_a_retry_with_the_same_run_id_may_overtake_the_first_attempt(kind):
    job = ("first", "named append")
    for step in itertools.count():
        store = with_old_rows(kind)
        if run_stopped(store, *job, step, lambda store=store: run(store, *job), is_killed=False) is None:
            break
        assert rows_in(store) == after(job), step
        assert not run(store, *job)


@pytest.mark.parametrize("is_killed", [False, True], ids=["resumed", "killed"])
@pytest.mark.parametrize("mode", ["overwrite", "partitions", "append"])
@pytest.mark.parametrize("kind", STORES)
def test_a_job_may_be_stopped_while_it_clears_up_after_a_dead_one(kind, mode, is_killed):
    first, second = ("first", mode), ("second", "partitions")
    half_done = []
    for step in itertools.count():
        store = with_old_rows(kind)
        if run_stopped(store, *first, step, lambda: None, is_killed=True) is None:
            break
        is_new = all(rows_in(store) != rows_in(each) for each in half_done)
        half_done += [store] * (is_new and rows_in(store) != after())
    assert half_done
    for dead in half_done:
        for step in itertools.count():
            store = Store(*STORES[kind])
            store.entries, store.times, store.now = dict(dead.entries), dict(dead.times), dead.now
            if not run_stopped(
                store, "sweeper", "partitions", step, lambda s=store: run(s, *second), is_killed
            ):
                break
            assert rows_in(store) in (after(second), after(first, second)), step
            assert_tidy(store)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", STORES)
def test_a_reader_that_waits_for_the_marker_finds_the_old_rows_or_the_new(kind, mode):
    store = with_old_rows(kind)

    def look():
        is_swapped_at_once = (kind, mode) == ("linux", "overwrite")
        if is_swapped_at_once or "/data/out/_SUCCESS" in store.entries:
            assert rows_in(store) in (after(), after(("first", mode)))

    assert run(store, "first", mode, look)
    assert rows_in(store) == after(("first", mode))
