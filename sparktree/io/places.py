"""All file-system access: local paths through Python, and other URIs through Spark's Hadoop client."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

from sparktree.core.errors import SparktreeError
from sparktree.core.files import write_atomically

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/")
#: Here a rename is a copy and a delete, but an upload appears whole or not at all.
_OBJECT_STORES = ("s3", "s3a", "gs")
_SUCCESS = "_SUCCESS"

Self = TypeVar("Self", bound="Place")


def locate(path: str | os.PathLike[str], spark: SparkSession | None) -> Place:
    """As in Spark, a path with no scheme is on the default file system. With no session, that is local."""
    text = os.fspath(path)
    if not text:
        raise SparktreeError("A path is empty.")
    jvm = spark is not None and hasattr(spark, "_jsparkSession")
    scheme = _SCHEME.match(text)
    if not scheme and jvm:
        scheme = _SCHEME.match(_hadoop_conf(spark).get("fs.defaultFS"))
    if not scheme or scheme[1] == "file":
        return LocalPlace(re.sub(r"^file:(//(localhost)?)?(?=/)", "", text))
    if spark is None or not jvm:
        raise SparktreeError(
            f"sparktree reaches {text} through the JVM of a classic Spark session, which Spark Connect lacks. "
            "Use a catalog table or a local path, or run under spark-submit."
        )
    return HadoopPlace(text, spark)


def is_local(path: str | os.PathLike[str]) -> bool:
    scheme = _SCHEME.match(os.fspath(path))
    return not scheme or scheme[1] == "file"


def can_locate(path: str, spark: SparkSession) -> bool:
    return is_local(path) or hasattr(spark, "_jsparkSession")


def from_uri(uri: str, spark: SparkSession) -> Place:
    """For a location that Spark reports, which is percent-encoded."""
    return locate(unquote(uri), spark)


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
    def delete(self) -> None: ...

    def check_writable(self) -> None:  # noqa: B027
        """Fails now, where that can be known, rather than after the work."""

    def scratch(self: Self, purpose: str) -> Self:
        """An unused name beside this place. Spark skips names that start with a dot."""
        return self.sibling(f".sparktree-{purpose}-{uuid.uuid4().hex[:12]}")


class LocalPlace(Place):
    def __init__(self, path: str | Path) -> None:
        self.text = str(path)
        self.path = Path(os.path.realpath(path))
        self.uri = f"file:{self.path}"

    def exists(self) -> bool:
        return self.path.exists()

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def child(self, name: str) -> Place:
        return LocalPlace(self.path / name)

    def sibling(self, name: str) -> LocalPlace:
        return LocalPlace(self.path.parent / name)

    def files(self) -> Iterator[str]:
        below = self.path.rglob("*")
        return (
            file.relative_to(self.path).as_posix() for file in below if file.is_symlink() or file.is_file()
        )

    def holds(self, other: Place) -> bool:
        # `samefile` sees through mounts, and file systems that ignore letter case.
        return (
            isinstance(other, LocalPlace)
            and self.exists()
            and any(up.exists() and up.samefile(self.path) for up in (other.path, *other.path.parents))
        )

    def check_writable(self) -> None:
        if self.exists() and not (self.is_folder() or self.path.is_file()):
            raise SparktreeError(f"{self} is not a regular file or a folder.")
        above = next(up for up in (*self.path.parents, self.path) if up.exists())
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise SparktreeError(f"Cannot write {self}: {above} is not a folder that you may write to.")

    def size(self) -> int:
        return self.path.stat().st_size

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def write_bytes(self, content: bytes) -> None:
        write_atomically(self.path, content)

    def replace_with(self, draft: Place) -> None:
        assert isinstance(draft, LocalPlace)
        if self.exists() and self.is_folder() == draft.is_folder():
            shutil.copymode(self.path, draft.path)
        # Hadoop would refuse the new file if it found the old one's checksum.
        self.path.with_name(f".{self.path.name}.crc").unlink(missing_ok=True)
        if not self.exists() or not (self.is_folder() or draft.is_folder()):
            draft.path.replace(self.path)
        elif _exchange(draft.path, self.path):
            draft.delete()
        else:
            earlier = self.scratch("earlier")
            self.path.rename(earlier.path)
            draft.path.rename(self.path)
            earlier.delete()

    def delete(self) -> None:
        if self.is_folder():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)


def _exchange(one: Path, other: Path) -> bool:
    """Swaps two names in one step, where the system can: Linux's renameat2 with RENAME_EXCHANGE."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if os.name == "posix" else None
    at_cwd, exchange = -100, 2
    return rename is not None and rename(at_cwd, bytes(one), at_cwd, bytes(other), exchange) == 0


