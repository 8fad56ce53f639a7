"""Files and folders on HDFS and object stores, through the Hadoop client in Spark's JVM."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem.place import LARGEST_READ, Place

#: On these stores an upload appears whole or not at all, even over an earlier file.
_UPLOAD_WHOLE = ("s3", "s3a", "gs")
#: Any other scheme is treated as an object store, which is safe on every file system.
_RENAME_FOLDERS = ("hdfs", "webhdfs", "swebhdfs")
GLOB_SIGN = re.compile(r"[\\\[\]{}*?]")


class HadoopPlace(Place):
    """A URI that Hadoop reaches. `Place` describes the methods.

    Pass `is_qualified` for a URI that Spark itself reported. It is then compared with others without a call
    to the JVM, which matters for a million input files.
    """

    def __init__(self, path: str, spark: Any, is_qualified: bool = False) -> None:
        self.text, self._spark = path, spark
        self.uri = path if is_qualified else self._path.toString()
        self._scheme = self.uri.partition(":")[0]
        self.renames_folders = self._scheme in _RENAME_FOLDERS

    @cached_property
    def _api(self) -> Any:
        return self._spark._jvm.org.apache.hadoop.fs

    @cached_property
    def _fs(self) -> Any:
        return self._api.Path(self.text).getFileSystem(hadoop_conf(self._spark))

    @cached_property
    def _path(self) -> Any:
        return self._fs.makeQualified(self._api.Path(self.text))

    def _at(self, uri: str) -> HadoopPlace:
        place = HadoopPlace(uri, self._spark, is_qualified=True)
        place._api, place._fs = self._api, self._fs
        return place

    def exists(self) -> bool:
        """Tells whether a file or a folder is here."""
        return self._fs.exists(self._path)

    def is_folder(self) -> bool:
        """Tells whether a folder is here."""
        return self._fs.isDirectory(self._path)

    def child(self, path: str) -> HadoopPlace:
        """Returns the place at a relative path below this one."""
        return self._at(f"{self.uri.rstrip('/')}/{path}") if path else self

    def parent(self) -> HadoopPlace | None:
        """Returns the folder that holds this place, or None at the root."""
        return None if self._path.isRoot() else self._at(self._path.getParent().toString())

    def children(self, pattern: str) -> list[Place]:
        """Lists what this folder holds under names that match a glob pattern."""
        # Hadoop's own `globStatus` fails if a name in or above the folder has a colon, as a time does.
        found = self._fs.listStatus(self._path, self._api.GlobFilter(pattern)) if self.is_folder() else ()
        return [self._at(each.getPath().toString()) for each in found]

    def files(self) -> Iterator[str]:
        """Yields the relative path of every file below this folder."""
        if self.exists():
            listing = self._fs.listFiles(self._path, True)
            while listing.hasNext():
                yield listing.next().getPath().toString().removeprefix(self.uri).lstrip("/")

    def holds(self, other: Place) -> bool:
        """Tells whether the other place is this one, or lies inside it."""
        return f"{_without_aliases(other.uri)}/".startswith(f"{_without_aliases(self.uri)}/")

    def size(self) -> int:
        """Returns the size of this file in bytes."""
        return self._fs.getFileStatus(self._path).getLen()

    def modified(self) -> float | None:
        """Returns the time of the last change in seconds, or None if nothing is here."""
        try:
            return self._fs.getFileStatus(self._path).getModificationTime() / 1000
        except Exception as error:
            if "FileNotFoundException" in str(error):
                return None
            raise

    def touch(self) -> None:
        """Writes an empty file."""
        self._fs.create(self._path, True).close()

    def make_folder(self) -> None:
        """Makes this folder and those above it, unless they exist."""
        self._fs.mkdirs(self._path)

    def read_bytes(self, start: int = 0, most: int = LARGEST_READ) -> bytes:
        """Reads at most `most` bytes from the offset `start`."""
        stream = self._fs.open(self._path)
        try:
            stream.seek(start)
            return bytes(stream.readNBytes(most))
        finally:
            stream.close()

    def write_bytes(self, content: bytes) -> None:
        """Writes this file so that a reader never finds a part of the content."""
        draft = self if self._scheme in _UPLOAD_WHOLE else self._beside(f".sparktree-{uuid.uuid4().hex}.tmp")
        try:
            stream = self._fs.create(draft._path, True)
            stream.write(content)
            stream.close()  # Closing publishes an upload, so a failed write must not come here.
            if draft is not self:
                self.replace_with(draft)
        finally:
            if draft is not self:
                draft.delete()

    def replace_with(self, draft: Place) -> None:
        """Puts the file `draft` here, in one step if the store has a way to do that."""
        assert isinstance(draft, HadoopPlace)
        conf = hadoop_conf(self._spark)
        if not self.exists():
            draft.move(self)
        elif self._scheme in _UPLOAD_WHOLE:
            source, upload = self._fs.open(draft._path), self._fs.create(self._path, True)
            source.transferTo(upload)
            upload.close()
            source.close()
        elif conf.get(f"fs.AbstractFileSystem.{self._scheme}.impl"):
            # Only Hadoop's second interface, FileContext, renames over a file. Not every store has it.
            overwrite = self._spark._sc._gateway.new_array(self._api.Options.Rename, 1)
            overwrite[0] = self._api.Options.Rename.OVERWRITE
            context = self._api.FileContext.getFileContext(self._path.toUri(), conf)
            context.rename(draft._path, self._path, overwrite)
        else:
            # The name is in plain sight, so that the user finds the old file if the job is killed here.
            earlier = self._beside(f"{self.name}.earlier-{uuid.uuid4().hex[:8]}")
            self.move(earlier)
            try:
                draft.move(self)
            except BaseException:
                earlier.move(self)
                raise
            earlier.delete()

    def _beside(self, name: str) -> HadoopPlace:
        return self._at(f"{self.uri.rpartition('/')[0]}/{name}")

    def move(self, to: Place) -> None:
        """Renames this file or folder to a name that is free."""
        assert isinstance(to, HadoopPlace)
        # If a folder of that name existed, Hadoop would move this one into it.
        if to.exists() or not self._fs.rename(self._path, to._path):
            raise SparktreeError(f"The file system refused to rename {self} to {to}.")

    def delete(self) -> None:
        """Deletes this file, or this folder with all that it holds."""
        self._fs.delete(self._path, True)


def escape_glob(path: str) -> str:
    """Escapes the signs that Spark's readers would take for a pattern of file names."""
    return GLOB_SIGN.sub(r"\\\g<0>", path)


def _without_aliases(uri: str) -> str:
    """Drops the scheme and the port, since one bucket answers to several schemes, with or without a port."""
    return re.sub(r"^[^:]+:(//([^/:]*)(:\d+)?)?", lambda match: (match[2] or "").lower(), uri).rstrip("/")


def hadoop_conf(spark: Any) -> Any:
    """Returns Hadoop's configuration as the session's own readers and writers see it."""
    return spark._jsparkSession.sessionState().newHadoopConf()
