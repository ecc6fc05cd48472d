"""What lives where in DECK_HOME. The command line imports this, so it stays light."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from contract.errors import SetupError
from contract.runtime.folders import home_folder
from deck.systemd import notify_ready
from ledger.store.files import replacing
from ledger.store.master_key import MasterKey

START_UP_VARIABLES = (
    "DECK_CONFIG",
    "DECK_DATABASE_URL",
    "WORKER_DEVICE",
    "WORKER_ASR_MODEL",
    "WORKER_EMBEDDING_MODEL",
    "WORKER_CHAT_MODEL",
)
_PACKAGES = ("contract", "deck", "ledger", "media", "providers", "worker")
_CODE, _VERSION = "code_changed_at", "version"


def database_url() -> str:
    """Empty if DECK runs a Postgres of its own."""
    return os.environ.get("DECK_DATABASE_URL", "")


def start_up_settings() -> dict[str, str]:
    """Digests of the variables that a daemon reads once. One of them may hold a password."""
    values = {name: value for name in START_UP_VARIABLES if (value := os.environ.get(name))}
    if "DECK_CONFIG" in values:
        values["DECK_CONFIG"] = str(Path(values["DECK_CONFIG"]).expanduser().resolve())
    return {name: hashlib.sha256(value.encode()).hexdigest()[:8] for name, value in values.items()}


def installed_version() -> str:
    from importlib.metadata import version

    return version("grace-deck")


def code_changed_at() -> int:
    """When DECK's code was last installed or edited. A clone changes under one version number."""
    root = Path(__file__).parents[1]
    return max(
        os.stat(f"{folder}/{name}").st_mtime_ns  # noqa: PTH116 - every command pays for this
        for package in _PACKAGES
        for folder, _, names in os.walk(root / package)
        for name in names
        if name.endswith((".py", ".sql"))
    )


@dataclass(frozen=True)
class Daemon:
    """What a daemon publishes once it is ready."""

    url: str
    pid: int
    background: bool
    settings: dict[str, str]
    """Digests of its variables, its version and its code's age: 0.1.0 refuses further fields."""

    @property
    def variables(self) -> dict[str, str]:
        return {name: self.settings[name] for name in START_UP_VARIABLES if name in self.settings}

    @property
    def version(self) -> str:
        return self.settings.get(_VERSION, "0.1.0")

    @property
    def code_changed_at(self) -> int:
        return int(self.settings.get(_CODE, 0))


class Home:
    def __init__(self, folder: Path | None = None, *, to_restore: bool = False) -> None:
        self.folder = folder or home_folder()
        self.config = self.folder / "deployment.yaml"
        self.vault = self.folder / "vault"
        self.data = self.folder / "data"
        self.postgres = self.folder / "postgres"
        self.tls = self.folder / "tls"
        self.log = self.folder / "daemon.log"
        self.restore_state = self.folder / "restoring.json"
        """There from the start of a restore until the home is whole."""
        self._daemon = self.folder / "daemon.json"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot use {self.folder} as DECK_HOME: {error.strerror}") from None
        if self.restore_state.exists() and not to_restore:
            raise SetupError(
                f"A restore into {self.folder} has not finished. Unless it is still running, run "
                "the same `deck restore` again. For an empty DECK, use another DECK_HOME.",
                code="RESTORE_UNFINISHED",
            )

    def master_key(self) -> MasterKey:
        protects = [self.vault, self.data, self.postgres]
        return MasterKey.load(self.folder / "master.key", protects)

    def daemon_lock(self) -> FileLock:
        """A daemon holds this for its whole life."""
        return FileLock(self.folder / "daemon.lock", mode=0o600)

    def daemon_is_alive(self) -> bool:
        try:
            with self.daemon_lock().acquire(blocking=False):
                self.unpublish()
                return False
        except Timeout:
            return True

    def daemon(self) -> Daemon | None:
        """The running daemon, if one is ready. A dead one's port may be anyone's by now."""
        if not self.daemon_is_alive():
            return None
        try:
            return Daemon(**json.loads(self._daemon.read_bytes()))
        except FileNotFoundError:
            return None

    def publish(self, daemon: Daemon) -> None:
        """Tell commands, and systemd, that the daemon is ready."""
        settings = daemon.settings | {_CODE: str(code_changed_at()), _VERSION: installed_version()}
        with replacing(self._daemon) as file:
            file.write(json.dumps(asdict(daemon) | {"settings": settings}).encode())
        if not daemon.background:
            notify_ready()

    def unpublish(self) -> None:
        self._daemon.unlink(missing_ok=True)
