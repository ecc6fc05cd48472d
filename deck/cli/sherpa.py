"""Commands for memories, playbooks and MCP."""

import sys
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import UUID

import typer

from contract.errors import BadInput, DeckError, NotFound
from deck.cli.connect import connect
from deck.cli.options import Mode, Sensitivity
from deck.cli.show import AsJson, note, plain, print_json, print_table

if TYPE_CHECKING:
    from deck.client import Client

app = typer.Typer()
memory = typer.Typer(help="Keep and search memories.", no_args_is_help=True)
playbook = typer.Typer(help="Load the playbooks that users follow.", no_args_is_help=True)

User = Annotated[str | None, typer.Option(help="An e-mail address or id. The owner if left out.")]
Product = Annotated[str | None, typer.Option(help="Keeps one product's memories from another's.")]
Type = Annotated[
    str | None, typer.Option("--type", help="episodic, identity, inference or summary.")
]
Time = Annotated[str | None, typer.Option(help="A date or time, such as 2026-03-24.")]


@app.command()
def mcp() -> None:
    """Serve the MCP tools over stdio, as the owner or as the user of DECK_TOKEN."""
    from deck.cli.mcp import serve

    serve()


def _user_id(client: "Client", user: str | None) -> str | None:
    if user is None:
        return None
    for each in client.get("/v1/users")["users"]:
        if user.lower() in (each["email"], each["user_id"]):
            return str(each["user_id"])
    raise NotFound("No user has that e-mail address or id")


def _text(text: str) -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
    except UnicodeDecodeError:
        raise BadInput("The text is not UTF-8; save it as UTF-8") from None


def _time(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text).astimezone() if text else None
    except ValueError:
        raise BadInput("--since and --until take a date or time, such as 2026-03-24") from None


def _print_memory(reply: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        print(reply["memory_id"])


def _print_memories(reply: Mapping[str, Any], as_json: bool) -> None:
    for warning in reply["warnings"]:
        note(f"warning: {warning['message']}")
    if as_json:
        print_json(reply)
        return
    for each in reply["memories"]:
        facts = [each["memory_id"], each["created_at"][:10], each["memory_type"]]
        if name := each["source"].get("name"):
            facts.append(name)
        if (offset_s := each.get("offset_s")) is not None:
            facts.append(f"at {offset_s // 60:.0f}:{int(offset_s % 60):02}")
        if each.get("similarity") is not None:
            facts.append(f"similarity {each['similarity']:.2f}")
        text = " ".join((each.get("passage") or each["content"]).split())
        print(plain(f"{'  '.join(facts)}\n    {text[:500]}{'…' * (len(text) > 500)}"))
        for warning in each["warnings"]:
            print(plain(f"    warning: {warning['message']}"))
    if not reply["memories"]:
        note("No memories.")


@memory.command("add")
def add_memory(
    text: Annotated[str, typer.Argument(help="- is stdin.")],
    type_: Type = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """Remember a text, and print its id."""
    content, client = _text(text), connect()
    added = client.remember(
        content,
        memory_type=type_,
        mode=mode,
        sensitivity=sensitivity,
        user_id=_user_id(client, user),
        product=product,
    )
    _print_memory(added, as_json)


@memory.command("search")
def search_memories(
    query: str,
    limit: int = 5,
    type_: Type = None,
    since: Time = None,
    until: Time = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """Find memories by meaning and by keyword."""
    client = connect()
    reply = client.search_memories(
        query,
        limit,
        memory_type=type_,
        since=_time(since),
        until=_time(until),
        mode=mode,
        sensitivity=sensitivity,
        user_id=_user_id(client, user),
        product=product,
    )
    _print_memories(reply, as_json)


@memory.command("list")
def list_memories(
    limit: int = 20,
    offset: int = 0,
    type_: Type = None,
    since: Time = None,
    until: Time = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """List memories, newest first."""
    client = connect()
    reply = client.memories(
        limit,
        offset,
        memory_type=type_,
        since=_time(since),
        until=_time(until),
        user_id=_user_id(client, user),
        product=product,
    )
    _print_memories(reply, as_json)


@memory.command("edit")
def edit_memory(
    memory_id: UUID,
    text: Annotated[str | None, typer.Argument(help="The new text; - is stdin.")] = None,
    type_: Type = None,
    sensitivity: Sensitivity = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Change a memory's text or type, or raise its sensitivity."""
    content, client = text and _text(text), connect()
    edited = client.edit_memory(
        memory_id,
        content,
        memory_type=type_,
        sensitivity=sensitivity,
        user_id=_user_id(client, user),
    )
    _print_memory(edited, as_json)


@memory.command("forget")
def forget_memory(memory_id: UUID, user: User = None, as_json: AsJson = False) -> None:
    """Delete a memory for good, and a recording's transcript and audio with it."""
    client = connect()
    _print_memory(client.forget_memory(memory_id, user_id=_user_id(client, user)), as_json)


@memory.command()
def reembed(
    model: Annotated[str | None, typer.Option(help="The configured model if left out.")] = None,
    wait: Annotated[bool, typer.Option(help="The work goes on either way.")] = True,
    as_json: AsJson = False,
) -> None:
    """Move every memory and event to another embedding model. Search keeps working."""
    client = connect()
    status, waiting = client.post("/memories/reembed", {"model": model}), None
    while wait and (status["next_model"] or status["waiting"]):
        if status["error"]:
            raise DeckError(f"Re-embedding has paused, and will go on: {status['error']}")
        if waiting != (waiting := status["waiting"]):
            note(f"{waiting} to go")
        time.sleep(0.5)
        status = client.get("/memories/reembed")
    if status["set_aside"]:
        note(f"warning: the model may not or cannot take {status['set_aside']} items")
    if as_json:
        print_json(status)
    else:
        print(plain(status["next_model"] or status["model"]))


@playbook.command("add")
def add_playbook(file: Path, as_json: AsJson = False) -> None:
    """Load a playbook from YAML. It replaces one with the same id."""
    source = file.read_bytes()
    added = connect().send("POST", "/playbooks", source)
    if as_json:
        print_json(added)
    else:
        print(plain(added["id"]))


@playbook.command("list")
def list_playbooks(as_json: AsJson = False) -> None:
    """List the playbooks."""
    reply = connect().get("/playbooks")
    if as_json:
        print_json(reply)
    else:
        rows = (
            [each["id"], sum(len(stage["modules"]) for stage in each["stages"]), each["title"]]
            for each in reply["playbooks"]
        )
        print_table(["PLAYBOOK", "MODULES", "TITLE"], rows)
