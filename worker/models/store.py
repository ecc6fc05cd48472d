"""Converted models in DECK's cache. A folder that exists is complete and needs no network."""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from contract.errors import SetupError
from contract.runtime.folders import cache_folder
from worker.settings import PRECISION, Device

Kind = Literal["speech", "embeddings", "language"]
Report = Callable[[str], None]

LAYOUT = {"int8": 1, "float16": 2}
"""Raise it when a converted folder's content changes, so that old ones are not read."""
ORIGIN_FILE = "origin.json"


@dataclass(frozen=True)
class Model:
    folder: Path
    name: str
    """The hub name, or a digest of the files for a model that came from a folder."""
    revision: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(folder, **json.loads((folder / ORIGIN_FILE).read_text()))


def converted_model(
    kind: Kind, name: str, device: Device = "cpu", report: Report = lambda progress: None
) -> Model:
    """Fetch and convert `name` unless that is done."""
    source = source_of(kind, name)
    folder = converted_folder(kind, source, device)
    if not folder.exists():
        report(f"Preparing {name}")
        _convert(kind, source, PRECISION[device], folder, report)
    return Model.read(folder)


def is_ctranslate2(folder: Path) -> bool:
    return (folder / "model.bin").exists()


def model_files(folder: Path) -> list[Path]:
    def is_hidden(path: Path) -> bool:
        return any(part.startswith(".") for part in path.relative_to(folder).parts)

    return sorted(path for path in folder.rglob("*") if path.is_file() and not is_hidden(path))


def source_of(kind: Kind, name: str) -> str:
    """An absolute path or a full hub name."""
    path = Path(name).expanduser()
    if path.is_dir():
        return str(path.resolve())
    if name.startswith(("/", ".", "~")):
        raise SetupError(f"The model folder {name} does not exist")
    if "/" in name or kind == "language":
        return name
    if kind == "speech":
        return f"openai/whisper-{name.removeprefix('whisper-')}"
    return f"sentence-transformers/{name}"


def converted_folder(kind: Kind, source: str, device: Device) -> Path:
    precision = PRECISION[device]
    identity: list[object] = [LAYOUT[precision], kind, source]
    if Path(source).is_absolute():  # new weights in the same folder are another model
        for file in model_files(Path(source)):
            identity += [file, file.stat().st_size, file.stat().st_mtime_ns]
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    readable = re.sub(r"[^\w.-]", "_", Path(source).name)[:80]
    return cache_folder() / "models" / f"{readable}-{precision}-{digest}"


def _convert(kind: Kind, source: str, precision: str, folder: Path, report: Report) -> None:
    """In a process of its own, so that its libraries and their memory stay out of this one."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "worker.models.convert",
        kind,
        source,
        precision,
        str(folder),
    ]
    cause = None
    # Its stdin stays open for as long as this process lives.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for line in child.stdout or ():
            message = json.loads(line)
            if "error" in message:
                cause = message["error"]
            else:
                report(message["progress"])
        status = child.wait()
    if not folder.exists():
        cause = cause or f"the conversion ended with status {status}; is there enough memory?"
        raise SetupError(f"Cannot prepare {source}: {cause}")
