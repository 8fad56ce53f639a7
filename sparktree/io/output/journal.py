"""Moves a draft's files into an output, in a way that another job can finish or undo.

A job first writes a journal of the files that it will add, and then moves them in. The write counts as made
from the moment that the last of them arrives. So whoever finds a journal needs to ask only one thing: if all
of those files are in the output, the write is finished, and otherwise it is undone.

A job that was only paused may wake at any step, long after another has taken its place. Each step is of one
of two kinds, and neither can then do harm:

- A move out of the job's own folder or into it. That fails once the folder has been taken away.
- The deletion of a file that the journal names. Every job gives its files names that no other job uses.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from sparktree.io.filesystem import Place
from sparktree.io.formats import is_data_file

#: The file that tells readers that a folder is whole. It is absent while files are moving.
SUCCESS = "_SUCCESS"


class Journal(NamedTuple):
    """What one write does to an output. All paths are relative to the output."""

    #: The files that the write adds, in the order in which they arrive.
    added: list[str]
    #: The files that are deleted once all of those have arrived.
    replaced: Sequence[str] = ()
    #: The folders that are swapped whole, where the file system can do that. Then no file moves by itself.
    swapped: Sequence[str] = ()


class JobFolder:
    """The hidden folder of one job that writes `target`. The job may be this one or a dead one."""

    def __init__(self, folder: Place, target: Place) -> None:
        self.folder, self.target = folder, target
        #: What the job has written and not yet published.
        self.draft = folder.child("draft")
        #: The job touches this file for as long as it lives.
        self.pulse = folder.child("pulse")
        #: This file is there while the job publishes, or asks to.
        self.turn = folder.child("turn")
        #: Holds what the job has taken out of the target. It is made once, with the claim, and never again.
        self._aside = folder.child("aside")
        #: This file is gone if another job has taken this one for dead.
        self.claim = self._aside.child("claim")
        self._journal = folder.child("journal")
        self._owes_marker = False

    def move_in(self, journal: Journal, draft: Place) -> None:
        """Records the journal, and moves the files or folders that it names from `draft` to the target."""
        self._journal.write_bytes(json.dumps(journal).encode())
        # A folder that is swapped whole takes its marker with it.
        if "" not in journal.swapped and self.target.child(SUCCESS).exists():
            # On an object store this move has no fence, so the job must remember to undo it.
            self._owes_marker = not self.target.renames_folders
            self.target.child(SUCCESS).move(self._aside.child(SUCCESS))
        for number, name in enumerate(journal.swapped or journal.added):
            new, place = draft.child(name), self.target.child(name)
            if journal.swapped and place.exists():
                new.copy_permissions(place)
                if new.exchange(place):
                    continue
                place.move(self._aside.child(f"earlier-{number}"))
            elif name:
                self.target.child(name.rpartition("/")[0]).make_folder()
            new.move(place)

    def arrived(self, journal: Journal) -> list[str]:
        """Lists those of the journal's new files that are in the target."""
        return [name for name in journal.added if self.target.child(name).is_file()]

    def finish(self, journal: Journal) -> None:
        """Deletes the files that the write replaces, and marks the folder. All new files have arrived."""
        for name in journal.replaced:
            self.target.child(name).delete()
        if not self.target.is_file():
            self.target.child(SUCCESS).touch()
        self._owes_marker = False
        self._aside.child(SUCCESS).delete()
        self._journal.delete()

    def clear(self) -> None:
        """Finishes or undoes a write that was cut short, and deletes the folder. The job must move no more.

        If this fails, the folder stays, and the next job tries again.
        """
        if self._journal.exists():
            journal = Journal(*json.loads(self._journal.read_bytes()))
            arrived = self.arrived(journal)
            if arrived == journal.added:
                self.finish(journal)
            # If the journal has gone meanwhile, a later write may be the reason that files are missing.
            elif self._journal.exists():
                self._undo(journal, arrived)
        if self._owes_marker or self._aside.child(SUCCESS).exists():
            self.target.child(SUCCESS).touch()
        self._journal.delete()
        self.folder.delete()

    def _undo(self, journal: Journal, arrived: list[str]) -> None:
        new_folders = {name.rpartition("/")[0] for name in arrived}
        for number, name in enumerate(journal.swapped):
            place, earlier = self.target.child(name), self._aside.child(f"earlier-{number}")
            if name in new_folders:
                if self.draft.child(name).exists():  # The two were exchanged, so this is the old one.
                    self.draft.child(name).move(earlier)
                place.move(self._aside.child(f"undone-{number}"))
            # Any data that is there now was written since by some other program, and is the newer.
            if earlier.exists() and not data_files(place):
                earlier.move(place)
        for name in arrived:
            self.target.child(name).delete()


def data_files(place: Place) -> list[str]:
    """Lists the relative paths of the files below a folder that Spark would read as rows."""
    return sorted(filter(is_data_file, place.files()))
