"""The command that issues certificates."""

from typing import Annotated

import typer

from deck.cli.show import AsJson, print_json, print_table

app = typer.Typer()

Names = list[str] | None


@app.command()
def tls(
    host: Annotated[
        Names, typer.Option(help="A name or address that clients know DECK by.")
    ] = None,
    worker: Annotated[Names, typer.Option(help="A worker's name or address.")] = None,
    client: Annotated[Names, typer.Option(help="A name for a program that calls DECK.")] = None,
    as_json: AsJson = False,
) -> None:
    """Issue or renew certificates for DECK, and for each worker and client named."""
    from filelock import FileLock

    from deck.admin.certificates import Authority
    from deck.home import Home

    home = Home()
    with FileLock(home.tls.with_suffix(".lock")):
        authority = Authority(home.tls)
        bundles = {"deck": authority.issue_own(host or [])}
        bundles |= {f"worker {name}": authority.issue_worker(name) for name in worker or []}
        bundles |= {f"client {name}": authority.issue_client(name) for name in client or []}
    if as_json:
        print_json({name: str(folder) for name, folder in bundles.items()})
    else:
        print_table(["FOR", "FOLDER"], bundles.items())
