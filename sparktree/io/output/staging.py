"""The one way that files reach an output: written in private, and then published by one job at a time.

Each job writes a draft in a hidden folder beside the output, and shows that it lives by touching a file
there. When the draft is whole, the job waits for its turn, clears up after any job that has died, and moves
the draft in (see `journal.py`).

A silent job may be only paused, and may wake between any check and its next move. So it is fenced off first:
its folder is taken away, and none of its moves can succeed without that folder.
"""

from __future__ import annotations

import json
import logging
import random
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from threading import Event, Thread
from time import sleep

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place
from sparktree.io.formats import footer_start
from sparktree.io.options import Mode
from sparktree.io.output.journal import SUCCESS, JobFolder, Journal, data_files

log = logging.getLogger(__name__)

#: A job that has shown no sign of life for this many seconds counts as dead.
LEASE = 30.0
#: An append with no run id leaves a record with this prefix in the output until its job has ended well.
_UNREPORTED = ".sparktree-unreported-"
_CHUNK = 2**24


@contextmanager
def staged(target: Place) -> Iterator[Stage]:
    """Gives a job its hidden folder beside `target`, and keeps the job alive until the block ends.

    Keep the block open until the program is about to report success. An append that is killed or fails
    inside the block is recognised when it runs again, and does not add its rows twice.
    """
    stage, has_ended = Stage(target), Event()

    def beat() -> None:
        while not has_ended.wait(LEASE / 10):
            with suppress(Exception):  # A missed beat matters only if the claim is lost, which is checked.
                stage.job.pulse.touch()

    heart = Thread(target=beat, daemon=True)
    stage.job.pulse.touch()
    stage.job.claim.touch()
    heart.start()
    try:
        yield stage
    except Exception:
        stage.check_claim()  # If this job was fenced off, that caused the error, so report that.
        raise
    finally:
        has_ended.set()
        heart.join()
        stage.job.clear()
    if stage.unreported:
        stage.unreported.delete()


