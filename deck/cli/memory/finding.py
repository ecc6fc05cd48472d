"""`deck memory list` and `search`, and `deck ask`."""

from typing import Annotated, Literal

import typer

from deck.cli.connect import connect
from deck.cli.memory.options import (
    Issuer,
    Kind,
    Product,
    Since,
    Speaker,
    Tags,
    Type,
    Until,
    User,
    whose,
)
from deck.cli.memory.wording import day_of, name_of, on_one_line, place_of, state_of
from deck.cli.options import Mode, Sensitivity
from deck.cli.show import AsJson, note, plain, print_json
from deck.requests import Json

app = typer.Typer()

_EXCERPT = 600


@app.command()
def search(
    query: str,
    limit: int = 5,
    offset: int = 0,
    kind: Kind = None,
    tags: Tags = None,
    speaker: Speaker = None,
    issuer: Issuer = None,
    since: Since = None,
    until: Until = None,
    type_: Type = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """Find memories by meaning, by keyword and by name."""
    client = connect()
    reply = client.search_memories(
        query,
        limit,
        offset,
        kind=kind,
        tag=tags,
        speaker=speaker,
        issuer=issuer,
        since=since,
        until=until,
        memory_type=type_,
        mode=mode,
        sensitivity=sensitivity,
        **whose(client, user, product),
    )
    if reply["nothing_close"] and reply["memories"]:
        note("Nothing is close. The nearest:")
    _print_memories(reply, as_json)
    if reply["next_offset"] and not (as_json or reply["nothing_close"]):
        note(f"For more, add --offset {reply['next_offset']}")


@app.command("list")
def list_memories(
    limit: int = 20,
    offset: int = 0,
    kind: Kind = None,
    tags: Tags = None,
    speaker: Speaker = None,
    issuer: Issuer = None,
    since: Since = None,
    until: Until = None,
    status: Annotated[
        str | None, typer.Option(help="waiting, reading, ready or failed; or several, with commas.")
    ] = None,
    order: Annotated[
        Literal["added", "date"], typer.Option(help="By when it was added, or by its own date.")
    ] = "added",
    type_: Type = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """List memories, newest first, with the progress or the failure of each file."""
    client = connect()
    reply = client.memories(
        limit,
        offset,
        excerpt=None if as_json else _EXCERPT,
        order=order,
        kind=kind,
        tag=tags,
        speaker=speaker,
        issuer=issuer,
        since=since,
        until=until,
        status=status,
        memory_type=type_,
        **whose(client, user, product),
    )
    _print_memories(reply, as_json)
    if (shown := offset + len(reply["memories"])) < reply["total"] and not as_json:
        note(f"{offset + 1} to {shown} of {reply['total']}. For more, add --offset {shown}")


def ask(
    question: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    passages: Annotated[
        bool, typer.Option("--passages", help="Give the passages, and ask no language model.")
    ] = False,
    kind: Kind = None,
    tags: Tags = None,
    speaker: Speaker = None,
    issuer: Issuer = None,
    since: Since = None,
    until: Until = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question from your memories, and cite them."""
    client = connect()
    reply = client.ask(
        " ".join(question),
        method="passages" if passages else "auto",
        kind=kind,
        tag=tags,
        speaker=speaker,
        issuer=issuer,
        since=since,
        until=until,
        mode=mode,
        sensitivity=sensitivity,
        **whose(client, user, product),
    )
    _print_warnings(reply)
    if as_json:
        print_json(reply)
        return
    if reply["answer"]:
        print(plain(reply["answer"]), end="\n\n")
    numbers = {each["memory_id"]: each["number"] for each in reply["citations"]}
    if reply["nearest"]:
        note("The nearest:")
    for each in reply["citations"] or reply["nearest"]:
        facts = [each["title"] or each["kind"], each["date"], place_of(each), each["memory_id"]]
        if older := numbers.get(each["updates"]):
            facts.append(f"may update [{older}]")
        lines = [each["passage"], each["invoice"] and f"fields: {each['invoice']}", *_doubts(each)]
        _print_entry([f"[{each['number']}]", *facts], lines)
    if reply["citations"]:
        source = f"model {reply['model']}" if reply["answer"] else "the best passages"
        trace = reply["trace_id"] and f"trace {reply['trace_id']}"
        note(" | ".join(filter(None, [source, f"sensitivity {reply['sensitivity']}", trace])))


def _doubts(reply: Json) -> list[str]:
    return [f"warning: {each['message']}" for each in reply["warnings"]]


def _print_warnings(reply: Json) -> None:
    for doubt in _doubts(reply):
        note(doubt)


def _print_entry(facts: list[str], lines: list[str]) -> None:
    print(plain("  ".join(on_one_line(fact) for fact in facts if fact)))
    for line in filter(None, lines):
        print(plain(f"    {on_one_line(line)}"), flush=True)


def _print_memories(reply: Json, as_json: bool) -> None:
    _print_warnings(reply)
    if as_json:
        print_json(reply)
        return
    for each in reply["memories"]:
        facts = [each["memory_id"], day_of(each), each["kind"], name_of(each)]
        if each["file"] and each["file"]["name"] != name_of(each):
            facts.append(f"({each['file']['name']})")
        facts += [*(f"#{tag}" for tag in each["tags"]), place_of(each)]
        if each["sensitivity"] == "HIGH":
            facts.append("HIGH")
        if each["memory_type"] != "episodic":
            facts.append(each["memory_type"])
        if each.get("similarity") is not None:
            facts.append(f"similarity {each['similarity']:.2f}")
        if each.get("copies"):
            facts.append(f"kept {len(each['copies']) + 1} times")
        if each.get("updates"):
            facts.append(f"may update {each['updates']}")
        lines = [
            "" if each["status"] == "ready" else state_of(each),
            each.get("passage") or each["summary"] or each["content"],
            *_doubts(each),
        ]
        _print_entry(facts, lines)
    if not reply["memories"]:
        note("No memories.")
