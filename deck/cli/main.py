"""The `deck` command."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from contract.errors import DeckError
from deck.cli import (
    admin,
    audit,
    batch,
    personal,
    reports,
    service,
    sherpa,
    storage,
    talk,
    tls,
    work,
)
from deck.cli.show import note, print_json

app = typer.Typer(
    help="Private speech and text AI on your own server, with fallback and a ledger.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's help takes longer to import than the rest, and its tracebacks show local values.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (work.app, reports.app, admin.app, sherpa.app, storage.app, tls.app, audit.app):
    app.add_typer(commands)
app.add_typer(talk.app)
app.add_typer(batch.app, name="batch")
app.add_typer(storage.key, name="key")
app.add_typer(service.app, name="service")
app.add_typer(admin.vault, name="vault")
admin.user.add_typer(personal.app)
app.add_typer(admin.user, name="user")
app.add_typer(sherpa.memory, name="memory")
app.add_typer(sherpa.playbook, name="playbook")


def _print_version(asked: bool) -> None:
    if asked:
        from deck.home import installed_version

        print(f"deck {installed_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


def main() -> None:
    # httpx would import a command line of its own, with rich and pygments, and does without.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Most of a command's time goes to imports, which leave little garbage to collect.
    gc.set_threshold(100_000)
    # Python's last collections would walk every imported object, only to exit.
    atexit.register(gc.freeze)
    # Transcripts and JSON are UTF-8 whatever the locale, which may be unable to write them.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        app()
    except DeckError as error:
        code, message = error.code, error.message
    except OSError as error:
        code, message = "FILE_ERROR", str(error)
    if "--json" in sys.argv:
        print_json({"errors": [{"code": code, "message": message}]})
    note(f"deck: {message}")
    sys.exit(1)


if __name__ == "__main__":
    main()
