"""`deck memory show` and `export`."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from contract.errors import BadInput
from deck.cli.connect import connect
from deck.cli.memory.options import Issuer, MemoryId, Product, Since, Tags, Until, User, whose
from deck.cli.memory.wording import day_of, state_of
from deck.cli.show import AsJson, note, plain, print_json, print_table
from deck.formats import clock, field_text
from deck.requests import Json

if TYPE_CHECKING:
    from deck.client import Client
    from deck.client.client import Whose

app = typer.Typer()

_TEXT_FORMATS = ("txt", "md", "srt", "vtt", "csv")


@app.command()
def show(memory_id: MemoryId, user: User = None, as_json: AsJson = False) -> None:
    """Show a memory: its state, summary, tasks and fields, and its text with numbered lines."""
    client = connect()
    owner = whose(client, user)
    memory = client.memory(memory_id, **owner)
    details = client.memory_details(memory_id, words=as_json, **owner)
    if as_json:
        print_json(memory | {"details": details})
        return
    for name, value in _facts(memory):
        if value:
            print(plain(f"{name + ':':<13}{' '.join(str(value).split())}"))
    for number, invoice in enumerate(details["invoices"], 1):
        print(f"\nInvoice {number}" if details["invoices"][1:] else "")
        print_table(["FIELD", "VALUE", "REMARK"], _field_rows(invoice["fields"]))
    print()
    for line in _text(memory["content"], details):
        print(plain(line))


def _facts(memory: Json) -> Iterator[tuple[str, object]]:
    file = memory["file"]
    yield "Title", memory["title"]
    yield "Kind", memory["kind"]
    yield "Date", day_of(memory)
    yield "File", file and f"{file['name']} ({file['size_bytes']:,} bytes)"
    yield "Status", file and state_of(memory)
    yield "Speakers", ", ".join(memory["speakers"])
    yield "Tags", ", ".join(memory["tags"])
    yield "Sensitivity", memory["sensitivity"]
    yield "Version", memory["version"]
    yield from (("Warning", each["message"]) for each in memory["warnings"])
    yield "Summary", None if memory["invoices"] else memory["summary"]
    for task in memory["tasks"]:
        terms = ", ".join(filter(None, [task["owner"], task["due_date"]]))
        yield "Task", f"{task['task']} ({terms})" if terms else task["task"]


def _field_rows(fields: Json) -> Iterator[list[object]]:
    for name, field in fields.items():
        remark = "corrected" if field.get("corrected") else field.get("warning")
        value = field["value"]
        for each in value if value and isinstance(value, list) else [value]:
            yield [name, field_text(each), remark or ""]


def _text(content: str, details: Json) -> Iterator[str]:
    if details["segments"]:
        for number, line in enumerate(details["segments"], 1):
            speaker = f"{line['speaker']}: " if line.get("speaker") else ""
            yield f"{number:>4}  {clock(line['start']):>7}  {speaker}{line['text']}"
    elif (pages := details["pages"])[1:]:
        starts = [0, *(page["start"] for page in pages[1:]), len(content)]
        for page, start, end in zip(pages, starts, starts[1:], strict=False):
            yield f"[Page {page['number']}]\n{content[start:end].strip()}\n"
    else:
        yield content


@app.command()
def export(
    what: Annotated[
        str, typer.Argument(metavar="ID|invoices", help="One memory, or the word `invoices`.")
    ],
    path: Annotated[
        Path | None, typer.Argument(dir_okay=False, help="The file to write. Without one, stdout.")
    ] = None,
    format_: Annotated[
        Literal["txt", "md", "srt", "vtt", "docx", "original", "xlsx", "csv"] | None,
        typer.Option("--format", case_sensitive=False, help="Default: the suffix of PATH."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is there.")] = False,
    since: Since = None,
    until: Until = None,
    issuer: Issuer = None,
    tags: Tags = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """Write a memory as a file, get its original back, or write invoices to one spreadsheet."""
    is_table = what.lower() == "invoices"
    if not is_table and (since or until or issuer or tags):
        raise BadInput("--since, --until, --issuer and --tag go with `deck memory export invoices`")
    if as_json and not path:
        raise BadInput("--json needs a PATH to write to")
    # The name that comes first to mind is often the original's.
    if path and path.is_file() and path.stat().st_size and not force:
        raise BadInput(f"{path} exists. Choose another name, or add --force to replace it.")
    client = connect()
    owner = whose(client, user, product)
    chosen = format_ or (path and path.suffix.lower()[1:]) or ("csv" if is_table else "txt")
    wanted: Json = {"since": since, "until": until, "issuer": issuer, "tag": tags, **owner}
    if is_table:
        chunks = client.export_invoices(chosen, **wanted)
    elif chosen == "original" or (not format_ and _is_its_own(client, what, chosen, owner)):
        chunks = client.memory_file(what, **owner)
    else:
        chunks = client.export_memory(what, chosen, **owner)
    _write(chunks, path, is_text=chosen in _TEXT_FORMATS)
    if is_table:
        if _matches_no_invoice(client, wanted):
            note("warning: No invoice matches, so the table has only its header.")
        unread = client.memories(1, excerpt=0, status="waiting,reading,failed", tag=tags, **owner)
        if unread["total"]:
            note(
                f"warning: Files that have not been read may be invoices too: {unread['total']}. "
                "See `deck memory list --status waiting,reading,failed`."
            )
    if as_json:
        print_json({"files": [str(path)]})


def _matches_no_invoice(client: "Client", wanted: Json) -> bool:
    """A listing is quick, but dates a file of several invoices by only one of them."""
    if client.memories(1, excerpt=0, kind="invoice", **wanted)["total"]:
        return False
    return len(b"".join(client.export_invoices("csv", **wanted)).splitlines()) == 1


def _is_its_own(client: "Client", memory_id: str, suffix: str, owner: "Whose") -> bool:
    """Whether a suffix that DECK cannot write, such as pdf, asks for the original."""
    if suffix in (*_TEXT_FORMATS, "docx"):
        return False
    file = client.memory(memory_id, excerpt=0, **owner)["file"]
    return bool(file and file["name"].lower().endswith(f".{suffix}"))


def _write(chunks: Iterator[bytes], path: Path | None, is_text: bool) -> None:
    # A refusal comes with the first chunk, and must not empty a file that is there.
    chunks = chain([next(chunks, b"")], chunks)
    if path:
        try:
            with path.open("wb") as file:
                file.writelines(chunks)
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}") from None
    elif not sys.stdout.isatty():
        sys.stdout.buffer.writelines(chunks)
    elif is_text:
        print(plain(b"".join(chunks).decode("utf-8-sig")), end="")
    else:
        raise BadInput("That is not text. Name a file to write it to.")
