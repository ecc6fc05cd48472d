"""How long after a sentence ends `deck transcribe --live` prints it.

English and Spanish sentences alternate, and are piped in at the speed of speech.
"""

import json
import subprocess
import threading
import time
from pathlib import Path

import jiwer
import numpy as np

from benchmarks.word_errors import read_clips
from tests.support import audio
from tests.support.deck import COMMAND, running_deck
from worker.settings import DEFAULT_ASR_MODEL

SENTENCES_EACH = 8
PAUSE_S = 0.6
FRAME = audio.RATE // 50


def run(data: Path, model: str = DEFAULT_ASR_MODEL["cpu"]) -> dict:
    sets = [read_clips(data, name)[:SENTENCES_EACH] for name in ("speech_en", "speech_es")]
    clips = [clip for pair in zip(*sets, strict=True) for clip in pair]
    parts = [part for clip in clips for part in (audio.silence(PAUSE_S), _trimmed(clip.path))]
    spans = np.cumsum([len(part) for part in parts]).reshape(-1, 2) / audio.RATE
    pcm = (np.concatenate([*parts, audio.silence(2)]) * 32767).astype("<i2")
    with running_deck({"replay": False}, {"WORKER_ASR_MODEL": model}) as deck:
        deck.cli("transcribe", clips[0].path)
        captions = _captions(deck, pcm)

    delays, languages = [], 0
    for clip, (start, end) in zip(clips, spans, strict=True):
        own = [
            (at, each) for at, each in captions if start < (each["start"] + each["end"]) / 2 < end
        ]
        if own:
            at, last = own[-1]
            # A clip may end in a click, so the earlier of the two ends counts.
            delays.append(at - min(end, last["end"]))
            languages += last["language"] == clip.language
    said = " ".join(clip.text for clip in clips)
    written = " ".join(each["text"] for _, each in captions)
    return {
        "model": model,
        "sentences": len(clips),
        "captioned": len(delays),
        "within_1_5_s": sum(bool(delay <= 1.5) for delay in delays),
        "median_delay_s": round(float(np.median(delays)), 2),
        "longest_delay_s": round(float(max(delays)), 2),
        "right_language": languages,
        "wer": round(jiwer.wer(*(" ".join(audio.words(text)) for text in (said, written))), 3),
    }


def _trimmed(path: Path) -> np.ndarray:
    """Without what is 25 dB below the clip's loudest at either end, but for a short lead-in."""
    samples = audio.samples(path)
    power = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME).var(axis=1)
    loud = np.flatnonzero(power > power.max() / 316)
    return samples[max(0, loud[0] - 5) * FRAME : (loud[-1] + 1) * FRAME].clip(-1, 1)


def _captions(deck, pcm: np.ndarray) -> list[tuple[float, dict]]:
    """Each segment, after the moment on the recording's clock at which it was printed."""
    command = [*COMMAND, "transcribe", "--live", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=deck.env, bufsize=0, **pipes) as process:
        next(line for line in process.stderr if line.startswith(b"Listening"))
        began = time.monotonic()

        def speak() -> None:
            for at in range(0, len(pcm), FRAME):
                time.sleep(max(0, began + (at + FRAME) / audio.RATE - time.monotonic()))
                process.stdin.write(pcm[at : at + FRAME].tobytes())
            process.stdin.close()

        threading.Thread(target=speak).start()
        return [(time.monotonic() - began, json.loads(line)) for line in process.stdout]
