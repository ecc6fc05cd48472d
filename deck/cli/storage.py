"""Commands for retention, keys and backups."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from contract.errors import BadInput, DeckError, SetupError
from deck.cli.connect import connect
from deck.cli.show import AsJson, note, print_json, print_table

if TYPE_CHECKING:
    from deck.home import Home

app = typer.Typer()
key = typer.Typer(help="List and rotate the keys that encrypt content.", no_args_is_help=True)

INCOMPLETE = 3
MOST_NAMED = 20


@app.command()
def gc(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    lost: Annotated[
        bool, typer.Option("--lost", help="Also give up stored files that are damaged or missing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove expired content and orphans now. DECK also does so by itself."""
    report = connect().post(f"/v1/gc?dry_run={dry_run}&lost={lost}")
    if as_json:
        print_json(report)
    else:
        if dry_run and report["items"]:
            rows = ([each["kind"], each["size_bytes"], each["ref"]] for each in report["items"])
            print_table(["KIND", "BYTES", "REFERENCE"], rows)
        counts = (f"{name.replace('_', ' ')} {count}" for name, count in report["counts"].items())
        verb = "Would remove" if dry_run else "Removed"
        print(f"{verb} {report['size_bytes']:,} bytes: {', '.join(counts)}.")
    for problem in report["problems"]:
        note(f"deck: {problem}")
    if report["problems"]:
        raise typer.Exit(1)


@key.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the users' data keys, and how many files each protects."""
    reply = connect().get("/v1/keys")
    if as_json:
        print_json(reply)
        return
    print(f"Master key {reply['master_key_id']}")
    if reply["rotation_unfinished"]:
        note("warning: a rotation was cut short. Run `deck key rotate` again.")
    rows = (
        [
            each["email"] or each["user_id"],
            each["name"],
            each["created_at"][:10],
            "retired" if each["retired_at"] else "current",
            each["files"],
        ]
        for each in reply["keys"]
    )
    print_table(["USER", "NAME", "MADE", "STATE", "FILES"], rows)


@key.command()
def rotate(
    master: Annotated[bool, typer.Option(help="Replace the master key.")] = True,
    data: Annotated[bool, typer.Option(help="Replace every user's data keys.")] = True,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace the owner's token too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Replace the master key and the users' data keys. DECK keeps working meanwhile."""
    if new_token and not master:
        raise typer.BadParameter("--new-token needs a new master key")
    done = connect().post(f"/v1/keys/rotate?master={master}&data={data}&new_token={new_token}")
    if as_json:
        print_json(done)
        return
    if master:
        print(f"The master key is now {done['master_key_id']}.")
        note("Take a new backup. Other machines need master.key, vault and notario/signing.key.")
    if data:
        print(f"Replaced {done['data_keys']} data keys, which protect {done['files']} files.")


@app.command()
def backup(
    file: Path,
    accept_damaged_log: Annotated[
        bool,
        typer.Option("--accept-damaged-log", help="Count the backup as complete all the same."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the database, content, policy and keys to one encrypted file."""
    from deck.admin.backup.archive import check_target
    from deck.admin.backup.save import save
    from deck.home import Home

    home, file = Home(), file.resolve()
    if not (home.folder / "master.key").exists():
        raise SetupError(f"{home.folder} holds no DECK to back up")
    check_target(file)
    passphrase = _passphrase(confirm=True)
    with _database_of(home) as url:
        saved = save(home, url, file, passphrase, note, accept_damaged_log)
    if as_json:
        print_json(asdict(saved))
    else:
        print(f"Saved {saved.tables} tables and {saved.files} files: {saved.size_bytes:,} bytes.")
    if not saved.is_complete:
        _name_lost_files(saved.missing, saved.damaged)
        if saved.log_is_damaged:
            note(
                "damaged: the sealed log. Restore an earlier backup to repair it. If there is "
                "none, add --accept-damaged-log."
            )
        beside = f" It is in {saved.file}, and {file} is as it was."
        note(f"warning: this backup is incomplete.{beside if saved.file != str(file) else ''}")
        raise typer.Exit(INCOMPLETE)


@app.command()
def restore(
    file: Path,
    take_over_bucket: Annotated[
        bool,
        typer.Option("--take-over-bucket", help="The backed-up DECK will never run again."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Restore a backup into an empty DECK_HOME."""
    from deck.admin.backup import restore
    from deck.home import Home

    home = Home(to_restore=True)
    done = restore.restore(home, file, _passphrase(confirm=False), note, take_over_bucket)
    if as_json:
        print_json(done.model_dump())
    else:
        taken = f"{done.taken_at[:19]} UTC"
        print(f"Restored {done.tables} tables and {done.files} files, as of {taken}.")
    for text in done.notes:
        note(text)
    if done.expired:
        note(
            f"warning: stored inputs and results that have expired: {done.expired}. DECK deletes "
            "them when it starts, unless you first lengthen storage.retention_days in "
            "deployment.yaml. Memories and the log do not expire."
        )
    if done.missing or done.damaged:
        _name_lost_files(done.missing, done.damaged)
        note("warning: the backup was incomplete. Everything else is restored.")
        raise typer.Exit(INCOMPLETE)


def _name_lost_files(missing: list[str], damaged: list[str]) -> None:
    for damage, refs in (("missing", missing), ("damaged", damaged)):
        for ref in refs[:MOST_NAMED]:
            note(f"{damage}: {ref}")
        if more := len(refs[MOST_NAMED:]):
            note(f"{damage}: {more} more, which --json lists")
    is_content = {"://" in name for name in missing + damaged}
    if True in is_content:
        note("Copy stored files back from an earlier backup, or give them up: `deck gc --lost`.")
    if False in is_content:
        note("Copy the home's own files back from an earlier backup: see docs/backups.md.")


def _passphrase(*, confirm: bool) -> str:
    if passphrase := os.environ.get("DECK_BACKUP_PASSPHRASE"):
        return passphrase
    if not sys.stdin.isatty():
        raise BadInput("Set DECK_BACKUP_PASSPHRASE, or run this on a terminal to be asked for it")
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))


@contextlib.contextmanager
def _database_of(home: "Home") -> Iterator[str]:
    from contract.runtime.folders import cache_folder
    from deck.client import Client
    from deck.home import database_url, start_up_settings
    from ledger.embedded import EmbeddedPostgres

    if running := home.daemon():
        for name in ("DECK_DATABASE_URL", "DECK_CONFIG"):
            if running.settings.get(name) != start_up_settings().get(name):
                raise SetupError(f"Set {name} as it was set for the running DECK")
    if url := database_url():
        yield url
        return
    # Not `connect`, which would restart an older daemon and so migrate what is to be saved.
    client, finished = Client(report=note), threading.Event()

    def keep_awake() -> None:
        """An idle daemon would exit, and stop its Postgres in the middle of the backup."""
        while not finished.wait(60):
            with contextlib.suppress(DeckError):
                client.get("/v1/users")

    threading.Thread(target=keep_awake, daemon=True).start()
    try:
        yield EmbeddedPostgres(home.postgres, cache_folder()).url
    finally:
        finished.set()
