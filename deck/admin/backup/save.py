"""Taking a backup, while DECKs go on working."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from contract.errors import SetupError
from deck.admin.backup import archive, home_files
from deck.config.bucket import layout_of
from deck.config.loader import ConfigFile
from deck.config.vault import Vault
from deck.home import Home
from ledger.db import dump
from ledger.store import integrity
from ledger.store.cipher import Key
from ledger.store.data_keys import wrapping_key
from ledger.store.integrity import Damage, FileDamaged, checked_file
from ledger.store.places import Places


@dataclass
class Saved:
    file: str
    tables: int = 0
    files: int = 0
    size_bytes: int = 0
    missing: list[str] = field(default_factory=list)
    """References of stored content, and paths of the home's files."""
    damaged: list[str] = field(default_factory=list)
    """References and paths. Damaged content is left out; a home's file is copied as it is."""
    log_is_damaged: bool = False

    @property
    def is_complete(self) -> bool:
        return not (self.missing or self.damaged or self.log_is_damaged)


def save(
    home: Home,
    url: str,
    path: Path,
    passphrase: str,
    report: Callable[[str], None],
    accept_damaged_log: bool = False,
) -> Saved:
    saved, config = Saved(str(path)), ConfigFile(home.config)
    layout = layout_of(config, Vault(home.vault, home.master_key()))
    with dump.holding_content(url), contextlib.ExitStack() as stack:
        snapshot, master, files = _consistent_snapshot(home, url, stack)
        places = Places(home.data, layout, snapshot.store_id)
        places.check_mark()
        saved.log_is_damaged = not accept_damaged_log and snapshot.log_is_damaged()
        saved.missing += home_files.missing(files)
        saved.damaged += home_files.damaged(files, master)
        files[home.config.name] = config.source()
        out = stack.enter_context(archive.writing(path, passphrase, lambda: Path(saved.file)))
        out.add(
            "manifest",
            taken_at=datetime.now(UTC).isoformat(),
            mark=snapshot.store_id,
            home_files=len(files),
            schema=asdict(snapshot.schema),
        )
        for name, data in files.items():
            out.add("file", [data], name=name)
        report("Copying the database")
        for table in snapshot.schema.columns:
            out.add("table", snapshot.rows(table), name=table)
            saved.tables += 1
        report("Copying the content")
        changes = _copy_content(snapshot, places, master, out, saved)
        # The earlier backup may hold the only good copy of what is lost.
        if not saved.is_complete and path.exists():
            saved.file += ".incomplete"
            archive.check_target(Path(saved.file))
    saved.size_bytes = Path(saved.file).stat().st_size
    # This is for `deck doctor`. It fails on a read-only or unmigrated database, which is harmless.
    with contextlib.suppress(SetupError), dump.transaction(url) as connection:
        integrity.record_damage(connection, changes)
    return saved


def _consistent_snapshot(
    home: Home, url: str, stack: contextlib.ExitStack
) -> tuple[dump.Snapshot, Key, dict[str, bytes]]:
    """Keys and checkpoints must match the rows, so it starts again if a home file changes."""
    while True:
        files = home_files.read_all(home)
        with contextlib.ExitStack() as attempt:
            snapshot = attempt.enter_context(dump.snapshot(url))
            master = home.master_key().key
            if files == home_files.read_all(home):
                wrapping_key(master, snapshot.master_key_id)
                stack.push(attempt.pop_all())
                return snapshot, master, files


def _copy_content(
    snapshot: dump.Snapshot, places: Places, master: Key, out: archive.ArchiveWriter, saved: Saved
) -> dict[str, Damage | None]:
    """Returns the damage, by reference, that differs from what the ledger has recorded."""
    changes = {}
    for stored in integrity.all_files(snapshot.connection):
        ref, damage = stored.ref, None
        try:
            with checked_file(places, master, stored) as file:
                out.add("content", archive.chunks_of(file), ref=ref, version=stored.version)
            saved.files += 1
        except FileDamaged as found:
            damage = found.damage
            (saved.missing if damage == "missing" else saved.damaged).append(ref)
        if damage != stored.damage:
            changes[ref] = damage
    return changes
