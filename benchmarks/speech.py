"""Transcription through the daemon: its speed beside faster-whisper's, and its word errors."""

import argparse
import hashlib
import json
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from benchmarks.recordings import hard_recordings, in_turns, joined, recording
from benchmarks.transcribers import Transcriber, daemon, peer
from benchmarks.word_errors import (
    LONG_SET,
    SHORT_SETS,
    Clip,
    read_clips,
    spread,
    word_errors,
    words,
)
from contract.runtime.folders import cache_folder
from tests.support import audio
from worker.libraries import processor_flags
from worker.settings import CPU_WHISPER, DEFAULT_ASR_MODEL, available_cores

ROWS = ("short", "long", "errors", "joined")
SETS = (*SHORT_SETS, LONG_SET, "speech_other", "meetings", "hard")
INSTRUCTION_SETS = {"avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8"}


def score(clips: list[Clip], transcripts: list[dict]) -> dict:
    errors = sum(word_errors(c.text, t["text"]) for c, t in zip(clips, transcripts, strict=True))
    figures = {"wer": round(errors / sum(len(words(clip.text)) for clip in clips), 4)}
    segments = [segment for each in transcripts for segment in each.get("segments", [])]
    if segments:
        seconds = [(each["end"] - each["start"], "whisper" in each["model"]) for each in segments]
        by_whisper = sum(length for length, is_whisper in seconds if is_whisper)
        figures["share_by_whisper"] = round(by_whisper / sum(length for length, _ in seconds), 3)
        figures["files_with_two_models"] = sum(len(each["models"]) > 1 for each in transcripts)
    return figures


def race(clips: list[Clip], sides: dict[str, Transcriber]) -> dict:
    """The sides take turns at each clip, and at going first."""
    seconds, heard = dict.fromkeys(sides, 0.0), {side: [] for side in sides}
    for turn, clip in enumerate(clips):
        for side in reversed(sides) if turn % 2 else sides:
            began = time.perf_counter()
            heard[side].append(sides[side](clip.path, None))
            seconds[side] += time.perf_counter() - began
    best = min(total for side, total in seconds.items() if side != "deck")
    return {"files": len(clips), "speedup": round(best / seconds["deck"], 2)} | {
        side: {"s_per_file": round(seconds[side] / len(clips), 3), **score(clips, heard[side])}
        for side in sides
    }


def saved(folder: Path, name: str, samples, text: str) -> Clip:
    (folder / name).write_bytes(audio.wav(samples))
    return Clip(folder / name, "", text)


def text_of(clips: list[Clip]) -> str:
    return " ".join(clip.text for clip in clips)


def clips_of(data: Path, name: str, folder: Path) -> list[Clip]:
    if name == "hard":
        spanish = read_clips(data, "speech_es")
        said, others = spanish[10:19], spanish[30:]
        made = hard_recordings(said, others).items()
        return [saved(folder, f"{kind}.wav", samples, text_of(said)) for kind, samples in made]
    if name == "meetings":
        entries = map(json.loads, (data / name / "manifest.jsonl").read_bytes().splitlines())
        return [Clip(data / name / e["file"], "en", e["text"]) for e in entries if "text" in e]
    return read_clips(data, name)


def baseline(clips: list[Clip], start: Callable[[], Transcriber] | None) -> float | None:
    """The WER of DECK with Whisper alone. It is slow, so its texts are kept for later runs."""
    folder = cache_folder() / "peers" / "whisper-texts"
    folder.mkdir(parents=True, exist_ok=True)
    heard = []
    for clip in clips:
        file = folder / hashlib.sha256(clip.path.read_bytes()).hexdigest()
        if not file.exists():
            if not start:
                return None
            file.write_text(start()(clip.path, None)["text"])
        heard.append({"text": file.read_text()})
    return score(clips, heard)["wer"]


def two_languages(data: Path, count: int, by_deck: Transcriber, folder: Path) -> dict:
    spanish, english = (spread(read_clips(data, f"speech_{code}"), count) for code in ("es", "en"))
    figures = {}
    for name, turn_s in (("every_clip", 0), ("every_30_s", 30)):
        order = in_turns(spanish, english, turn_s)
        whole = saved(folder, f"{name}.wav", joined(order), text_of(order))
        figures[name] = {
            "clips": len(order),
            "alone": score(order, [by_deck(clip.path, None) for clip in order]),
            "joined": score([whole], [by_deck(whole.path, None)]),
        }
    return figures


def run(
    data: Path,
    rows: Sequence[str] = ROWS,
    sets: Sequence[str] = SETS,
    whisper_sets: Sequence[str] = SETS,
    clips: int = 20,
    minutes: float = 10,
    batch_sizes: Sequence[int] = (8,),
    joined_clips: int = 20,
    model: str = DEFAULT_ASR_MODEL["cpu"],
) -> dict:
    figures: dict = {
        "model": model,
        "threads": available_cores(),
        "instruction_sets": sorted(processor_flags() & INSTRUCTION_SETS),
    }

    def report(name: str, found: dict) -> None:
        figures[name] = found
        print(json.dumps({name: found}), file=sys.stderr, flush=True)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        by_deck = stack.enter_context(daemon(model))
        # Asking for Catalan loads Whisper too.
        for language in ("en", "ca"):
            by_deck(audio.SPANISH[0].path, language)
        if {"short", "long"} & set(rows):
            by_peer = stack.enter_context(peer(CPU_WHISPER))
            by_peer(audio.SENTENCES[0].path, "en")
        if "short" in rows:
            chosen = spread(read_clips(data, *SHORT_SETS), clips)
            report("short", race(chosen, {"peer": by_peer, "deck": by_deck}))
        if "long" in rows:
            samples, said = recording(data, "es", minutes)
            long = Clip(folder / "long.mp3", "es", said)
            long.path.write_bytes(audio.encode(samples, "mp3", "libmp3lame", bit_rate=64000))
            peers = {f"peer_batch_{n}": partial(by_peer, batch_size=n) for n in batch_sizes}
            report("long", race([long], peers | {"deck": by_deck}))
        once = cache(by_deck)
        start_whisper = cache(lambda: stack.enter_context(daemon(CPU_WHISPER)))
        for name in sets if "errors" in rows else ():
            chosen, began = clips_of(data, name, folder), time.perf_counter()
            found = score(chosen, [once(clip.path, None) for clip in chosen])
            found["s_per_file"] = round((time.perf_counter() - began) / len(chosen), 3)
            found["whisper_wer"] = baseline(chosen, start_whisper if name in whisper_sets else None)
            report(name, found)
        if "joined" in rows:
            report("joined", two_languages(data, joined_clips, once, folder))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds the speech sets")
    add("--rows", nargs="+", choices=ROWS, help="all by default")
    add("--sets", nargs="+", choices=SETS, help="those of the row `errors`")
    add("--whisper-sets", nargs="*", choices=SETS, help="those for Whisper to read, if it has not")
    add("--clips", type=int, help="how many short clips to time; 20 by default")
    add("--minutes", type=float, help="of the long recording; 10 by default")
    add("--batch-sizes", nargs="+", type=int, help="the peer's, of which the fastest counts")
    add("--joined-clips", type=int, help="of each language; 20 by default")
    add("--model", help="DECK's; the default for a CPU unless given")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
