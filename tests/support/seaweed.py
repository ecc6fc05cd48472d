"""A real S3 server: conda-forge's SeaweedFS, on loopback."""

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psutil
from botocore.awsrequest import AWSResponse
from botocore.exceptions import BotoCoreError, ClientError

from contract.runtime.folders import cache_folder
from ledger.embedded import programs
from ledger.store.places import BucketSettings
from ledger.store.places.bucket import _client
from tests.support.deck import eventually
from tests.support.ports import new_port

KEY_ID, SECRET = "deck-tests", "s3-5d1c08e7b2"
_PORTS = [
    f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
]


class Bucket:
    def __init__(self, endpoint: str, versioned: bool = True) -> None:
        self.name = f"b{uuid4().hex}"
        self.policy = {"bucket": self.name, "endpoint": endpoint}
        self.settings = BucketSettings(self.name, endpoint, "us-east-1", KEY_ID, SECRET)
        self._client = _client(BucketSettings("", endpoint, "us-east-1", KEY_ID, SECRET))
        self.call("create_bucket")
        if versioned:
            self.call("put_bucket_versioning", VersioningConfiguration={"Status": "Enabled"})

    def call(self, operation: str, **values: object) -> dict:
        return getattr(self._client, operation)(Bucket=self.name, **values)

    def keys(self) -> list[str]:
        """Once for each version and each delete marker."""
        listed = self.call("list_object_versions")
        entries = [*listed.get("Versions", []), *listed.get("DeleteMarkers", [])]
        return sorted(each["Key"] for each in entries if not each["Key"].endswith("/"))

    def key_of(self, ref: str) -> str:
        return ref.removeprefix(f"s3://{self.name}/")

    def read(self, key: str) -> bytes:
        return self.call("get_object", Key=key)["Body"].read()

    def attach(self, deck) -> None:
        deck.vault.set("s3", f"{KEY_ID}:{SECRET}")
        deck.configure({"storage": {"s3": self.policy}})


@contextmanager
def as_r2(bucket: Bucket) -> Iterator[None]:
    """Has DECK's client meet R2's refusals, in front of the real server."""
    sizes: list[int] = []

    def refuse(model, params, **_):
        status, code = 0, ""
        if model.name == "UploadPart":
            sizes.append(len(params["body"]))
        elif model.name == "CompleteMultipartUpload" and len(set(sizes[:-1])) > 1:
            status, code = 400, "InvalidPart"
        elif model.name == "ListObjectVersions" or "versionId" in params["query_string"]:
            status, code = 501, "NotImplemented"
        parsed = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
        return (AWSResponse("", status, {}, None), parsed) if status else None

    def give_a_version(parsed, **_):
        parsed["VersionId"] = uuid4().hex

    events = _client(bucket.settings).meta.events
    events.register("before-call.s3", refuse)
    events.register("after-call.s3.PutObject", give_a_version)
    try:
        yield
    finally:
        _client.cache_clear()


def _weed() -> Path:
    cache = cache_folder()
    prefix = cache / f"seaweedfs-4-{programs.path_digest(cache)}"
    if not prefix.exists():
        installer = Path(programs.__file__).with_name("installer.py")
        command = [sys.executable, "-P", installer, prefix, cache / "conda", "seaweedfs 4.18.*"]
        subprocess.run(command, check=True, umask=0o022)
    return prefix / "bin" / "weed"


@contextmanager
def running_seaweed() -> Iterator[str]:
    """Gives its S3 address."""
    weed = _weed()
    with tempfile.TemporaryDirectory(prefix="weed-") as name:
        folder = Path(name)
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {"name": "deck", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {name: new_port() for name in _PORTS}
        options = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "dir": folder,
            "volume.max": 1000,
            "volume.minFreeSpace": "0",
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        log, endpoint = folder / "log", f"http://127.0.0.1:{ports['s3.port']}"
        with log.open("wb") as output:
            server = subprocess.Popen(
                [weed, "-logtostderr=true", "server", *flags],
                cwd=folder,
                env={"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
                stdout=output,
                stderr=output,
            )

        def is_up() -> bool:
            assert server.poll() is None, log.read_text()
            try:
                socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
                return bool(Bucket(endpoint).call("put_object", Key="probe", Body=b"probe"))
            except (OSError, BotoCoreError, ClientError):
                return False

        try:
            eventually(is_up, 180)
            sockets = psutil.Process(server.pid).net_connections()
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
            yield endpoint
        finally:
            server.kill()
            server.wait()
            # No option moves these.
            for part in ("master", "volume", "filer", "s3"):
                port = ports[f"{part}.port.grpc"]
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)
