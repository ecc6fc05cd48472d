"""Commands that export and erase a user."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from contract.errors import BadInput
from deck.cli.connect import connect
from deck.cli.show import AsJson, note, print_json

app = typer.Typer()

UserName = Annotated[str, typer.Argument(metavar="USER", help="An e-mail address or a user's id.")]


@app.command()
def export(
    user: UserName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of stdout.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print everything that DECK holds about a user, or about `owner`, as JSON."""
    from ledger.store.files import replacing

    parts = connect().chunks("/v1/export", user=user)
    if output is None:
        sys.stdout.buffer.writelines(parts)
        return
    opening = next(parts)  # An unknown user is refused here, before any file is made.
    with replacing(output) as file:
        file.write(opening)
        file.writelines(parts)
    if as_json:
        print_json({"written": str(output)})
    else:
        note(f"Wrote {output}. It is not encrypted.")


@app.command()
def erase(
    user: UserName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    rewrite: Annotated[
        bool, typer.Option(help="Rewrite the database's files too. Requests wait meanwhile.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Destroy a user's content, memories, keys and personal details. Every seal still holds."""
    question = f"Erase {user} and all their data? This cannot be undone"
    try:
        confirmed = yes or typer.confirm(question, err=True)
    except typer.Abort:
        confirmed = False
    if not confirmed:
        raise BadInput("Nothing was erased. Answer y, or pass --yes.", code="NOT_CONFIRMED")
    reply = connect().post("/v1/erasures", {"user": user, "rewrite_files": rewrite})
    if as_json:
        print_json(reply)
    else:
        print(f"Erased {user}. Backups made before now still hold their data.")
