"""`python -m worker.models.check MODULE...` prints, as JSON, why a model cannot be had.

It downloads and loads nothing, so `deck doctor` can ask at any time.
"""

import contextlib
import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from contract.errors import SetupError
from contract.modules.asr_engine import ASR
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.face_vector import FACE_VECTOR
from contract.modules.image_gen import IMAGE_GEN
from contract.modules.tts_engine import TTS
from contract.runtime.extras import TORCH_EXTRA
from worker.device import choose_device, import_cuda
from worker.engines.faces.models import HUB_FILES, model_file
from worker.engines.images.models import SDXL, download_folder, full_name
from worker.engines.voice.voices import REPOSITORY, voices
from worker.models.hub import check_reachable
from worker.models.store import Kind, converted_folder, source_of
from worker.settings import DEFAULT_CHAT_MODEL, Device, Settings


def _file(repository: str, path: str, cache: Path | None = None) -> None:
    if not isinstance(try_to_load_from_cache(repository, path, cache), str):
        check_reachable(repository, path)


def _converted(kind: Kind, name: str, device: Device) -> None:
    source = source_of(kind, name)
    if Path(source).is_absolute() or converted_folder(kind, source, device).exists():
        return
    config = try_to_load_from_cache(source, "config.json")
    # A download that was cut short has its settings and no weights.
    files = Path(config).parent.iterdir() if isinstance(config, str) else ()
    if not any(file.suffix in (".safetensors", ".bin") for file in files):
        check_reachable(source, "config.json")


def _speech(settings: Settings, device: Device) -> None:
    *others, last = settings.speech_models(device)
    for name in others:
        with contextlib.suppress(SetupError):
            return _converted("speech", name, device)
    return _converted("speech", last, device)


def _voices(setting: str | None) -> None:
    """Those that a request gets unless it names another: the first of each language."""
    for voice in {each.language: each for each in reversed(voices(setting))}.values():
        if not voice.file:
            _file(REPOSITORY, voice.hub_path)


def _faces(folder: str | None) -> None:
    for name, (repository, path) in HUB_FILES.items():
        if folder:
            model_file(name, folder)
        else:
            _file(repository, path)


def _images(name: str) -> None:
    if not Path(name := full_name(name)).expanduser().is_dir():
        _file(name, "model_index.json", download_folder())


def problems(modules: list[str]) -> dict[str, str]:
    try:
        settings = Settings.from_environment()
        device = choose_device(settings.device)
        if device == "cuda" and TORCH_EXTRA.is_installed:
            import_cuda()
    except SetupError as error:
        return dict.fromkeys(modules, error.message)
    checks: dict[str, Callable[[], None]] = {
        ASR.name: lambda: _speech(settings, device),
        EMBEDDINGS.name: lambda: _converted("embeddings", settings.embedding_model, device),
        CHAT.name: lambda: _converted(
            "language", settings.chat_model or DEFAULT_CHAT_MODEL, device
        ),
        TTS.name: lambda: _voices(settings.tts_model),
        FACE_VECTOR.name: lambda: _faces(settings.face_model),
        IMAGE_GEN.name: lambda: _images(settings.image_model or SDXL),
    }
    with ThreadPoolExecutor(len(checks)) as pool:
        outcomes = {name: pool.submit(checks[name]) for name in modules if name in checks}
    errors = {name: outcome.exception() for name, outcome in outcomes.items()}
    return {name: str(error) for name, error in errors.items() if error}


if __name__ == "__main__":
    print(json.dumps(problems(sys.argv[1:])))
