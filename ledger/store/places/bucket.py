"""An S3 bucket. DECK touches only what lies under its own prefix."""

import base64
import contextlib
import functools
import hashlib
import io
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any, BinaryIO

from contract.errors import StorageFailed
from ledger.store.files import Reader
from ledger.store.packs import Span, overwrite
from ledger.store.places.base import Found

PART_BYTES = 8 * 2**20
WINDOW_BYTES = 2 * 2**20

Json = dict[str, Any]


@dataclass(frozen=True)
class BucketSettings:
    name: str
    endpoint: str | None
    region: str
    access_key_id: str = field(repr=False)
    secret_key: str = field(repr=False)


@functools.lru_cache(1)
def _client(settings: BucketSettings) -> Any:
    from botocore.config import Config
    from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES as VARIABLES
    from botocore.session import Session

    # No AWS_* variable, ~/.aws file or metadata service decides where content goes, or as whom.
    defaults = {name: default for name, (_, _, default, _) in VARIABLES.items()}
    defaults |= {"config_file": os.devnull, "credentials_file": os.devnull}
    session = Session({name: (None, None, value, None) for name, value in defaults.items()})
    return session.create_client(
        "s3",
        region_name=settings.region,
        endpoint_url=settings.endpoint,
        aws_access_key_id=settings.access_key_id,
        aws_secret_access_key=settings.secret_key,
        config=Config(
            ignore_configured_endpoint_urls=True,
            proxies={},
            connect_timeout=5,
            read_timeout=30,
            max_pool_connections=32,
            retries={"mode": "standard", "total_max_attempts": 3},
            # Content-MD5 is the checksum that every S3 server verifies.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        ),
    )


@functools.lru_cache(1)
def _has_versions(settings: BucketSettings, prefix: str) -> bool:
    """Whether the server has the calls for versions. R2 has not, though it gives version ids."""
    from botocore.exceptions import ClientError

    try:
        _client(settings).list_object_versions(Bucket=settings.name, Prefix=prefix, MaxKeys=1)
    except ClientError as error:
        if error.response["ResponseMetadata"]["HTTPStatusCode"] != 501:
            raise
        return False
    return True


class Bucket:
    # Threads of its own, so that a slow bucket holds up no work on disk.
    threads: Executor | None = ThreadPoolExecutor(16, "bucket")

    def __init__(self, settings: BucketSettings, prefix: str) -> None:
        self._settings = settings
        self._prefix = prefix

    def address(self, name: str) -> str:
        return f"s3://{self._settings.name}/{self._prefix}{name}"

    def create(self, name: str) -> "_NewObject":
        return _NewObject(self, self._prefix + name)

    def open(self, name: str, version: str | None = None) -> BinaryIO:
        version = version if version and self._has_versions() else None
        return io.BufferedReader(_Object(self, self._prefix + name, version))

    def remove(self, names: list[str]) -> None:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self.remove_key, (self._prefix + name for name in names)))

    def remove_key(self, key: str) -> None:
        """A plain delete would only hide the versions behind a marker."""
        if not self._has_versions():
            self.call("delete_object", Key=key)
            return
        self._remove_versions(key, self._version_ids(key))

    def erase(self, name: str, spans: list[Span]) -> None:
        """For a pack that the owner copied here. An object can only be written whole."""
        key = self._prefix + name
        # Listed first, so that two DECKs at once cannot each remove the other's new version.
        older = self._version_ids(key) if self._has_versions() else set()
        with contextlib.suppress(FileNotFoundError), self.open(name) as stored:
            pack = io.BytesIO(stored.read())
            overwrite(pack, spans)
            sink = self.create(name)
            sink.write(pack.getvalue())
            # With versioning off, the new object takes over the id "null".
            self._remove_versions(key, older - {sink.finish() or "null"})

    def _version_ids(self, key: str) -> set[str]:
        return {each["VersionId"] for each in self._versions(key) if each["Key"] == key}

    def _remove_versions(self, key: str, ids: set[str]) -> None:
        for version in ids:
            with contextlib.suppress(FileNotFoundError):
                self.call("delete_object", Key=key, VersionId=version)

    def listing(self) -> Iterator[Found]:
        for key, group in groupby(self._versions(self._prefix), lambda version: version["Key"]):
            versions = list(group)
            size = sum(version.get("Size", 0) for version in versions)
            modified = max(version["LastModified"] for version in versions)
            yield Found(key.removeprefix(self._prefix), size, modified)

    def tidy(self, before: datetime) -> None:
        for page in self._pages("list_multipart_uploads", self._prefix):
            for upload in page.get("Uploads", []):
                ours = {"Key": upload["Key"], "UploadId": upload["UploadId"]}
                # Not every server says when an upload began.
                parts = self.call("list_parts", **ours).get("Parts", [])
                times = [upload.get("Initiated"), *(part["LastModified"] for part in parts)]
                if (latest := max(filter(None, times), default=None)) and latest < before:
                    self.call("abort_multipart_upload", **ours)

    def call(self, operation: str, **values: object) -> Json:
        with self.reaching():
            method = getattr(_client(self._settings), operation)
            return dict(method(Bucket=self._settings.name, **values))

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            is_reply = isinstance(error, ClientError)
            cause = error.response["Error"].get("Code") if is_reply else type(error).__name__
            if cause in ("NoSuchKey", "NoSuchVersion"):
                raise FileNotFoundError from None
            raise StorageFailed(f"Cannot use the bucket {self._settings.name} ({cause})") from None

    def _has_versions(self) -> bool:
        with self.reaching():
            return _has_versions(self._settings, self._prefix)

    def _versions(self, prefix: str) -> Iterator[Json]:
        operation = "list_object_versions" if self._has_versions() else "list_objects_v2"
        for page in self._pages(operation, prefix):
            kinds = ("Versions", "DeleteMarkers", "Contents")
            entries = [entry for kind in kinds for entry in page.get(kind, [])]
            yield from sorted(entries, key=lambda entry: entry["Key"])

    def _pages(self, operation: str, prefix: str) -> Iterator[Json]:
        with self.reaching():
            paginator = _client(self._settings).get_paginator(operation)
            yield from paginator.paginate(Bucket=self._settings.name, Prefix=prefix)


