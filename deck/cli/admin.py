"""Commands for the daemon, its keys and its users."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from deck.cli.connect import connect
from deck.cli.show import AsJson, note, print_json, print_table

if TYPE_CHECKING:
    from deck.config.vault import Vault

app = typer.Typer()
vault = typer.Typer(help="Keep provider and worker keys, encrypted.", no_args_is_help=True)
user = typer.Typer(help="Give other people and programs their own tokens.", no_args_is_help=True)

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535)]
Tls = Annotated[bool, typer.Option("--tls", help="Use the certificate of `deck tls`.")]
MutualTls = Annotated[bool, typer.Option("--mtls", help="Demand one of each client too.")]


@app.command()
def serve(
    host: Host = "127.0.0.1", port: Port = 8400, tls: Tls = False, mtls: MutualTls = False
) -> None:
    """Run the daemon in the foreground. It takes over from one that a command started."""
    from deck import daemon
    from deck.client.launch import stop_daemon
    from deck.home import Home

    home = Home()
    if (running := home.daemon()) and running.background:
        stop_daemon(home)
    daemon.run(daemon.Listening(host, port, tls or mtls, mtls), background=False)


@app.command()
def console(as_json: AsJson = False) -> None:
    """Open the web console, signed in as the owner. Its link is printed too."""
    link = connect().post("/console/links")
    if as_json:
        print_json(link)
        return
    minutes = link["expires_in_s"] // 60
    note(f"If no browser opens, use this link. It works once, within {minutes} minutes.")
    print(link["url"], flush=True)
    # With no display, Python would start a text browser in this terminal.
    if _has_display():
        _open_privately(link["url"])


def _open_privately(url: str) -> None:
    """Through a file, since every local user can read a browser's arguments."""
    import html
    import webbrowser

    from deck.home import Home
    from ledger.store.files import create_private

    page = Home().folder / "console.html"
    with create_private(page) as file:
        file.write(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">'.encode())
    webbrowser.open(page.absolute().as_uri())


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


@app.command()
def stop(as_json: AsJson = False) -> None:
    """Stop the daemon. Unfinished batches go on at its next start."""
    from deck.client.launch import stop_daemon
    from deck.home import Home

    stopped = stop_daemon(Home())
    if as_json:
        print_json({"stopped": stopped})
    else:
        print("DECK has stopped." if stopped else "DECK was not running.")


@app.command()
def token(as_json: AsJson = False) -> None:
    """Print the owner's bearer token."""
    from deck.home import Home

    owner_token = Home().master_key().owner_token
    if as_json:
        print_json({"token": owner_token})
    else:
        print(owner_token)


def _vault() -> "Vault":
    from deck.config.vault import Vault
    from deck.home import Home

    home = Home()
    return Vault(home.vault, home.master_key())


@vault.command("set")
def set_key(name: str, as_json: AsJson = False) -> None:
    """Store a key, such as groq or worker. It is read from stdin or a prompt.

    Says what the key allows under the policy in force.
    """
    if sys.stdin.isatty():
        secret = typer.prompt(f"Key for {name}", hide_input=True, err=True)
    else:
        secret = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    _vault().set(name, secret.strip())
    uses = _uses_of(name.lower())
    if as_json:
        print_json({"stored": name, "uses": uses})
    else:
        note("\n".join([f"Stored {name}.", *uses]))


def _uses_of(name: str) -> list[str]:
    from contract.errors import SetupError
    from deck.admin.key_uses import key_uses
    from deck.alfred.routing.targets import Setup
    from deck.config.loader import ConfigFile
    from deck.home import Home

    home = Home()
    try:
        config = ConfigFile(home.config).current()
    except SetupError as error:
        # The file may need a variable that only the daemon has. The key is stored all the same.
        return [f"What it allows is unknown, since the policy cannot be read: {error.message}"]
    return key_uses(name, Setup(config, _vault().secrets(), os.environ, home.tls))


@vault.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the names of the stored keys."""
    names = sorted(_vault().secrets())
    if as_json:
        print_json({"names": names})
    else:
        print("".join(f"{name}\n" for name in names), end="")


@vault.command("remove")
def remove_key(name: str, as_json: AsJson = False) -> None:
    """Remove a key."""
    _vault().remove(name)
    if as_json:
        print_json({"removed": name})
    else:
        note(f"Removed {name}.")


def _print_token(issued: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json(issued)
    else:
        print(issued["token"])
        note(f"This token acts as user {issued['user_id']}. It is not shown again.")


@user.command("add")
def add_user(
    email: str,
    service: Annotated[bool, typer.Option("--service", help="May act for any user.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a user, and print their token."""
    _print_token(connect().post("/v1/users", {"email": email, "service": service}), as_json)


@user.command("token")
def replace_token(email: str, as_json: AsJson = False) -> None:
    """Print a new token for a user, and revoke the old one."""
    _print_token(connect().post("/v1/tokens", {"email": email}), as_json)


@user.command("revoke")
def revoke_token(email: str, as_json: AsJson = False) -> None:
    """Revoke a user's token. Their data stays."""
    reply = connect().send("DELETE", "/v1/tokens", {"email": email})
    if as_json:
        print_json(reply)
    else:
        note(f"User {reply['user_id']} has no token now.")


@user.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    reply = connect().get("/v1/users")
    if as_json:
        print_json(reply)
    else:
        rows = (
            [each["user_id"], "(owner)" if each["is_owner"] else each["email"]]
            for each in reply["users"]
        )
        print_table(["USER", "E-MAIL"], rows)
