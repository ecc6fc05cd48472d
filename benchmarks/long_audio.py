"""Time and peak memory for 6 and 60 minutes with speakers, each in a new daemon and worker."""

import time
from pathlib import Path

import numpy as np

from benchmarks.processes import memory_mb
from tests.support import audio
from tests.support.deck import running_deck, speech
from tests.support.speaker_models import speaker_models
from worker.settings import DEFAULT_ASR_MODEL

MODEL = DEFAULT_ASR_MODEL["cpu"]
OPTIONS = {"speakers": True}


def recording(data: Path, minutes: int) -> bytes:
    """Two people's readings repeated to fill 6 minutes, and that repeated for the hour."""
    readings = [audio.samples(path) for path in sorted(data.glob("speech_long/*.mp3"))]
    six = np.resize(np.concatenate(readings), 6 * 60 * audio.RATE)
    return audio.encode(np.tile(six, minutes // 6), "mp3", "libmp3lame", bit_rate=32000)


def measure(file: bytes) -> dict:
    env = {"WORKER_ASR_MODEL": MODEL, "WORKER_SPEAKER_MODEL": str(speaker_models())}
    with running_deck({"replay": False}, env) as deck:
        # Asking for Catalan loads Whisper too, which either recording may turn out to need.
        for more in ({}, {"language": "ca"}):
            deck.owner.execute(speech(audio.SENTENCES[0].path.read_bytes(), OPTIONS | more))
        deck.owner.timeout = None
        began = time.perf_counter()
        ref = deck.owner.post("/v1/content", content=file).json()["ref"]
        reply = deck.owner.execute(speech(b"", OPTIONS, storage={"input_ref": ref}))
        assert reply["status"]["code"] == "SUCCESS"
        return {
            "seconds": round(time.perf_counter() - began, 1),
            "words": len(reply["result"]["data"]["text"].split()),
            "speakers": len({each["speaker"] for each in reply["result"]["data"]["segments"]}),
            "daemon_peak_mb": memory_mb(deck.process.pid, "VmHWM"),
            "worker_peak_mb": memory_mb(deck.child("worker").pid, "VmHWM"),
        }


def run(data: Path) -> dict:
    short, long = (measure(recording(data, minutes)) for minutes in (6, 60))
    ratios = {name: round(long[name] / short[name], 2) for name in short}
    return {"model": MODEL, "6_minutes": short, "60_minutes": long, "ratios": ratios}
