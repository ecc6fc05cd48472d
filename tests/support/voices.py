"""English weights under Spanish settings: a voice that needs no second download."""

import json
from pathlib import Path

from worker.engines.voice.voices import DEFAULTS, Voice


def write_spanish_voice(folder: Path, name: str) -> None:
    weights, settings = Voice(DEFAULTS[0], "en").files()
    (folder / f"{name}.onnx").symlink_to(weights)
    spanish = json.loads(settings.read_bytes()) | {"espeak": {"voice": "es-419"}}
    (folder / f"{name}.onnx.json").write_text(json.dumps(spanish))
