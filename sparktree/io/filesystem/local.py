"""Files and folders on this machine, through Python alone."""

from __future__ import annotations

import ctypes
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from sparktree.core.errors import SparktreeError
from sparktree.core.files import write_atomically
from sparktree.io.filesystem.place import LARGEST_READ, Place

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class LocalPlace(Place):
    """A path on this machine, with symbolic links followed. `Place` describes the methods."""

    renames_folders = True

    def __init__(self, path: str | Path) -> None:
        self.text = str(path)
        self.path = Path(os.path.realpath(path))
        self.uri = f"file:{self.path}"

    def exists(self) -> bool:
        """Tells whether a file or a folder is here."""
        return self.path.exists()

    def is_folder(self) -> bool:
        """Tells whether a folder is here."""
        return self.path.is_dir()

    def child(self, path: str) -> Place:
        """Returns the place at a relative path below this one."""
        return LocalPlace(self.path / path)

    def parent(self) -> Place | None:
        """Returns the folder that holds this place, or None at the root."""
        return LocalPlace(self.path.parent) if self.path.name else None

    def children(self, pattern: str) -> list[Place]:
        """Lists what this folder holds under names that match a glob pattern."""
        return [LocalPlace(path) for path in self.path.glob(pattern)]

    def files(self) -> Iterator[str]:
        """Yields the relative path of every file below. A link to a folder counts as a file."""
        if self.path.is_file():
            yield ""
        for folder, inner, names in os.walk(self.path):
            links = [name for name in inner if Path(folder, name).is_symlink()]
            yield from (Path(folder, name).relative_to(self.path).as_posix() for name in names + links)

    def holds(self, other: Place) -> bool:
        """Tells whether the other place is or lies inside this one, even through a mount or in other case."""
        return (
            isinstance(other, LocalPlace)
            and self.exists()
            and any(up.exists() and up.samefile(self.path) for up in (other.path, *other.path.parents))
        )

    def check_writable(self) -> None:
        """Refuses a device or a pipe, and a path in a folder that the user may not write to."""
        if self.exists() and not (self.is_folder() or self.path.is_file()):
            raise SparktreeError(f"{self} is not a regular file or a folder.")
        above = next(up for up in (*self.path.parents, self.path) if up.exists())
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise SparktreeError(f"Cannot write {self}: {above} is not a folder that you may write to.")

    def size(self) -> int:
        """Returns the size of this file in bytes."""
        return self.path.stat().st_size

    def modified(self) -> float | None:
        """Returns the time of the last change in seconds, or None if nothing is here."""
        try:
            return self.path.stat().st_mtime
        except FileNotFoundError:
            return None

    def touch(self) -> None:
        """Writes an empty file, or renews the time of the one that is here."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()

    def make_folder(self) -> None:
        """Makes this folder and those above it, unless they exist."""
        self.path.mkdir(parents=True, exist_ok=True)

    def read_bytes(self, start: int = 0, most: int = LARGEST_READ) -> bytes:
        """Reads at most `most` bytes from the offset `start`."""
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(min(most, self.size()))

    def write_bytes(self, content: bytes) -> None:
        """Writes this file so that a crash leaves the old content or the new."""
        write_atomically(self.path, content)

    def replace_with(self, draft: Place) -> None:
        """Renames the file `draft` over this one, in one step."""
        draft.copy_permissions(self)
        # Hadoop would refuse to read the new file if it found the old one's checksum.
        self.path.with_name(f".{self.path.name}.crc").unlink(missing_ok=True)
        draft.move(self)

    def move(self, to: Place) -> None:
        """Renames this file or folder, in one step."""
        assert isinstance(to, LocalPlace)
        self.path.replace(to.path)

    def exchange(self, other: Place) -> bool:
        """Swaps two names in one step. Only Linux can, with a call that Python does not wrap."""
        assert isinstance(other, LocalPlace)
        rename = getattr(ctypes.CDLL(None), "renameat2", None) if os.name == "posix" else None
        paths = (_AT_FDCWD, bytes(self.path), _AT_FDCWD, bytes(other.path))
        return rename is not None and rename(*paths, _RENAME_EXCHANGE) == 0

    def delete(self) -> None:
        """Deletes this file, or this folder with all that it holds."""
        if self.is_folder():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)

    def copy_permissions(self, source: Place) -> None:
        """Takes the permissions of `source`, if both are files or both are folders."""
        if isinstance(source, LocalPlace) and source.exists() and source.is_folder() == self.is_folder():
            shutil.copymode(source.path, self.path)
