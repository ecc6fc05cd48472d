"""Installed outside the checkout, from a wheel and from a git URL, as root and as another user."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from contract.runtime.folders import cache_folder
from tests.support.worker import worker_environment

ROOT = Path(__file__).parents[3]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def place():
    """An environment with DECK's dependencies, that any user can run."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        # The interpreter may live in a home that others cannot enter.
        python = Path(folder, "python")
        shutil.copytree(
            sys.base_prefix, python, ignore=shutil.ignore_patterns("*-packages", "test")
        )
        subprocess.run([python / "bin/python3", "-m", "venv", f"{folder}/venv"], check=True)
        yield Path(folder)


def source(kind, place):
    if kind == "git":
        return f"git+file://localhost{ROOT}"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", place, ROOT], check=True)
    return next(place.glob("*.whl")).as_uri()


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_deck_transcribes(place, kind):
    pip = [place / "venv/bin/pip", "--quiet"]
    subprocess.run([*pip, "uninstall", "--yes", "grace-deck"], check=True)
    requirement = f"grace-deck[worker] @ {source(kind, place)}"
    pins = ["--constraint", ROOT / "constraints.txt"]
    subprocess.run([*pip, "install", "--no-compile", *pins, requirement], check=True)
    note = shutil.copy(ROOT / "examples/note.ogg", place)

    accounts = [pwd.getpwuid(os.geteuid())]
    if os.geteuid() == 0:
        accounts.append(pwd.getpwnam("nobody"))
    for account in accounts:
        home = place / f"{kind}-{account.pw_name}"
        home.mkdir()
        os.chown(home, account.pw_uid, account.pw_gid)
        inherited = worker_environment().items()
        env = {name: value for name, value in inherited if not name.startswith(("PYTHON", "DECK"))}
        if account.pw_uid == 0:
            env |= {"DECK_HOME": str(home / "deck"), "DECK_CACHE": str(cache_folder())}
        env |= {"HOME": str(home), "LD_LIBRARY_PATH": str(place / "python/lib")}
        how = {"env": env, "cwd": home, "user": account.pw_uid, "group": account.pw_gid}
        deck = place / "venv/bin/deck"
        try:
            done = subprocess.run([deck, "transcribe", note], capture_output=True, text=True, **how)
        finally:
            subprocess.run([deck, "stop"], check=True, **how)
        assert "meeting has moved" in done.stdout, done.stderr
