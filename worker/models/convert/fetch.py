"""Getting a model's original files, from the hub or a folder."""

import hashlib
import io
import shutil
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tqdm import tqdm  # type: ignore[import-untyped]

from worker.models.store import Model, Report, model_files

_WANTED = ("*.json", "*.txt", "*.model", "*.jinja", "*.safetensors", "*.bin")
_OTHER_FORMATS = ("onnx/*", "openvino/*", "coreml/*", "*fp32*", "*training_args*")


def fetch(source: str, report: Report) -> Model:
    if Path(source).is_absolute():
        digest = _digest(Path(source))
        return Model(Path(source), f"sha256:{digest}", digest)
    try:
        listing = HfApi().model_info(source, timeout=30)
    except Exception as unlisted:  # noqa: BLE001 - without the hub, an earlier download will do
        try:
            folder = Path(snapshot_download(source, local_files_only=True))
        except LocalEntryNotFoundError:
            raise unlisted from None
        return Model(folder, source, folder.name)

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"disable": False, "file": io.StringIO()})

        def display(self, *args: Any, **options: Any) -> None:
            if self.unit == "B" and downloading:  # a bar also draws when it is collected
                report(f"Downloading {source}: {self.n / 1e6:.0f} MB")

    downloading = True
    files = _needed([file.rfilename for file in listing.siblings or ()])
    folder = Path(snapshot_download(source, allow_patterns=files, tqdm_class=Progress))
    downloading = False
    return Model(folder, listing.id, folder.name)


def _needed(files: list[str]) -> list[str]:
    """A repository often holds the same weights in five formats."""
    safe = {Path(file).parent for file in files if file.endswith(".safetensors")}
    return [
        file
        for file in files
        if any(fnmatch(file, pattern) for pattern in _WANTED)
        and not any(fnmatch(file, pattern) for pattern in _OTHER_FORMATS)
        and not (Path(file).name.startswith("pytorch_model") and Path(file).parent in safe)
    ]


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in model_files(folder):
        if any(path.match(pattern) for pattern in _WANTED):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def copy_converted(source: Path, target: Path) -> None:
    target.mkdir()
    for pattern in ("model.bin", "*config.json", "tokenizer.json", "vocabulary.*"):
        for file in source.glob(pattern):
            shutil.copyfile(file, target / file.name)
