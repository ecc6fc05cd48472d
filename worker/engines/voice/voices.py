"""The voices that this worker has: the owner's, then the defaults."""

import json
from dataclasses import dataclass
from pathlib import Path

from contract.errors import SetupError
from contract.languages import language_code
from contract.modules.tts_engine import voice_language
from worker.models.hub import hub_file

REPOSITORY = "rhasspy/piper-voices"
# Each voice has a licence of its own, and many of the best known forbid commercial use.
DEFAULTS = ("en_US-ljspeech-medium", "es_MX-claude-high")
HOW_TO_ADD = (
    f"Set WORKER_TTS_MODEL to the name of another voice in {REPOSITORY}, or to a folder with a "
    "voice's .onnx and .onnx.json files."
)


@dataclass(frozen=True)
class Voice:
    name: str
    language: str | None
    file: Path | None = None
    """None for one from the hub."""

    def files(self) -> tuple[Path, Path]:
        """Its weights and its settings."""
        if self.file:
            return self.file, Path(f"{self.file}.json")
        weights = hub_file(REPOSITORY, self.hub_path, HOW_TO_ADD)
        return weights, hub_file(REPOSITORY, f"{self.hub_path}.json", HOW_TO_ADD)

    @property
    def hub_path(self) -> str:
        locale, speaker, quality = self.name.split("-")
        return f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{self.name}.onnx"


def voices(setting: str | None) -> list[Voice]:
    """`setting` lists names and folders, with commas between."""
    found = []
    for entry in filter(None, map(str.strip, [*(setting or "").split(","), *DEFAULTS])):
        if language := voice_language(entry):
            found.append(Voice(entry, language))
        elif files := sorted(Path(entry).expanduser().glob("*.onnx")):
            found += map(_from_file, files)
        else:
            raise SetupError(
                f"WORKER_TTS_MODEL: {entry} is neither a voice's name, such as {DEFAULTS[0]}, "
                "nor a folder with .onnx files"
            )
    return found


def _from_file(file: Path) -> Voice:
    try:
        settings = json.loads(Path(f"{file}.json").read_bytes())
        return Voice(file.stem, language_code(settings["espeak"]["voice"]), file)
    except (OSError, ValueError, KeyError):
        raise SetupError(f"The voice's settings, {file}.json, are missing or damaged") from None
