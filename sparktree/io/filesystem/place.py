"""What sparktree asks of a file system."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

#: The most bytes that one call can read, which is the size of Java's largest array.
LARGEST_READ = 2**31 - 9


class Place(ABC):
    """The name of a file or a folder on some file system. Nothing need exist under that name."""

    #: The path as the user wrote it, for messages.
    text: str
    #: The full URI, for Spark.
    uri: str
    #: Whether a folder is renamed in one step, and only ever into a folder that exists. That holds on a
    #: disk and on HDFS. An object store has no real folders, and copies the files one by one.
    renames_folders: bool

    def __str__(self) -> str:
        return self.text

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.uri.rpartition("/")[2]

    def is_file(self) -> bool:
        """Tells whether something other than a folder is here."""
        return self.exists() and not self.is_folder()

    @abstractmethod
    def exists(self) -> bool:
        """Tells whether a file or a folder is here."""

    @abstractmethod
    def is_folder(self) -> bool:
        """Tells whether a folder is here."""

    @abstractmethod
    def child(self, path: str) -> Place:
        """Returns the place at a relative path below this one. The empty path gives this place itself."""

    @abstractmethod
    def parent(self) -> Place | None:
        """Returns the folder that holds this place, or None at the root of the file system."""

    @abstractmethod
    def children(self, pattern: str) -> list[Place]:
        """Lists the files and folders directly inside this folder whose names match a glob pattern."""

    @abstractmethod
    def files(self) -> Iterator[str]:
        """Yields the relative path of every file below this folder. A file yields just the empty path."""

    @abstractmethod
    def holds(self, other: Place) -> bool:
        """Tells whether the other place is this one, or lies inside it."""

    @abstractmethod
    def size(self) -> int:
        """Returns the size of this file in bytes."""

    @abstractmethod
    def modified(self) -> float | None:
        """Returns the time of the last change in seconds, by the file system's clock, or None if absent."""

    @abstractmethod
    def touch(self) -> None:
        """Writes an empty file here, and makes any folder above it that is missing."""

    @abstractmethod
    def make_folder(self) -> None:
        """Makes this folder and those above it, unless they exist."""

    @abstractmethod
    def read_bytes(self, start: int = 0, most: int = LARGEST_READ) -> bytes:
        """Reads at most `most` bytes of this file, from the offset `start`."""

    @abstractmethod
    def write_bytes(self, content: bytes) -> None:
        """Writes this file so that a reader never finds a part of the content."""

    @abstractmethod
    def replace_with(self, draft: Place) -> None:
        """Puts the file `draft` here, in the place of any file that is here now."""

    @abstractmethod
    def move(self, to: Place) -> None:
        """Renames this file or folder to a name that is free. The folder above that name must exist."""

    @abstractmethod
    def delete(self) -> None:
        """Deletes this file, or this folder with all that it holds. It is no error if nothing is here."""

    def exchange(self, other: Place) -> bool:
        """Swaps this file or folder with another in one step. Returns False if the system cannot."""
        return False

    def copy_permissions(self, source: Place) -> None:  # noqa: B027
        """Gives this place the permissions of the one that it will replace, on a local disk."""

    def check_writable(self) -> None:  # noqa: B027
        """Raises an error now if it is already clear that writing here would fail after the work."""
