"""Filling the environment that `./run` made. It runs before any library is there."""

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from contract.errors import SetupError

ROOT = Path(__file__).resolve().parents[2]
_VENV = ROOT / ".venv"
_RECORD = _VENV / "extras"
# A copy, so that an extra replaces no library of a running DECK after a `git pull`.
_PINS = _VENV / "constraints.txt"


def _is_own_environment() -> bool:
    return _RECORD.exists() and _VENV.samefile(sys.prefix)


def is_read_only() -> bool:
    """Whether `./run` made this environment, and this process may not add to it."""
    return _is_own_environment() and not os.access(_RECORD, os.W_OK)


def pending() -> dict[str, list[str]]:
    """The extras that this process can still add, with their requirements."""
    if not _is_own_environment() or is_read_only():
        return {}
    done = _RECORD.read_text().split()
    return {name: needs for name, needs in _extras().items() if name not in done}


def install(names: Collection[str], *pip_options: str) -> None:
    """An extra is recorded once pip has ended, so one that was cut short is installed again."""
    with _locked() as record:
        if wanted := {name: needs for name, needs in pending().items() if name in names}:
            requirements = [requirement for needs in wanted.values() for requirement in needs]
            _pip(record, wanted, *pip_options, *requirements)
            record.writelines(f"{name}\n" for name in wanted)


def _build() -> None:
    """The extras that it had are upgraded too, since a request may find no network."""
    with _locked() as record:
        had = _RECORD.read_text().split()
        names = [name for name in _extras() if name in ("worker", *had) or "dev" in had]
        shutil.copyfile(ROOT / "constraints.txt", _PINS)
        _pip(record, names, "--no-compile", "--editable", f"{ROOT}[{','.join(names)}]")
        record.writelines(f"{name}\n" for name in names if name not in had)


def _extras() -> dict[str, list[str]]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return dict(project["optional-dependencies"])


@contextmanager
def _locked() -> Iterator[TextIO]:
    with _RECORD.open("a") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        yield record


def _pip(lock: TextIO, names: Collection[str], *arguments: str) -> None:
    # pip names itself in a package's metadata last, yet takes one that was cut short as whole.
    for metadata in _VENV.glob("lib/*/site-packages/*.dist-info"):
        if not (metadata / "INSTALLER").exists():
            shutil.rmtree(metadata)
    log = _VENV / "install.log"
    with log.open("w") as output:
        pip = subprocess.run(
            [sys.executable, "-P", "-m", "pip", "install", "--constraint", _PINS, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # pip keeps the lock if its caller is killed, so no second pip runs beside it.
            pass_fds=[lock.fileno()],
        )
    if pip.returncode:
        raise SetupError(
            f"pip could not install [{','.join(names)}], which needs the package index and "
            f"free disk space. {log} has the cause"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run --install", description="Add extras now.")
    parser.add_argument("extras", nargs="+", choices=_extras())
    try:
        if sys.argv[1:] == ["--build"]:
            _build()
        elif "dev" in (names := parser.parse_args().extras):
            # The tests use a small part of these libraries, and compile it as they go.
            install(_extras(), "--no-compile")
        else:
            install(names)
    except OSError as error:
        sys.exit(f"Cannot install: {error}")
    except SetupError as error:
        ending = (_VENV / "install.log").read_text(errors="replace").splitlines()[-30:]
        sys.exit("\n".join([*ending, error.message]))


if __name__ == "__main__":
    main()
