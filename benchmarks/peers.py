"""A peer's own environment, so that its libraries and DECK's never decide each other's versions."""

import contextlib
import hashlib
import os
import socket
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import httpx
from filelock import FileLock

from contract.runtime.folders import cache_folder
from tests.support.deck import eventually


def peer_programs(name: str, *requirements: str) -> Path:
    """The `bin` folder of an environment with these pinned requirements, installed on first use."""
    digest = hashlib.sha256(repr((sys.version, sorted(requirements))).encode()).hexdigest()
    folder = cache_folder() / "peers" / f"{name}-{digest[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    installed = folder / "installed"
    with FileLock(f"{folder}.lock"):
        if not installed.exists():
            print(f"Installing {name} in {folder}", file=sys.stderr)
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            install = [folder / "bin" / "pip", "install", "--quiet", "--no-compile", *requirements]
            subprocess.run(install, env=peer_variables(), stdout=sys.stderr, check=True)
            installed.touch()
    return folder / "bin"


def at_our_versions(*packages: str) -> list[str]:
    """Pins that match DECK's, so that a ratio owes nothing to a newer library."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in packages]


def stock_python() -> Path:
    """A Python with the two libraries that one would use without DECK."""
    libraries = ("faster-whisper", "sentence-transformers")
    beneath = ("av", "ctranslate2", "numpy", "onnxruntime", "tokenizers", "torch", "transformers")
    return peer_programs("stock", *at_our_versions(*libraries, *beneath)) / "python"


def peer_variables(**added: str) -> dict[str, str]:
    """The variables to start a peer with. It sees none of our packages, and keeps its bytecode."""
    dropped = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in dropped} | added


@contextlib.contextmanager
def peer_server(command: list, folder: Path, health: str, **variables: str) -> Iterator[str]:
    """Its address, once the path `health` answers. The command is given `--host` and `--port`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, env = f"http://127.0.0.1:{port}", peer_variables(**variables)
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):

        def is_up() -> bool:
            assert process.poll() is None, Path(log.name).read_text()
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(f"{url}{health}", trust_env=False).is_success
            return False

        try:
            eventually(is_up, 600)
            yield url
        finally:
            process.kill()
