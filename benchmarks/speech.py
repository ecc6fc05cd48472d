"""Short clips: the whole daemon against faster-whisper's `transcribe()` and DECK's bare engine."""

import argparse
import json
import sys
import time
from collections import deque
from pathlib import Path

from benchmarks.transcribers import Transcriber, bare_engine, daemon, peer
from benchmarks.word_errors import SHORT_SETS, Clip, compare, read_clips, spread
from tests.support.audio import SENTENCES
from worker.settings import DEFAULT_ASR_MODEL, available_cores

MODEL = DEFAULT_ASR_MODEL["cpu"]


def measure(clips: list[Clip], sides: dict[str, Transcriber], given: bool) -> dict:
    order, seconds, texts = deque(sides), dict.fromkeys(sides, 0.0), []
    for clip in clips:
        order.rotate()
        heard, took = {}, {}
        for side in order:
            began = time.perf_counter()
            heard[side] = sides[side](clip.path, clip.language if given else None)["text"]
            took[side] = round(time.perf_counter() - began, 3)
            seconds[side] += took[side]
        texts.append((clip.text, heard["peer"], heard["deck"]))
        print(f"{clip.path.name}: seconds {took}", file=sys.stderr)
    return {
        "s_per_clip": {side: round(total / len(clips), 3) for side, total in seconds.items()},
        "speedup": round(seconds["peer"] / seconds["deck"], 2),
        "share_of_engine_speed": round(seconds["engine"] / seconds["deck"], 2),
        **compare(texts),
    }


def run(data: Path, clips: int | None = None, model: str = MODEL) -> dict:
    chosen = spread(read_clips(data, *SHORT_SETS), clips)
    with peer(model) as by_peer, daemon(model) as by_deck, bare_engine(model) as by_engine:
        sides = {"peer": by_peer, "deck": by_deck, "engine": by_engine}
        for transcribe in sides.values():
            transcribe(SENTENCES[0].path, None)
        return {
            "model": model,
            "threads": available_cores(),
            "detected": measure(chosen, sides, given=False),
            "given": measure(chosen, sides, given=True),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with {', '.join(SHORT_SETS)}")
    parser.add_argument("--clips", type=int, help="an evenly spread sample; all by default")
    parser.add_argument("--model", default=MODEL)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
