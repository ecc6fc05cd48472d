"""The two models for speakers, from the Hub or from a folder."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from contract.errors import SetupError
from worker.engines.onnx_sessions import onnx_session
from worker.engines.speakers import embedding, segmentation
from worker.models.hub import hub_file
from worker.models.store import Model
from worker.settings import Device

log = logging.getLogger(__name__)

SEGMENTATION = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"
EMBEDDING = (
    "csukuangfj/speaker-embedding-models",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
)
_FOLDER = (
    "a folder with two .onnx files: pyannote's segmentation-3.0, and a speaker embedding model "
    f"that reads {embedding.BINS} filterbank bins"
)


@dataclass(frozen=True)
class Models:
    segmenter: Any
    embedder: Any
    model: Model
    """Its revision is a digest of the embedding model, the same from a folder or from the Hub."""


def model_files(folder: str | None) -> list[Path]:
    if folder:
        return sorted(Path(folder).expanduser().glob("*.onnx"))
    otherwise = f"Or set WORKER_SPEAKER_MODEL to {_FOLDER}, and restart the worker."
    return [hub_file(*each, otherwise) for each in (SEGMENTATION, EMBEDDING)]


def load(folder: str | None, device: Device) -> Models:
    # One thread each: windows run side by side, which uses several cores better.
    sessions = {file: onnx_session(file, 1, device=device) for file in model_files(folder)}
    segmenters = [file for file, each in sessions.items() if _segments(each)]
    embedders = [file for file, each in sessions.items() if _embeds(each)]
    if len(segmenters) != 1 or len(embedders) != 1:
        raise SetupError(f"WORKER_SPEAKER_MODEL must name {_FOLDER}")
    (file,), segmenter = embedders, sessions[segmenters[0]]
    embedder = sessions[file]
    log.info("The speaker models run on %s", embedder.get_providers()[0])
    digest = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    name = f"speakers:{digest}" if folder else "pyannote/segmentation-3.0+3d-speaker/campplus"
    return Models(segmenter, embedder, Model(file.parent, name, digest))


def _embeds(session: Any) -> bool:
    return [each.shape[2:] for each in session.get_inputs()] == [[embedding.BINS]]


def _segments(session: Any) -> bool:
    inputs = session.get_inputs()
    if _embeds(session) or [len(each.shape) for each in inputs] != [3]:
        return False
    silence = np.zeros((1, 1, segmentation.WINDOW), np.float32)
    scores = session.run(None, {inputs[0].name: silence})[0]
    return bool(scores.shape == (1, segmentation.FRAMES, segmentation.CLASSES))
