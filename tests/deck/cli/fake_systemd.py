"""Stands in for systemctl and loginctl. It runs a unit's command as systemd would."""

import os
import shlex
import socket
import subprocess
import uuid
from pathlib import Path

from contract.errors import SetupError


class FakeSystemd:
    def __init__(self, unit_file: Path) -> None:
        self.commands: list[str] = []
        self.process: subprocess.Popen[bytes] | None = None
        self._unit_file = unit_file

    def run(self, command: list[str]) -> None:
        self.commands.append(" ".join(command))
        if "restart" in command or "--now" in command:
            self.stop()
        if "start" in command or "restart" in command:
            self._start()

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _start(self) -> None:
        lines = self._unit_file.read_text().replace("%%", "%").splitlines()
        unit = dict(line.split("=", 1) for line in lines if "=" in line)
        # The file's double quotes mean what they do in a shell.
        script = 'set -a; . "$0"; exec "$@"'
        name = uuid.uuid4().hex
        env = dict([shlex.split(unit["Environment"])[0].split("=", 1)])
        env |= {"NOTIFY_SOCKET": f"@{name}", "PATH": os.defpath}
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.bind(f"\0{name}")
            notices.settimeout(0.2)
            command = ["sh", "-c", script, unit["EnvironmentFile"], *shlex.split(unit["ExecStart"])]
            self.process = subprocess.Popen(command, env=env)
            while self.process.poll() is None:
                try:
                    if notices.recv(100) == b"READY=1":
                        return
                except TimeoutError:
                    continue
        raise SetupError("Job for deck.service failed")
