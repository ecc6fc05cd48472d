"""`deck memory add` and `retry`."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from contract.errors import BadInput
from deck.cli.connect import connect
from deck.cli.memory.options import Kind, MemoryId, Product, Tags, Type, User, text_of, whose
from deck.cli.memory.wording import name_of, state_of
from deck.cli.options import Lang, Mode, Sensitivity
from deck.cli.progress import progress_bar
from deck.cli.show import AsJson, note, plain, print_json
from deck.folders import files_in
from deck.requests import Json

if TYPE_CHECKING:
    from deck.client import Client
    from deck.client.client import Whose

app = typer.Typer()

Wait = Annotated[bool, typer.Option("--wait", help="Follow the reading to its end.")]


@app.command()
def add(
    what: Annotated[list[str], typer.Argument(metavar="TEXT|FILE...|FOLDER", help="- is stdin.")],
    wait: Wait = False,
    is_text: Annotated[
        bool, typer.Option("--text", help="It is a note, even if it looks like a file's name.")
    ] = False,
    title: Annotated[str | None, typer.Option(help="Found in a file if left out.")] = None,
    date: Annotated[str | None, typer.Option(help="Its own date, as 2026-03-24.")] = None,
    tags: Tags = None,
    kind: Kind = None,
    lang: Lang = None,
    num_speakers: Annotated[
        int | None, typer.Option(min=1, help="How many speak, if you know.")
    ] = None,
    vocabulary: Annotated[
        str | None, typer.Option(help="Names and terms to spell rightly.")
    ] = None,
    type_: Type = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    user: User = None,
    product: Product = None,
    as_json: AsJson = False,
) -> None:
    """Remember a note, files, or all the files in folders, and print the id of each."""
    from deck.cli.memory.arguments import paths_among

    paths = [] if is_text or what == ["-"] else paths_among(what)
    shared: Json = {"title": title, "date": date, "tags": tags}
    shared |= {"mode": mode, "sensitivity": sensitivity}
    if not paths:
        if lang or num_speakers or vocabulary or kind not in (None, "note"):
            raise BadInput("--kind, --lang, --num-speakers and --vocabulary are for files")
        content, client = text_of(" ".join(what)), connect()
        added = client.remember(
            content, memory_type=type_, **shared, **whose(client, user, product)
        )
        print_id(added, as_json)
        if not is_text and re.fullmatch(r"https?://\S+", content):
            note("The address was kept as a note. To keep what is there, download it and add that.")
        return
    if type_:
        raise BadInput("--type is for notes")
    client = connect()
    owner = whose(client, user, product)
    shared |= {"kind": kind, "lang": lang, "num_speakers": num_speakers, **owner}
    shared["vocabulary"] = vocabulary
    faults: list[Path] = []

    def fault(path: Path, cause: str | None) -> None:
        note(f"{path}: {cause}")
        faults.append(path)

    statuses: dict[str, str] = {}
    new = known = 0
    for path in _files(paths, fault):
        try:
            memory = client.remember_file(path, **shared)
        except BadInput as error:
            fault(path, error.message)
            continue
        statuses[memory["memory_id"]] = memory["status"]
        new, known = new + memory["is_new"], known + (not memory["is_new"])
        note(f"{path}: {'added' if memory['is_new'] else 'already a memory'}")
        if not (wait and as_json):
            print_id(memory, as_json)
    if not (statuses or faults):
        raise BadInput("There is no file to add. Hidden and temporary files are left out.")
    unread = _follow(client, list(statuses), owner, as_json) if wait else 0
    if new + known + len(faults) > 1:
        counts = {"Added": new, "Already there": known, "Refused": len(faults), "Not read": unread}
        note(" ".join(f"{name}: {count}." for name, count in counts.items() if count))
    if known and (title or date or tags):
        note("A file that was already there keeps its title, date and tags: `deck memory edit`.")
    if not wait and {"waiting", "reading"} & {*statuses.values()}:
        note("Reading goes on in the background. `deck memory list` shows how far it is.")
    raise typer.Exit(bool(faults or unread))


@app.command()
def retry(
    memory_id: MemoryId,
    kind: Kind = None,
    wait: Wait = False,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Read a file again: after a failure, or as another kind."""
    client = connect()
    owner = whose(client, user)
    memory = client.retry_memory(memory_id, kind, **owner)
    if not (wait and as_json):
        print_id(memory, as_json)
    if wait:
        raise typer.Exit(bool(_follow(client, [memory["memory_id"]], owner, as_json)))


def print_id(memory: Json, as_json: bool) -> None:
    if as_json:
        print_json(memory)
    else:
        print(memory["memory_id"], flush=True)


def _files(paths: list[Path], fault: Callable[[Path, str | None], None]) -> Iterator[Path]:
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112
            yield from files_in(path, lambda error: fault(Path(error.filename), error.strerror))
        else:
            yield path


def _follow(client: "Client", ids: list[str], owner: "Whose", as_json: bool) -> int:
    """Say how each ends, and why it waits if it does. Gives the number that failed."""
    failed, told = 0, set[str]()
    with progress_bar() as bar:
        task = bar.add_task("Reading", total=len(ids))
        for done, memory_id in enumerate(ids):

            def show(memory: Json, done: int = done) -> None:
                completed = done + (memory["progress"] or 0)
                bar.update(task, description=plain(name_of(memory))[:40], completed=completed)
                if memory["error"] and (cause := memory["error"]["message"]) not in told:
                    note(f"{name_of(memory)}: {state_of(memory)}")
                    told.add(cause)

            memory = client.wait_for_memory(memory_id, show, **owner)
            failed += memory["status"] == "failed"
            name = memory["file"]["name"] if memory["file"] else memory_id
            title = f"{memory['kind']}, {memory['title']}"
            note(f"{name}: {title if memory['status'] == 'ready' else state_of(memory)}")
            for warning in memory["warnings"]:
                note(f"{name}: warning: {warning['message']}")
            if as_json:
                print_json(memory)
    return failed