class Stage:
    """One job's write to `target`: fill `draft`, call `take_turn`, and then call `publish`."""

    def __init__(self, target: Place) -> None:
        beside = target.parent()
        if beside is None:
            raise SparktreeError(f"{target} is the root of a file system. Name a file or a folder in it.")
        self.target, self._beside = target, beside
        # Spark skips names that start with a dot.
        self._prefix = f".sparktree-job-{_digest(target.name)}-"
        self.job = self._new_job_folder()
        self.draft = self.job.draft
        #: The record of this job's append, which is deleted when the job ends well.
        self.unreported: Place | None = None

    def _new_job_folder(self) -> JobFolder:
        return JobFolder(self._beside.child(self._prefix + uuid.uuid4().hex[:12]), self.target)

    def take_turn(self) -> None:
        """Waits until no other job publishes to the target, and clears up after those that have died."""
        has_waited = False
        while True:
            # Each job announces itself before it looks, so two cannot both find themselves alone.
            self.job.pulse.touch()
            self.job.turn.touch()
            living, dead = self._other_jobs()
            self.check_claim()
            if any(job.turn.exists() for job in living):
                self.job.turn.delete()
                if not has_waited:
                    log.info("Waiting for another job that writes %s", self.target)
                has_waited = True
                sleep(random.uniform(0.1, 1))
            elif dead:
                self._fence_off(dead[0]).clear()
            else:
                return

    def _other_jobs(self) -> tuple[list[JobFolder], list[JobFolder]]:
        """Returns the living jobs and the dead. All times are the file system's, as clocks may differ."""
        now = self.job.turn.modified() or 0
        living: list[JobFolder] = []
        dead: list[JobFolder] = []
        for folder in self._beside.children(f"{self._prefix}*"):
            if folder.name != self.job.folder.name:
                job = JobFolder(folder, self.target)
                last_sign = job.pulse.modified() or job.turn.modified() or folder.modified() or 0
                (dead if now - last_sign > LEASE else living).append(job)
        return living, dead

    def _fence_off(self, job: JobFolder) -> JobFolder:
        """Makes every further move of a silent job fail, and returns the place where its folder now is."""
        if self.target.renames_folders and job.folder.exists():
            taken = self._new_job_folder()
            job.folder.move(taken.folder)
            return taken
        # An object store cannot rename a folder. There a job moves only the files of its draft.
        job.claim.delete()
        job.draft.delete()
        return job

    def check_claim(self) -> None:
        """Raises an error if another job has fenced this one off."""
        if not self.job.claim.exists():
            raise SparktreeError(
                f"This job stalled, and another that writes {self.target} took it for dead. Run it again."
            )

    def publish(self, mode: Mode, run_id: str | None = None) -> bool:
        """Moves the draft folder into the target. Returns False if an earlier run made this very append."""
        added = data_files(self.draft)
        if mode == "append":
            return self._append(added, run_id)
        folders = sorted({name.rpartition("/")[0] for name in added}) if mode == "partitions" else [""]
        if self.target.renames_folders or self.target.is_file():
            self._commit(Journal(added, swapped=folders), self.draft)
        else:
            old = [f"{folder}/{name}" for folder in folders for name in self.target.child(folder).files()]
            replaced = [name.lstrip("/") for name in old if name != f"/{SUCCESS}"]
            self._commit(Journal(added, replaced), self.draft)
        return True

    def publish_one_file(self) -> None:
        """Makes the only data file of the draft folder the target."""
        (file,) = map(self.draft.child, data_files(self.draft))
        if self.target.is_folder():
            self._commit(Journal([""], swapped=[""]), file)
        else:
            self.target.replace_with(file)

    def _append(self, added: Sequence[str], run_id: str | None) -> bool:
        """Adds the draft's files to the target, unless an earlier run has. Returns whether it added them.

        An earlier run is known by the record file that it left. With a run id, the record names that id, and
        stays for good. Without one, it lists the new files, and is deleted when the job ends well. So a
        record that remains is from a job that died, and its files are compared with the draft.

        The record is moved in last, so it is in the target only once all the rows are.
        """
        if run_id and has_run(self.target, run_id):
            return False
        if not run_id and (record := self._record_of_killed_run(added)):
            self.check_claim()  # The comparison is true only if the draft was whole.
            self.unreported = record
            return False
        name = (_run_record(run_id) if run_id else _UNREPORTED) + uuid.uuid4().hex[:12]
        self.draft.child(name).write_bytes(json.dumps(run_id or added).encode())
        self._commit(Journal([*added, name]), self.draft)
        self.unreported = None if run_id else self.target.child(name)
        return True

    def _record_of_killed_run(self, added: Sequence[str]) -> Place | None:
        """Finds the record of an append of the same rows whose job never reported success."""
        if self.target.children(f"{_UNREPORTED}*"):
            sleep(LEASE / 30)  # A job that has just given up its turn is about to delete its record.
        for record in self.target.children(f"{_UNREPORTED}*"):
            if _fingerprint(self.target, json.loads(record.read_bytes())) == _fingerprint(self.draft, added):
                return record
        return None

    def _commit(self, journal: Journal, draft: Place) -> None:
        self.check_claim()  # The journal is true only if the turn was still this job's when it was made.
        self.job.move_in(journal, draft)
        # An object store may report success for a move whose source was deleted under it.
        if not self.job.claim.exists() and self.job.arrived(journal) != journal.added:
            self.check_claim()
        self.job.finish(journal)


def has_run(target: Place, run_id: str) -> bool:
    """Tells whether a folder holds the rows of the append with this run id."""
    return bool(target.children(f"{_run_record(run_id)}*"))


def _run_record(run_id: str) -> str:
    return f".sparktree-run-{_digest(run_id)}-"


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]


def _fingerprint(folder: Place, names: Sequence[str]) -> list[tuple[str, str]]:
    """Returns a value that is equal for two runs that wrote the same rows, though under new file names."""
    found = []
    for name in names:
        if (file := folder.child(name)).exists():
            # Spark does not write the same Parquet footer every time.
            length = footer_start(file) if name.endswith(".parquet") else file.size()
            content = sha256()
            for start in range(0, length, _CHUNK):
                content.update(file.read_bytes(start, min(_CHUNK, length - start)))
            found.append((name.rpartition("/")[0], content.hexdigest()))
    return sorted(found)
