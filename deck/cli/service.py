"""Commands that make DECK start at boot and after a crash."""

import os
import re
from typing import TYPE_CHECKING

import typer

from contract.errors import SetupError
from deck.cli.admin import Host, MutualTls, Port, Tls
from deck.cli.show import AsJson, note, print_json

if TYPE_CHECKING:
    from deck.home import Home
    from deck.systemd import Service

app = typer.Typer(help="Run DECK under systemd, from boot and after a crash.", no_args_is_help=True)

# What the daemon and its worker read, and the libraries that download for them.
_READ_BY_DECK = re.compile(
    r"DECK_(CONFIG|DATABASE_URL)|(WORKER|OTEL|HF|PIP|SSL_CERT)_\w+|(?i:(https?|all|no)_proxy)"
    r"|CUDA_VISIBLE_DEVICES|LD_LIBRARY_PATH|PYTHONPATH|XDG_CACHE_HOME"
)


def _service() -> "tuple[Home, Service]":
    from deck.home import Home
    from deck.systemd import Service

    home = Home()
    return home, Service(home.folder)


def _serve_options(host: str, port: int, tls: bool, mtls: bool) -> list[str]:
    return ["--host", host, "--port", str(port), *["--tls"] * tls, *["--mtls"] * mtls]


def _variables(home: "Home") -> dict[str, str]:
    """Those of this shell that the daemon would read, with the ones that its policy names."""
    from contract.runtime.folders import cache_folder
    from deck.config.loader import ConfigFile

    config = ConfigFile(home.config)
    config.current()
    named = re.findall(r"\$\{(\w+)", config.source().decode(errors="replace"))
    found = {
        name: value
        for name, value in os.environ.items()
        if value and (name in named or _READ_BY_DECK.fullmatch(name))
    }
    if "DECK_CONFIG" in found:
        found["DECK_CONFIG"] = config.name
    if os.environ.get("DECK_CACHE"):
        found["DECK_CACHE"] = str(cache_folder())
    return found


@app.command()
def show(
    host: Host = "127.0.0.1",
    port: Port = 8400,
    tls: Tls = False,
    mtls: MutualTls = False,
    as_json: AsJson = False,
) -> None:
    """Print the installed unit or, if there is none, the one that `install` would write."""
    _, service = _service()
    if installed := service.is_installed:
        unit = service.unit_file.read_text()
    else:
        unit = service.unit(_serve_options(host, port, tls, mtls))
    if as_json:
        print_json({"installed": installed, "file": str(service.unit_file), "unit": unit})
    else:
        note(f"{service.unit_file}, {'installed' if installed else 'not installed'}:")
        print(unit, end="")


@app.command()
def install(
    host: Host = "127.0.0.1",
    port: Port = 8400,
    tls: Tls = False,
    mtls: MutualTls = False,
    as_json: AsJson = False,
) -> None:
    """Install and start a unit for this user, or for the system when root.

    It keeps this shell's settings, such as DECK_HOME, DECK_DATABASE_URL and WORKER_ASR_MODEL.
    """
    from deck.systemd import NAME, run
    from ledger.store.files import replacing

    home, service = _service()
    variables = service.variables(_variables(home))
    _check_can_install(home, service, set(variables))
    # These come first: where there is no systemd, nothing is then left behind.
    service.systemctl("daemon-reload")
    if not service.is_system:
        try:
            run(["loginctl", "enable-linger", str(os.geteuid())])
        except SetupError as error:
            raise SetupError(
                f"{error.message}\nDECK could not start at boot or outlive your session. Run that "
                "command with sudo, and then this one again."
            ) from None
    with replacing(service.variables_file) as file:
        file.write("".join(f"{line}\n" for line in variables.values()).encode())
    service.unit_file.parent.mkdir(parents=True, exist_ok=True)
    service.unit_file.write_text(service.unit(_serve_options(host, port, tls, mtls)))
    service.systemctl("daemon-reload")
    service.systemctl("enable", NAME)
    note(f"Wrote {service.unit_file}. Starting DECK")
    service.start("restart")
    if not (daemon := home.daemon()):
        raise SetupError("The service started, and has stopped again")
    if as_json:
        print_json({"file": str(service.unit_file), "url": daemon.url, "variables": [*variables]})
    else:
        print(f"DECK is listening on {daemon.url}, and starts at boot and after a crash.")
        if variables:
            note(f"{service.variables_file} gives it {', '.join(variables)}.")


def _check_can_install(home: "Home", service: "Service", variables: set[str]) -> None:
    from deck.home import START_UP_VARIABLES

    if service.is_installed:
        return
    if service.unit_file.exists():
        raise SetupError(
            f"{service.unit_file} exists, and is not for {home.folder}. Run `deck service remove` "
            "with its DECK_HOME, or delete it if you wrote it."
        )
    if running := home.daemon():
        if not running.background:
            raise SetupError("`deck serve` is running. Stop it first, with `deck stop`.")
        for name in START_UP_VARIABLES:
            if name in running.settings and name not in variables:
                raise SetupError(
                    f"The running DECK has {name}, and this shell does not. Set it, or run "
                    "`deck stop` to do without it."
                )


@app.command()
def remove(as_json: AsJson = False) -> None:
    """Stop the service and remove its unit. Your data stays."""
    from deck.systemd import NAME

    home, service = _service()
    if installed := service.is_installed:
        service.systemctl("disable", "--now", NAME)
        service.unit_file.unlink()
        service.variables_file.unlink(missing_ok=True)
        service.systemctl("daemon-reload")
    if as_json:
        print_json({"removed": installed})
    elif installed:
        print(f"Removed {service.unit_file}. Your data is still in {home.folder}.")
    else:
        print(f"No service is installed for {home.folder}.")
