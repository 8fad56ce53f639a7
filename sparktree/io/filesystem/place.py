"""What sparktree asks of a file system."""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TypeVar

from sparktree.core.errors import SparktreeError

Self = TypeVar("Self", bound="Place")


class Place(ABC):
    """A file or a folder, which need not exist."""

    #: As the user wrote it, for messages.
    text: str
    #: In full, for Spark.
    uri: str

    def __str__(self) -> str:
        return self.text

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def child(self, name: str) -> Place: ...

    @abstractmethod
    def sibling(self: Self, name: str) -> Self: ...

    @abstractmethod
    def files(self) -> Iterator[str]:
        """The relative paths of all the files below this folder."""

    @abstractmethod
    def holds(self, other: Place) -> bool:
        """Whether the other place is this one, or lies inside it."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def write_bytes(self, content: bytes) -> None:
        """Leaves the old content or the new, never a part."""

    @abstractmethod
    def replace_with(self, draft: Place) -> None:
        """Moves a finished file or folder here. What was here is deleted only once it has arrived."""

    @abstractmethod
    def rename(self: Self, to: Self) -> None: ...

    @abstractmethod
    def delete(self) -> None: ...

    def check_writable(self) -> None:  # noqa: B027
        """Fails now, where that can be known, rather than after the work."""

    def scratch(self: Self, purpose: str) -> Self:
        """An unused name beside this place. Spark skips names that start with a dot."""
        return self.sibling(f".sparktree-{purpose}-{uuid.uuid4().hex[:12]}")

    def _replace_in_two_steps(self: Self, draft: Self) -> None:
        if not self.exists():
            draft.rename(self)
            return
        earlier = self.scratch("earlier")
        self.rename(earlier)
        try:
            draft.rename(self)
        except Exception as error:
            raise SparktreeError(
                f"Could not finish writing {self}. The earlier result is in {earlier}."
            ) from error
        earlier.delete()
