"""`deck memory edit` and `forget`."""

from typing import Annotated

import typer

from contract.errors import BadInput
from deck.cli.connect import connect
from deck.cli.memory.adding import print_id
from deck.cli.memory.options import MemoryId, Type, User, text_of, whose
from deck.cli.options import Sensitivity
from deck.cli.show import AsJson, note
from deck.corrections import replacing
from deck.formats import option_value
from deck.requests import Json

app = typer.Typer()


@app.command()
def edit(
    memory_id: MemoryId,
    text: Annotated[
        str | None, typer.Argument(help="A note's whole new text, or - for any memory's on stdin.")
    ] = None,
    replace: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Replace these words throughout.")
    ] = None,
    line: Annotated[
        list[str] | None,
        typer.Option(metavar="N=TEXT", help="Rewrite a recording's line. No text removes it."),
    ] = None,
    line_speaker: Annotated[
        list[str] | None, typer.Option(metavar="N=NAME", help="Give a line to another speaker.")
    ] = None,
    speaker: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a speaker throughout.")
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Fix an invoice's field.")
    ] = None,
    invoice: Annotated[int, typer.Option(min=1, help="Which one, if the file has several.")] = 1,
    title: str | None = None,
    date: Annotated[str | None, typer.Option(help="Its own date, as 2026-03-24.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Add a tag.")] = None,
    untag: Annotated[list[str] | None, typer.Option(help="Remove a tag.")] = None,
    type_: Type = None,
    sensitivity: Sensitivity = None,
    version: Annotated[
        int | None, typer.Option(help="The one that you saw. If it is older, nothing changes.")
    ] = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Correct a memory's text, lines, speakers, fields, title, date or tags."""
    lines = _lines(line, line_speaker)
    if replace and (lines or text):
        raise BadInput("--replace goes with no --line, --line-speaker or new text")
    fields = {name: option_value(value) for name, value in _pairs("--field", field).items()}
    given: Json = {
        "content": text and text_of(text),
        "lines": lines or None,
        "speakers": _pairs("--speaker", speaker) or None,
        "fields": fields or None,
        "invoice": invoice - 1 if fields else None,
        "title": title,
        "date": date,
        "memory_type": type_,
        "sensitivity": sensitivity,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    if not (changes or replace or tag or untag):
        raise BadInput("Nothing to change. See `deck memory edit --help`.")

    client = connect()
    owner = whose(client, user)
    memory = client.memory(memory_id, excerpt=None if replace else 0, **owner)
    if text and text != "-":
        _check_is_meant(text, memory, follows_words=bool(title or tag or untag))
    if lines and version is None and "content" in memory["corrected"]:
        raise BadInput(
            "It has been corrected, so its lines may have other numbers. Add the --version that "
            "`deck memory show` prints with them."
        )
    if pairs := _pairs("--replace", replace):
        changes |= replacing(pairs, memory, client.memory_details(memory_id, **owner))
    if tag or untag:
        changes["tags"] = _tags(memory["tags"], tag or [], untag or [])
    changes["version"] = memory["version"] if version is None else version
    edited = client.edit_memory(memory_id, **changes, **owner)
    print_id(edited, as_json)
    note(f"Now at version {edited['version']}")


@app.command()
def forget(memory_id: MemoryId, user: User = None, as_json: AsJson = False) -> None:
    """Delete a memory for good, with DECK's copy of its file and all that was read from it."""
    client = connect()
    print_id(client.forget_memory(memory_id, **whose(client, user)), as_json)


def _check_is_meant(text: str, memory: Json, follows_words: bool) -> None:
    """The old text goes for good, so a slip must not replace it, as in `--title Two words`."""
    from deck.cli.memory.arguments import is_a_path

    if follows_words or is_a_path(text) or memory["kind"] not in ("note", "conversation"):
        raise BadInput(
            f'"{text}" would replace the whole text, so nothing was changed. Put a value with '
            "spaces in quotes. To replace the text, give it on stdin: deck memory edit ID - < FILE"
        )


def _pairs(option: str, typed: list[str] | None) -> dict[str, str]:
    parts = [each.partition("=") for each in typed or []]
    if not all(equals and name.strip() for name, equals, _ in parts):
        raise BadInput(f"{option} takes two things with = between them")
    return {name.strip(): value.strip() for name, _, value in parts}


def _lines(texts: list[str] | None, speakers: list[str] | None) -> list[Json]:
    """People count lines from 1, and the API from 0."""
    lines: dict[int, Json] = {}
    for option, name, typed in (("--line", "text", texts), ("--line-speaker", "speaker", speakers)):
        for number, value in _pairs(option, typed).items():
            if not number.isdecimal() or int(number) < 1:
                raise BadInput(f"{option} starts with the number that `deck memory show` gives")
            lines.setdefault(int(number), {"index": int(number) - 1})[name] = value
    return list(lines.values())


def _tags(old: list[str], added: list[str], removed: list[str]) -> list[str]:
    gone = {tag.casefold() for tag in removed}
    if unknown := gone - {tag.casefold() for tag in old}:
        raise BadInput(f"It has no tag {min(unknown)}")
    return [tag for tag in old if tag.casefold() not in gone] + added