class _NewObject:
    """Goes up in one call if it is small, and otherwise part by part as it is written."""

    def __init__(self, bucket: Bucket, key: str) -> None:
        self._bucket, self._key = bucket, key
        self._call = functools.partial(bucket.call, Key=key)
        self._pending = bytearray()
        self._upload_id: str | None = None
        self._parts: list[Json] = []
        self._finished = False

    def write(self, data: bytes) -> None:
        self._pending += data
        # Some is always left for `finish`, since a part may not be empty.
        while len(self._pending) > PART_BYTES:
            self._send_part()

    def finish(self) -> str | None:
        if self._upload_id is None:
            reply = self._call("put_object", **self._take_pending())
        else:
            self._send_part()
            whole = {"UploadId": self._upload_id, "MultipartUpload": {"Parts": self._parts}}
            reply = self._call("complete_multipart_upload", **whole)
        self._finished = True
        return reply.get("VersionId")

    def discard(self) -> None:
        with contextlib.suppress(StorageFailed):
            if self._finished:
                self._bucket.remove_key(self._key)
            elif self._upload_id:
                self._call("abort_multipart_upload", UploadId=self._upload_id)

    def _send_part(self) -> None:
        self._upload_id = self._upload_id or self._call("create_multipart_upload")["UploadId"]
        part: Json = {"PartNumber": len(self._parts) + 1}
        reply = self._call("upload_part", UploadId=self._upload_id, **part, **self._take_pending())
        self._parts.append(part | {"ETag": reply["ETag"]})

    def _take_pending(self) -> Json:
        """R2 takes only parts of one size, but for the last."""
        body = self._pending[:PART_BYTES]
        del self._pending[:PART_BYTES]
        digest = hashlib.md5(body, usedforsecurity=False).digest()
        return {"Body": body, "ContentMD5": base64.b64encode(digest).decode()}


class _Object(Reader):
    """Read a window at a time, so that memory stays flat and a seek costs one call."""

    def __init__(self, bucket: Bucket, key: str, version: str | None) -> None:
        self._bucket = bucket
        self._which = {"Key": key} | ({"VersionId": version} if version else {})
        super().__init__(self._fetch(0))

    def read_at(self, position: int, most: int) -> bytes:
        if not 0 <= position - self._start < len(self._window):
            self._fetch(position)
        return self._window[position - self._start : position - self._start + most]

    def _fetch(self, start: int) -> int:
        """Returns the object's size."""
        span = f"bytes={start}-{start + WINDOW_BYTES - 1}"
        reply = self._bucket.call("get_object", Range=span, **self._which)
        with self._bucket.reaching():
            self._window: bytes = reply["Body"].read()
        self._start = start
        return int(reply.get("ContentRange", "").rpartition("/")[2] or len(self._window))