class HadoopPlace(Place):
    def __init__(self, path: str, spark: Any) -> None:
        self.text, self._spark = path, spark
        self._hadoop = spark._jvm.org.apache.hadoop
        given = self._hadoop.fs.Path(path)
        self._fs = given.getFileSystem(_hadoop_conf(spark))
        self._path = self._fs.makeQualified(given)
        self.uri = self._path.toString()
        self._uploads_whole = self.uri.partition(":")[0] in _OBJECT_STORES

    def exists(self) -> bool:
        return self._fs.exists(self._path)

    def is_folder(self) -> bool:
        return self._fs.isDirectory(self._path)

    def child(self, name: str) -> HadoopPlace:
        return HadoopPlace(f"{self.uri.rstrip('/')}/{name}", self._spark)

    def sibling(self, name: str) -> HadoopPlace:
        if self._path.isRoot():
            raise SparktreeError(f"{self} is the root of a file system. Name a file or a folder in it.")
        return HadoopPlace(f"{self.uri.rpartition('/')[0]}/{name}", self._spark)

    def files(self) -> Iterator[str]:
        listing = self._fs.listFiles(self._path, True)
        while listing.hasNext():
            yield listing.next().getPath().toString().removeprefix(self.uri).lstrip("/")

    def holds(self, other: Place) -> bool:
        return f"{_without_aliases(other.uri)}/".startswith(f"{_without_aliases(self.uri)}/")

    def size(self) -> int:
        return self._fs.getFileStatus(self._path).getLen()

    def read_bytes(self) -> bytes:
        stream = self._fs.open(self._path)
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write_bytes(self, content: bytes) -> None:
        draft = self if self._uploads_whole else self.scratch("draft")
        stream = self._fs.create(draft._path, True)
        stream.write(content)
        stream.close()  # Only on success: closing is what publishes an upload.
        if draft is not self:
            self.replace_with(draft)

    def replace_with(self, draft: Place) -> None:
        assert isinstance(draft, HadoopPlace)
        if draft.is_folder() or self.is_folder():
            self._replace_in_two_steps(draft)
        elif not self.exists():
            draft._rename(self)
        elif self._uploads_whole:
            source, upload = self._fs.open(draft._path), self._fs.create(self._path, True)
            source.transferTo(upload)
            upload.close()
            source.close()
        else:
            fs, gateway = self._hadoop.fs, self._spark.sparkContext._gateway
            overwrite = gateway.new_array(fs.Options.Rename, 1)
            overwrite[0] = fs.Options.Rename.OVERWRITE
            context = fs.FileContext.getFileContext(self._path.toUri(), _hadoop_conf(self._spark))
            context.rename(draft._path, self._path, overwrite)

    def _replace_in_two_steps(self, draft: HadoopPlace) -> None:
        # An object store moves a folder file by file, so _SUCCESS is there only while the folder is whole.
        for folder in (self, draft):
            if folder.is_folder():
                folder.child(_SUCCESS).delete()
        earlier = self.scratch("earlier")
        if self.exists():
            self._rename(earlier)
        draft._rename(self)
        if self.is_folder():
            self.child(_SUCCESS).write_bytes(b"")
        earlier.delete()

    def _rename(self, to: Place) -> None:
        if not self._fs.rename(self._path, self._hadoop.fs.Path(to.uri)):
            raise SparktreeError(f"The file system refused to rename {self} to {to}.")

    def delete(self) -> None:
        self._fs.delete(self._path, True)


def _without_aliases(uri: str) -> str:
    """One bucket answers to several schemes, and one host with or without its port."""
    return re.sub(r"^[^:]+:(//([^/:]*)(:\d+)?)?", lambda match: (match[2] or "").lower(), uri).rstrip("/")


def _hadoop_conf(spark: Any) -> Any:
    return spark._jsparkSession.sessionState().newHadoopConf()
