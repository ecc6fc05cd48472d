"""What the memory commands share."""

import sys
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

import typer

from contract.errors import BadInput, NotFound

if TYPE_CHECKING:
    from deck.client import Client
    from deck.client.client import Whose

MemoryId = Annotated[UUID, typer.Argument(metavar="ID")]
User = Annotated[str | None, typer.Option(help="An e-mail address or id. The owner if left out.")]
Product = Annotated[str | None, typer.Option(help="Keeps one product's memories from another's.")]
Type = Annotated[
    str | None, typer.Option("--type", help="episodic, identity, inference or summary.")
]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="As 2026-03-24, or 2026-03.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="That day or month is included.")]
Kind = Annotated[
    str | None, typer.Option(help="note, conversation, recording, document or invoice.")
]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Repeat it for several.")]
Speaker = Annotated[str | None, typer.Option(help="Recordings in which this person speaks.")]
Issuer = Annotated[str | None, typer.Option(help="Invoices from this issuer.")]


def whose(client: "Client", user: str | None, product: str | None = None) -> "Whose":
    if user is None:
        return {"product": product}
    for each in client.get("/v1/users")["users"]:
        if user.lower() in (each["email"], each["user_id"]):
            return {"user_id": each["user_id"], "product": product}
    raise NotFound("No user has that e-mail address or id")


def text_of(argument: str) -> str:
    """`-` is stdin."""
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if argument == "-" else argument
    except UnicodeDecodeError:
        raise BadInput("The text is not UTF-8; save it as UTF-8") from None
