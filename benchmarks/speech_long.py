"""A 10-minute recording: the whole daemon against faster-whisper's `BatchedInferencePipeline`."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.recordings import recording
from benchmarks.transcribers import bare_engine, daemon, peer
from benchmarks.word_errors import word_errors, words
from tests.support import audio
from worker.settings import DEFAULT_ASR_MODEL, available_cores

MODEL = DEFAULT_ASR_MODEL["cpu"]
BATCH_SIZES = (2, 4, 8, 16, 32)


def run(
    data: Path,
    batch_sizes: Sequence[int] = BATCH_SIZES,
    language: str = "es",
    minutes: float = 10,
    model: str = MODEL,
    rounds: int = 1,
) -> dict:
    samples, said = recording(data, language, minutes)
    with (
        tempfile.NamedTemporaryFile(suffix=".mp3") as file,
        peer(model) as by_peer,
        daemon(model) as by_deck,
        bare_engine(model) as by_engine,
    ):
        path = Path(file.name)
        path.write_bytes(audio.encode(samples, "mp3", "libmp3lame", bit_rate=64000))
        peers = {f"peer_batch_{size}": partial(by_peer, batch_size=size) for size in batch_sizes}
        sides = peers | {"deck": by_deck, "engine": by_engine}
        for transcribe in sides.values():
            transcribe(audio.SENTENCES[0].path, "en")
        seconds, wer = dict.fromkeys(sides, 0.0), {}
        for turn in range(rounds):
            for side in reversed(sides) if turn % 2 else sides:
                began = time.perf_counter()
                heard = sides[side](path, None)["text"]
                seconds[side] += (time.perf_counter() - began) / rounds
                wer[side] = round(100 * word_errors(said, heard) / len(words(said)), 2)
                print(f"{side}: {time.perf_counter() - began:.1f} s", file=sys.stderr)
    best = min(peers, key=seconds.get)
    return {
        "model": model,
        "threads": available_cores(),
        "recording_s": round(len(samples) / audio.RATE),
        "seconds": {side: round(each, 1) for side, each in seconds.items()},
        "wer_percent": wer,
        "best_peer": best,
        "speedup": round(seconds[best] / seconds["deck"], 2),
        "share_of_engine_speed": round(seconds["engine"] / seconds["deck"], 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds the speech sets")
    add("--batch-sizes", nargs="+", type=int, default=BATCH_SIZES, help="the peer's, to try")
    add("--language", choices=("es", "en"), default="es", help="of the recording; it is detected")
    add("--minutes", type=float, default=10)
    add("--model", default=MODEL)
    add("--rounds", type=int, default=1, help="how often each side runs, in alternating order")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
