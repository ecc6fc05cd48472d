"""Adding extras to the environment that `./run` made. Run as a program, it adds them all."""

import fcntl
import subprocess
import sys
import tomllib
from collections.abc import Collection
from pathlib import Path

from contract.errors import SetupError

ROOT = Path(__file__).resolve().parents[2]


def pending() -> dict[str, list[str]]:
    """The extras still to be added, with their requirements. Any other environment has none."""
    venv = ROOT / ".venv"
    if not (venv / "extras").exists() or not venv.samefile(sys.prefix):
        return {}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    done = (venv / "extras").read_text().split()
    extras = project["optional-dependencies"].items()
    return {name: requirements for name, requirements in extras if name not in done}


def install(names: Collection[str], *pip_options: str) -> None:
    """An extra is recorded once pip has ended, so one that was cut short is installed again."""
    log = ROOT / ".venv/install.log"
    with (ROOT / ".venv/extras").open("a") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        wanted = {name: needs for name, needs in pending().items() if name in names}
        if not wanted:
            return
        command = [sys.executable, "-P", "-m", "pip", "install", *pip_options]
        command += ["--constraint", str(ROOT / "constraints.txt")]
        command += [requirement for needs in wanted.values() for requirement in needs]
        with log.open("w") as output:
            pip = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # pip keeps the lock if its caller is killed, so no second pip runs beside it.
                pass_fds=[record.fileno()],
            )
        if pip.returncode:
            raise SetupError(f"pip could not install [{','.join(wanted)}]; {log} has the cause")
        record.writelines(f"{name}\n" for name in wanted)


if __name__ == "__main__":
    try:
        # The tests use a small part of these libraries, and compile it as they go.
        install(pending(), "--no-compile")
    except SetupError as error:
        sys.exit(error.message)
