"""The worker's settings, all of them from the environment."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr

from contract.base import Block, Count, Positive, validate
from contract.errors import BadInput, SetupError
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL

Device = Literal["cpu", "cuda"]

DEFAULT_ASR_MODEL = {"cpu": "nvidia/parakeet-tdt-0.6b-v3", "cuda": "openai/whisper-large-v3-turbo"}
CPU_WHISPER = "openai/whisper-small"
DEFAULT_CHAT_MODEL = "HuggingFaceTB/SmolLM3-3B"
PRECISION = {"cpu": "int8", "cuda": "float16"}


def available_cores(root: Path = Path("/")) -> int:
    """The cores this process may use. A container sees its host's, but has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """Those of this process's control group and of the groups above it, in either version."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / group
            files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            limit = " ".join(_read(folder / name) for name in files).split()
            if len(limit) == 2 and limit[0].isdigit():
                yield int(limit[0]) / int(limit[1])


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


class Settings(Block, alias_generator=lambda name: f"WORKER_{name.upper()}"):
    api_key: SecretStr | None = None
    tls: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    asr_model: str | None = None
    asr_fallback_model: str = CPU_WHISPER
    translation_model: str = CPU_WHISPER
    speaker_model: str | None = None
    embedding_model: str = DEFAULT_EMBEDDING_MODEL
    chat_model: str | None = None
    chat_context: Positive | None = None
    tts_model: str | None = None
    face_model: str | None = None
    image_model: str | None = None
    image_steps: Positive | None = None
    idle_unload_s: Count = 900
    threads: Positive = Field(default_factory=available_cores)
    max_audio_s: Positive = 3600
    max_texts: Positive = 16_384
    max_body_mb: Positive = 100
    max_jobs: Positive = 512
    keep_results_s: Positive = 600
    caller_awaits_models: bool = False
    """DECK sets it for its own child, whose loading it follows and charges to no timeout."""

    @classmethod
    def from_environment(cls) -> Self:
        names = [str(field.alias) for field in cls.model_fields.values()]
        given = {name: value for name in names if (value := os.environ.get(name, "").strip())}
        try:
            return validate(cls, given)
        except BadInput as error:
            raise SetupError(error.message) from None

    def speech_model(self, device: Device) -> str:
        return self.asr_model or DEFAULT_ASR_MODEL[device]

    def speech_models(self, device: Device) -> list[str]:
        """To try in order. A machine with no network may hold only Whisper, and a processor may
        fail Parakeet's check."""
        has_choice = device == "cpu" and not self.asr_model
        return [self.speech_model(device), *[self.asr_fallback_model] * has_choice]
