"""Getting an image model's files, from the hub or a folder."""

import hashlib
from pathlib import Path

from contract.errors import SetupError
from contract.runtime.folders import cache_folder
from worker.models.store import Model, Report, model_files

SDXL = "stabilityai/stable-diffusion-xl-base-1.0"
_SHORT_NAMES = {"sdxl": SDXL, "flux": "black-forest-labs/FLUX.1-schnell"}
_PIPELINES = ("StableDiffusionXLPipeline", "FluxPipeline")


def download_folder() -> Path:
    return cache_folder() / "images"


def full_name(name: str) -> str:
    """A hub name, or a folder that exists."""
    if name.startswith(("/", ".", "~")) and not Path(name).expanduser().is_dir():
        raise SetupError(f"The model folder {name} does not exist")
    return _SHORT_NAMES.get(name.lower(), name)


def image_model(name: str, report: Report = lambda progress: None) -> Model:
    """Once downloaded it needs no network."""
    from diffusers import DiffusionPipeline  # It takes seconds, and `full_name` does without.

    name = full_name(name)
    folder, cache = Path(name).expanduser(), download_folder()
    # The model's type is checked from one small file, before gigabytes are downloaded.
    index = DiffusionPipeline.load_config(folder if folder.is_dir() else name, cache_dir=cache)
    if index.get("_class_name") not in _PIPELINES:
        raise SetupError(f"WORKER_IMAGE_MODEL names {name}, which is neither SDXL nor Flux")
    if folder.is_dir():
        files = [(file, file.stat().st_size, file.stat().st_mtime) for file in model_files(folder)]
        return Model(folder, folder.resolve().name, _digest(files))
    report(f"Downloading {name}")
    variant = "fp16" if name == SDXL else None  # Half the size, and all that a GPU uses.
    folder = Path(
        DiffusionPipeline.download(name, cache_dir=cache, variant=variant, use_safetensors=True)
    )
    return Model(folder, name, folder.name)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
