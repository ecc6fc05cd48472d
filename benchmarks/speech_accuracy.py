"""Word errors over all the speech sets: the daemon against faster-whisper's defaults. Not timed."""

import argparse
import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.transcribers import PEER, Transcriber, daemon, peer
from benchmarks.word_errors import LONG_SET, SHORT_SETS, Clip, compare, read_clips
from contract.runtime.folders import cache_folder
from worker.models.store import converted_model

MODELS = ("openai/whisper-base", "openai/whisper-small")


def remembering(transcribe: Transcriber, model: str) -> Transcriber:
    """The peer takes most of the time, and no change to DECK changes its transcripts."""
    folder = cache_folder() / "peers" / "transcripts"
    folder.mkdir(parents=True, exist_ok=True)
    revision = converted_model("speech", model).revision

    def remembered(path: Path, language: str | None) -> dict:
        def file(language: str | None) -> Path:
            identity = repr((PEER, revision, language)).encode() + path.read_bytes()
            return folder / f"{hashlib.sha256(identity).hexdigest()}.json"

        if not file(language).exists():
            heard = transcribe(path, language)
            # Once it has detected a language, it does just what it would if given that one.
            for each in (language, heard["language"]):
                file(each).write_text(json.dumps(heard))
        return json.loads(file(language).read_text())

    return remembered


def measure(clips: list[Clip], by_peer: Transcriber, by_deck: Transcriber, given: bool) -> dict:
    groups: dict[str, list[tuple[str, str, str]]] = {}
    for clip in clips:
        language = clip.language if given else None
        texts = clip.text, *(side(clip.path, language)["text"] for side in (by_peer, by_deck))
        print(json.dumps([clip.path.name, language, *texts], ensure_ascii=False), file=sys.stderr)
        length = "readings" if clip.path.parent.name == LONG_SET else "short_clips"
        for group in ("all", clip.language, length):
            groups.setdefault(group, []).append(texts)
    return {group: compare(texts) for group, texts in sorted(groups.items())}


def run(data: Path, models: Sequence[str] = MODELS) -> dict:
    clips = read_clips(data, *SHORT_SETS, LONG_SET)
    figures = {}
    for model in models:
        with peer(model) as by_peer, daemon(model) as by_deck:
            sides = remembering(by_peer, model), by_deck
            figures[model] = {
                "detected": measure(clips, *sides, given=False),
                "given": measure(clips, *sides, given=True),
            }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the speech sets")
    parser.add_argument("--models", nargs="+", default=MODELS)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
