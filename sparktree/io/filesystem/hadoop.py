"""Places on HDFS and object stores, through the Hadoop client in Spark's JVM."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem.place import Place

#: Here a rename is a copy and a delete, but an upload appears whole or not at all.
_OBJECT_STORES = ("s3", "s3a", "gs")
_SUCCESS = "_SUCCESS"


class HadoopPlace(Place):
    def __init__(self, path: str, spark: Any, is_qualified: bool = False) -> None:
        """A qualified path is compared without a call to the JVM, which matters for a million input files."""
        self.text, self._spark = path, spark
        self.uri = path if is_qualified else self._path.toString()
        self._uploads_whole = self.uri.partition(":")[0] in _OBJECT_STORES

    @cached_property
    def _api(self) -> Any:
        return self._spark._jvm.org.apache.hadoop.fs

    @cached_property
    def _fs(self) -> Any:
        return self._api.Path(self.text).getFileSystem(hadoop_conf(self._spark))

    @cached_property
    def _path(self) -> Any:
        return self._fs.makeQualified(self._api.Path(self.text))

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
            self._replace_folder(draft)
        elif not self.exists():
            draft.rename(self)
        elif self._uploads_whole:
            source, upload = self._fs.open(draft._path), self._fs.create(self._path, True)
            source.transferTo(upload)
            upload.close()
            source.close()
        else:
            fs, gateway = self._api, self._spark.sparkContext._gateway
            overwrite = gateway.new_array(fs.Options.Rename, 1)
            overwrite[0] = fs.Options.Rename.OVERWRITE
            context = fs.FileContext.getFileContext(self._path.toUri(), hadoop_conf(self._spark))
            context.rename(draft._path, self._path, overwrite)

    def _replace_folder(self, draft: HadoopPlace) -> None:
        # An object store moves a folder file by file, so _SUCCESS is there only while the folder is whole.
        for folder in (self, draft):
            if folder.is_folder():
                folder.child(_SUCCESS).delete()
        self._replace_in_two_steps(draft)
        if self.is_folder():
            self.child(_SUCCESS).write_bytes(b"")

    def rename(self, to: HadoopPlace) -> None:
        if not self._fs.rename(self._path, to._path):
            raise SparktreeError(f"The file system refused to rename {self} to {to}.")

    def delete(self) -> None:
        self._fs.delete(self._path, True)


def _without_aliases(uri: str) -> str:
    """One bucket answers to several schemes, and one host with or without its port."""
    return re.sub(r"^[^:]+:(//([^/:]*)(:\d+)?)?", lambda match: (match[2] or "").lower(), uri).rstrip("/")


def hadoop_conf(spark: Any) -> Any:
    return spark._jsparkSession.sessionState().newHadoopConf()
