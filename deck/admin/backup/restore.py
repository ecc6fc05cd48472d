"""Restoring a backup. It is built in a staging folder, and moved into the home once complete."""

import contextlib
import errno
import os
import shutil
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from filelock import Timeout
from pydantic import BaseModel

from contract.errors import SetupError, StorageFailed
from contract.runtime.folders import cache_folder
from deck.admin.backup import archive, home_files
from deck.config.bucket import layout_of
from deck.config.loader import ConfigFile
from deck.config.vault import Vault
from deck.home import Home, database_url
from ledger.db import dump
from ledger.embedded import EmbeddedPostgres
from ledger.store import integrity
from ledger.store.files import replacing, sync_folder
from ledger.store.places import Places

Entries = Iterator[tuple[archive.Entry, Iterator[bytes]]]
Report = Callable[[str], None]


class Restored(BaseModel):
    taken_at: str
    tables: int = 0
    files: int = 0
    expired: int = 0
    """Stored inputs and results whose retention has run out."""
    missing: list[str] = []
    damaged: list[str] = []
    notes: list[str] = []


class _State(BaseModel):
    """How far a restore has come, so that another can go on if it is killed."""

    own_bucket: str | None = None
    """The bucket's address, if it was empty when this restore began to write there."""
    built: Restored | None = None
    """Set when everything is staged, and only the database's commit is left."""
    committed: bool = False

    @classmethod
    def of(cls, home: Home) -> "_State":
        return cls.model_validate_json(home.restore_state.read_bytes())

    def save(self, home: Home) -> None:
        with replacing(home.restore_state) as file:
            file.write(self.model_dump_json().encode())


def restore(home: Home, path: Path, passphrase: str, report: Report, take_over: bool) -> Restored:
    try:
        held = home.daemon_lock().acquire(timeout=1)
    except Timeout:
        raise _not_empty(home, "has a running DECK or restore") from None
    with held, _marked_unfinished(home) as state:
        staging = home.folder / "restoring"
        report("Checking the backup")
        with archive.reading(path, passphrase) as entries:
            manifest, _ = next(entries)
            if not (restored := _already_built(home, state, manifest)):
                _refuse_data(home)
                _clear(staging)
                build = _Build(home, Home(staging), state, report, take_over)
                try:
                    restored = build.run(manifest, entries)
                except BaseException:
                    if not state.built:
                        shutil.rmtree(staging)
                    raise
        state.committed = True
        state.save(home)
        report("Moving it into the home")
        _move_in(staging, home)
        home.restore_state.unlink()
        sync_folder(home.folder)
        shutil.rmtree(staging)
    return restored


@contextlib.contextmanager
def _marked_unfinished(home: Home) -> Iterator[_State]:
    """While the state file exists every other command refuses the home, even after a kill."""
    if is_first := not home.restore_state.exists():
        _refuse_data(home)
        _State().save(home)
    state = _State.of(home)
    try:
        yield state
    except Exception:
        if is_first and not state.built:
            home.restore_state.unlink()
        raise


def _already_built(home: Home, state: _State, manifest: archive.Entry) -> Restored | None:
    url = database_url()
    if state.built and (state.committed or (url and dump.store_id_of(url) == manifest["mark"])):
        if state.built.taken_at != manifest["taken_at"]:
            taken = f"{state.built.taken_at[:19]} UTC"
            raise _not_empty(home, f"holds most of the backup of {taken}, and needs that one")
        return state.built
    state.built = None
    state.save(home)
    return None


def _clear(staging: Path) -> None:
    """A killed restore's Postgres may still be writing there on its way out."""
    give_up = time.monotonic() + 30
    while staging.exists():
        shutil.rmtree(staging, ignore_errors=time.monotonic() < give_up)
        time.sleep(0.1)


def _not_empty(home: Home, what: str) -> SetupError:
    return SetupError(
        f"{home.folder} {what}. Point DECK_HOME at an empty folder to restore.", code="NOT_EMPTY"
    )


def _refuse_data(home: Home) -> None:
    for path in (home.postgres, home.data, *(home.folder / name for name in home_files.NAMES)):
        if path.is_file() or (path.is_dir() and any(path.iterdir())):
            raise _not_empty(home, f"already holds data ({path.name})")


def _move_in(staging: Path, home: Home) -> None:
    """Safe to repeat: each thing is either renamed, or copied and left where it was."""
    for path in list(staging.iterdir()):
        target = home.folder / path.name
        if target.is_dir():
            # It may be a link to another disk or a mount point, so it is filled, not replaced.
            for child in list(path.iterdir()):
                _rename_or_copy(child, target / child.name)
            os.sync()
        elif path.suffix != ".lock":
            path.rename(target)
    sync_folder(home.folder)


