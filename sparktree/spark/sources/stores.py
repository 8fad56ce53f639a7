"""Where a task can open a file as surely as Spark does: a local or shared disk, or S3 by Hadoop's keys."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from sparktree.spark.sources.source import NeedsJvm

_KEYED_PROVIDERS = ("SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider")


@dataclass(frozen=True)
class Stores:
    """Opens the files of one table."""

    #: The keywords of pyarrow's S3FileSystem, if any file is on S3.
    s3_keywords: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, uris: Iterable[str], s3_settings: Mapping[str, str]) -> Stores:
        """Raises NeedsJvm if any of the files is in a place that only Hadoop can open."""
        places = {urlsplit(uri)[:2] for uri in uris}
        if others := [
            scheme for scheme, host in places if scheme != "s3a" and (scheme, host) != ("file", "")
        ]:
            raise NeedsJvm(f"its files are on {others[0]}")
        buckets = [host for scheme, host in places if scheme == "s3a"]
        if len(buckets) > 1:
            raise NeedsJvm("its files are in several buckets")
        return cls(_s3_keywords(s3_settings, buckets[0]) if buckets else {})

    def open(self, uri: str) -> pa.NativeFile:
        """Opens a file for reading at any position."""
        scheme, bucket, path, *_ = urlsplit(uri)
        if scheme != "file":
            return self._s3.open_input_file(bucket + unquote(path))
        _check_hadoops_checksum(Path(unquote(path)))
        return pa.OSFile(unquote(path))

    @cached_property
    def _s3(self) -> Any:
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(**self.s3_keywords)


def _check_hadoops_checksum(path: Path) -> None:
    """Raises NeedsJvm if a file does not match the hidden checksums that Hadoop left beside it.

    Spark refuses such a file, which another program has rewritten. The checksums are a header with the size
    of a chunk, and a CRC-32 for each chunk. The last chunks are enough to show a rewrite.
    """
    if not (hidden := path.with_name(f".{path.name}.crc")).exists():
        return
    with hidden.open("rb") as checksums, path.open("rb") as data:
        chunk = int.from_bytes(checksums.read(8)[4:], "big")
        skipped = max(0, path.stat().st_size // max(chunk, 1) - 2)
        checksums.seek(8 + 4 * skipped)
        data.seek(chunk * skipped)
        found = b"".join(zlib.crc32(each).to_bytes(4, "big") for each in iter(lambda: data.read(chunk), b""))
        if found != checksums.read():
            raise NeedsJvm("a file does not match Hadoop's checksums")


def _s3_keywords(settings: Mapping[str, str], bucket: str) -> dict[str, Any]:
    """Returns pyarrow's keywords for a bucket, from Hadoop's settings, or raises NeedsJvm.

    Only keys in those settings are surely the identity that Spark reads as, so no other source is consulted.
    """

    def setting(name: str, default: str = "") -> str:
        return (settings.get(f"bucket.{bucket}.{name}") or settings.get(name) or default).strip()

    provider = setting("aws.credentials.provider", _KEYED_PROVIDERS[0]).split(",")[0].strip()
    if not (setting("access.key") and setting("secret.key") and provider.endswith(_KEYED_PROVIDERS)):
        raise NeedsJvm("S3 is not opened by keys in Hadoop's settings")
    if setting("proxy.host") or setting("encryption.key") or setting("server-side-encryption.key"):
        raise NeedsJvm("S3 is read through a proxy, or with an encryption key")
    return {
        "access_key": setting("access.key"),
        "secret_key": setting("secret.key"),
        "session_token": setting("session.token") or None,
        "region": setting("endpoint.region", "us-east-1"),
        "endpoint_override": setting("endpoint") or None,
        "scheme": "http" if setting("connection.ssl.enabled") == "false" else "https",
    }
