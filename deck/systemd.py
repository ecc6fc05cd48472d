"""DECK as a systemd service: this user's, or the system's for root."""

import glob
import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import platformdirs

from contract.errors import SetupError

NAME = "deck.service"
SYSTEM_UNITS = Path("/etc/systemd/system")

_UNIT = """\
[Unit]
Description=DECK, private speech and text AI
{needs}StartLimitIntervalSec=0

[Service]
Type=notify
{home}
EnvironmentFile={variables}
ExecStart={command}
# A clean exit, as after `deck stop`, is not restarted.
Restart=on-failure
RestartSec=5
# The first start downloads PostgreSQL, and one after an upgrade migrates the database.
TimeoutStartSec=1h
# DECK stops its worker and PostgreSQL itself, in order, and restarts one that is killed.
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy={target}
"""


class Service:
    """A user has one unit, which serves one home."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self.is_system = os.geteuid() == 0
        folder = SYSTEM_UNITS if self.is_system else platformdirs.user_config_path("systemd/user")
        self.unit_file = folder / NAME
        self.variables_file = home / "service.env"
        """Apart from the unit, which every user can read: a variable may hold a password."""

    @property
    def is_installed(self) -> bool:
        return self._home_line() in self._installed_unit().splitlines()

    @property
    def runs_this_python(self) -> bool:
        return f"ExecStart={_quoted(sys.executable)} " in self._installed_unit()

    def unit(self, serve_options: Sequence[str]) -> str:
        arguments = ["-P", "-m", "deck.cli.main", "serve", *serve_options]
        words = (_quoted(each.replace("$", "$$")) for each in arguments)
        # A user's manager cannot wait for the network or for a disk.
        needs = (
            "Wants=network-online.target\nAfter=network-online.target\n"
            f"RequiresMountsFor={_quoted(str(self._home))}\n"
        )
        return _UNIT.format(
            needs=needs if self.is_system else "",
            home=self._home_line(),
            variables=glob.escape(str(self.variables_file)).replace("%", "%%"),
            command=" ".join([_quoted(sys.executable), *words]),
            target="multi-user.target" if self.is_system else "default.target",
        )

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """The lines of the variables' file, by name.

        Those that it already has stay, or installing again from another shell could put DECK on
        another database or policy.
        """
        kept = self.variables_file.read_text() if self.variables_file.exists() else ""
        lines = {line.partition("=")[0]: line for line in kept.splitlines() if "=" in line}
        for name, value in given.items():
            if not value.isprintable():
                raise SetupError(f"A service cannot take {name}, which is not one line of text")
            escaped = re.sub(r'([\\"`$])', r"\\\1", value)
            lines[name] = f'{name}="{escaped}"'
        return lines

    def command(self, program: str, *arguments: str) -> list[str]:
        """For systemctl or journalctl."""
        return [program, *([] if self.is_system else ["--user"]), *arguments]

    def systemctl(self, *arguments: str) -> None:
        run(self.command("systemctl", *arguments))

    def start(self, verb: str = "start") -> None:
        """Returns once DECK is listening."""
        try:
            self.systemctl(verb, NAME)
        except SetupError as error:
            log = " ".join(self.command("journalctl", "-e", "-u", NAME))
            raise SetupError(
                f"{error.message}\n`{log}` shows DECK's log, and `deck service remove` goes back "
                "to running without systemd."
            ) from None

    def _home_line(self) -> str:
        return f"Environment={_quoted(f'DECK_HOME={self._home}')}"

    def _installed_unit(self) -> str:
        try:
            return self.unit_file.read_text()
        except (FileNotFoundError, PermissionError):
            return ""


def run(command: list[str]) -> None:
    if not shutil.which(command[0]):
        raise SetupError(
            f"There is no {command[0]}. Without systemd, have your own supervisor run `deck serve`."
        )
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SetupError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")


def _quoted(word: str) -> str:
    """One word of a unit file, in which `%` would begin a specifier."""
    word = word.replace("%", "%%")
    if re.fullmatch(r"[\w/.:=@+-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'([\\"])', r"\\\1", word).replace("\n", r"\n") + '"'


def notify_ready() -> None:
    """Tell systemd, if it started this process, that DECK is listening."""
    if address := os.environ.pop("NOTIFY_SOCKET", ""):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", re.sub("^@", "\0", address))