def _rename_or_copy(path: Path, target: Path) -> None:
    try:
        path.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        if path.is_dir():
            shutil.copytree(path, target, dirs_exist_ok=True)
        else:
            shutil.copy2(path, target)


class _Build:
    def __init__(
        self, home: Home, staging: Home, state: _State, report: Report, take_over: bool
    ) -> None:
        self._home, self._staging = home, staging
        self._state = state
        self._report = report
        self._take_over = take_over
        self._own_policy = os.path.lexists(home.config) or bool(os.environ.get("DECK_CONFIG"))

    def run(self, manifest: archive.Entry, entries: Entries) -> Restored:
        restored = Restored(taken_at=manifest["taken_at"])
        for entry, data in islice(entries, manifest["home_files"]):
            self._write_file(entry["name"], data, restored)
        self._check_home_files(restored)
        with (
            self._places(manifest["mark"]) as places,
            self._database() as url,
            dump.loading(url, dump.Schema(**manifest["schema"])) as loader,
        ):
            self._report("Restoring the database and the content")
            places.leave_mark()
            for entry, data in entries:
                if entry["kind"] == "table":
                    loader.fill(entry["name"], data)
                    restored.tables += 1
                else:
                    if (version := _put(places, entry["ref"], data)) != entry["version"]:
                        loader.set_version(entry["ref"], version)
                    restored.files += 1
            loader.finish()
            self._check_content(loader, places, restored)
            self._state.built = restored
            self._state.save(self._home)
        return restored

    def _check_home_files(self, restored: Restored) -> None:
        """A damaged one is renamed, since DECK can start without it but not with it."""
        files = home_files.read_all(self._staging)
        restored.missing += home_files.missing(files)
        for name in home_files.damaged(files, self._staging.master_key().key):
            (self._staging.folder / name).rename(self._staging.folder / f"{name}.damaged")
            restored.damaged.append(name)
            restored.notes.append(f"The backup's {name} is damaged, and is now {name}.damaged.")

    def _check_content(self, loader: dump.Loader, places: Places, restored: Restored) -> None:
        """The backup may be incomplete, or from a version that copied damaged files unchecked."""
        master, changes = self._staging.master_key().key, {}
        for file in integrity.all_files(loader.connection):
            if damage := integrity.damage_of(places, master, file):
                (restored.missing if damage == "missing" else restored.damaged).append(file.ref)
            if damage != file.damage:
                changes[file.ref] = damage
        integrity.record_damage(loader.connection, changes)
        restored.expired = integrity.count_expired(loader.connection)

    def _write_file(self, name: str, data: Iterator[bytes], restored: Restored) -> None:
        if name == self._home.config.name and self._own_policy:
            name = "deployment.restored.yaml"
            restored.notes.append(f"Your policy file stays in force. The backup's is {name}.")
        path = self._staging.folder / name
        if not path.resolve().is_relative_to(self._staging.folder.resolve()):
            raise SetupError("The backup names a file outside the home")
        with replacing(path) as file:
            file.writelines(data)

    @contextlib.contextmanager
    def _places(self, mark: str) -> Iterator[Places]:
        config = ConfigFile((self._home if self._own_policy else self._staging).config)
        vault = Vault(self._staging.vault, self._staging.master_key())
        places = Places(self._staging.data, layout_of(config, vault), mark)
        bucket = places.bucket() if places.layout.bucket() else None
        in_use = (
            bucket is not None
            and bucket.address("") != self._state.own_bucket
            and any(bucket.listing())
        )
        if bucket and in_use and not self._take_over:
            raise SetupError(
                f"{bucket.address('')} holds the content of the DECK that this backup came from, "
                "and two DECKs would delete each other's. If that one will never run again, add "
                "--take-over-bucket. Otherwise name another bucket in this home's deployment.yaml.",
                code="NOT_EMPTY",
            )
        if bucket and not in_use:
            self._state.own_bucket = bucket.address("")
            self._state.save(self._home)
        try:
            yield places
        except BaseException:
            if bucket and not in_use and not self._state.built:
                with contextlib.suppress(StorageFailed):
                    bucket.remove([found.name for found in bucket.listing()])
            raise

    @contextlib.contextmanager
    def _database(self) -> Iterator[str]:
        if url := database_url():
            yield url
            return
        postgres = EmbeddedPostgres(self._staging.postgres, cache_folder())
        postgres.start(self._report)
        try:
            yield postgres.url
        finally:
            postgres.stop()


def _put(places: Places, ref: str, data: Iterator[bytes]) -> str | None:
    place, name = places.locate(ref)
    sink = place.create(name)
    try:
        for block in data:
            sink.write(block)
        return sink.finish()
    except BaseException:
        sink.discard()
        raise
