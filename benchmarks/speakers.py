"""Who said what in `meetings`, through the daemon, beside sherpa-onnx with the same two models.

There is no collar, and overlapping speech counts. Turns are scored, and so are segments: the same
words, labelled from each one's turns. Segments have one speaker at a time, and lack the speech for
which no words were written, so they score worse.
"""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from scipy.optimize import linear_sum_assignment

from benchmarks.peers import at_our_versions, peer_programs, peer_variables
from contract.modules.asr_engine import Segment, SpeakerTurn
from media.audio.labelling import labelled
from tests.support import audio
from tests.support.deck import running_deck, speech
from tests.support.speaker_models import speaker_models

# sherpa-onnx's default is 0.5. Lower values give more speakers, and this gives enough.
PEER_THRESHOLD = 0.8
_FRAMES_PER_S = 100
_PEER_SEGMENTATION = {
    "sample_rate": 16000,
    "window_size": 160000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


def errors(truth: list[dict], found: list[dict]) -> np.ndarray:
    """Frames that are missed, falsely heard, and given to the wrong speaker; and all spoken."""
    frames = round(max(turn["end"] for turn in truth + found) * _FRAMES_PER_S)
    true, heard = _speaking(truth, frames), _speaking(found, frames)
    shared = true @ heard.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    surplus = heard.sum(0) - true.sum(0)
    missed = (-surplus).clip(0).sum()
    return np.array([missed, surplus.clip(0).sum(), true.sum() - missed - right, true.sum()])


def _speaking(turns: list[dict], frames: int) -> np.ndarray:
    names = sorted({turn["speaker"] for turn in turns})
    rows = np.zeros((len(names), frames))
    for turn in turns:
        start, end = (round(turn[edge] * _FRAMES_PER_S) for edge in ("start", "end"))
        rows[names.index(turn["speaker"]), start:end] = 1
    return rows


def scores(meetings: list[dict], found: list[list[dict]]) -> dict:
    *wrong, spoken = sum(errors(m["turns"], f) for m, f in zip(meetings, found, strict=True))
    names = ("error_rate", "missed", "false_alarm", "confusion")
    rates = {n: round(w / spoken, 3) for n, w in zip(names, [sum(wrong), *wrong], strict=True)}
    return rates | {"speakers": _counts(found)}


def _counts(recordings: list[list[dict]]) -> str:
    return " ".join(str(len({turn["speaker"] for turn in turns})) for turns in recordings)


def peer(files: list[Path], threshold: float) -> dict:
    python = peer_programs("sherpa", "sherpa-onnx==2.0.1", *at_our_versions("numpy")) / "python"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(speaker_models(), folder, dirs_exist_ok=True)
        model = onnx.load(f"{folder}/segmentation.onnx")
        onnx.helper.set_model_props(model, {k: str(v) for k, v in _PEER_SEGMENTATION.items()})
        onnx.save(model, f"{folder}/segmentation.onnx")
        decoded = [f"{folder}/{file.stem}.npy" for file in files]
        for file, path in zip(files, decoded, strict=True):
            np.save(path, audio.samples(file))
        script = Path(__file__).with_name("sherpa_peer.py")
        command = [python, "-P", script, folder, str(threshold), *decoded]
        return json.loads(subprocess.check_output(command, env=peer_variables()))


def relabelled(transcript: dict, turns: list[dict]) -> list[dict]:
    segments = [Segment(**each) for each in transcript["segments"]]
    return [each.model_dump() for each in labelled(segments, [SpeakerTurn(**t) for t in turns])]


def run(data: Path) -> dict:
    manifest = (data / "meetings" / "manifest.jsonl").read_text()
    meetings = [json.loads(line) for line in manifest.splitlines()]
    files = [data / "meetings" / meeting["file"] for meeting in meetings]
    seconds, found = {False: 0.0, True: 0.0}, []
    env = {"WORKER_ASR_MODEL": "", "WORKER_SPEAKER_MODEL": str(speaker_models())}
    with running_deck({"replay": False}, env) as deck:
        # A real meeting, so that every model that one may need is loaded.
        deck.owner.execute(speech(files[-2].read_bytes(), {"speakers": True}))
        for index, file in enumerate(files):
            for speakers in (False, True) if index % 2 else (True, False):
                options = {"speakers": speakers, "word_timestamps": speakers}
                began = time.perf_counter()
                reply = deck.owner.execute(speech(file.read_bytes(), options))
                seconds[speakers] += time.perf_counter() - began
                if speakers:
                    found.append(reply["result"]["data"])
    sherpa = peer(files, PEER_THRESHOLD)
    return {
        "true_speakers": _counts([meeting["turns"] for meeting in meetings]),
        "turns": {
            "deck": scores(meetings, [each["turns"] for each in found]),
            "sherpa_onnx": scores(meetings, sherpa["turns"]),
        },
        "segments": {
            "deck": scores(meetings, [each["segments"] for each in found]),
            "sherpa_onnx": scores(meetings, list(map(relabelled, found, sherpa["turns"]))),
        },
        "seconds": {
            "deck_words": round(seconds[False], 1),
            "deck_words_and_speakers": round(seconds[True], 1),
            "sherpa_onnx_speakers": round(sherpa["seconds"], 1),
        },
        "times_plain": round(seconds[True] / seconds[False], 2),
    }
