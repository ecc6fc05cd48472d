"""Commands for memories, playbooks and MCP."""

import time
from pathlib import Path
from typing import Annotated

import typer

from contract.errors import DeckError
from deck.cli.connect import connect
from deck.cli.memory import adding, editing, finding, showing
from deck.cli.show import AsJson, note, plain, print_json, print_table

app = typer.Typer()
app.command()(finding.ask)
memory = typer.Typer(help="Keep, find and correct notes and files.", no_args_is_help=True)
for commands in (adding, finding, showing, editing):
    memory.add_typer(commands.app)
playbook = typer.Typer(help="Load the playbooks that users follow.", no_args_is_help=True)


@app.command()
def mcp() -> None:
    """Serve the MCP tools over stdio, as the owner or as the user of DECK_TOKEN."""
    from deck.cli.mcp import serve

    serve()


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
