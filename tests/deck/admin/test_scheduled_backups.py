"""Backups on a schedule: when one is due, which are kept, and what `deck doctor` says."""

import os
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from deck.admin.backup import archive
from deck.admin.scheduled_backups import Series
from deck.config.schema import Backups
from deck.home import Home
from tests.support.deck import eventually, new_deck

PASSPHRASE = "la contraseña de las copias"


@pytest.fixture
def series(tmp_path):
    return Series(Backups(folder=tmp_path, keep=2), Home(tmp_path / "home"), uuid4())


def add(series, hours_ago, suffix=".backup"):
    prefix = series.next_file().stem.rpartition("-")[0]
    at = datetime.now(UTC) - timedelta(hours=hours_ago)
    (file := series.settings.folder / f"{prefix}-{at:%Y%m%dT%H%M%SZ}{suffix}").touch()
    return file


def test_one_is_due_by_the_age_of_the_newest_and_a_failure_waits(series, tmp_path):
    add(series, 25)
    add(series, -900)
    assert series.is_due()
    series.failed("The disk is full")
    assert not series.is_due()
    os.utime(tmp_path / "home/backup.failed", (0, 0))
    assert series.is_due()
    add(series, 23)
    assert not series.is_due()


def test_only_a_complete_backup_displaces_one_and_only_this_decks(series, tmp_path):
    other = Series(series.settings, Home(tmp_path / "drill"), uuid4())
    strangers = {add(other, 500), tmp_path / "deck.backup"}
    (tmp_path / "deck.backup").touch()
    oldest, older = add(series, 400), add(series, 300)
    incomplete = [add(series, hours, ".incomplete") for hours in (72, 48, 24)]
    series.prune()
    assert set(tmp_path.glob("deck*")) == {oldest, older, *incomplete[1:], *strangers}

    series.completed(new := add(series, 0, ".incomplete"))
    assert [each.file for each in series.taken()] == [older, new.with_suffix(".backup")]


def test_the_daemon_takes_one_that_is_overdue_and_doctor_follows(tmp_path):
    with new_deck() as deck:

        def check():
            checks = deck.owner.get("/v1/doctor").json()["checks"]
            return next(f"{c['state']}: {c['detail']}" for c in checks if c["name"] == "backups")

        deck.configure({"defaults": {"mode": "EXTERNAL"}, "backups": {"folder": str(tmp_path)}})
        deck.vault.set("backup", PASSPHRASE)
        deck.start()
        (file,) = eventually(lambda: list(tmp_path.glob("*.backup")))
        with archive.reading(file, PASSPHRASE) as entries:
            assert {"manifest", "file", "table"} <= {entry["kind"] for entry, _ in entries}
        assert check() == f"ok: the newest of 1 is 0.0 hours old: {file}"

        deck.vault.remove("backup")
        assert check().startswith("failed: There is no passphrase")
        deck.vault.set("backup", PASSPHRASE)
        deck.configure({"backups": {"folder": str(tmp_path / "disk")}})
        assert check() == f"failed: There is no folder {tmp_path}/disk; none has been taken yet"
