"""Options and results as text. The command line imports this, so it stays light."""

import json
from enum import StrEnum

from contract.errors import BadInput
from deck.alfred.requests import Json


class Format(StrEnum):
    TXT = "txt"
    JSON = "json"
    SRT = "srt"
    VTT = "vtt"


def option_value(typed: str) -> object:
    """It stays text for the module's schema to convert, unless it is a JSON list or object."""
    try:
        return json.loads(typed) if typed.startswith(("[", "{")) else typed
    except (RecursionError, ValueError):
        return typed


def render(data: Json, format_: Format) -> str:
    if format_ is Format.JSON:
        return json.dumps(data, ensure_ascii=False) + "\n"
    if "segments" not in data:
        raise BadInput(f"Only transcripts can be written as {format_}: use --format json")
    if format_ is Format.TXT and not data["gaps"]:
        return f"{data['text']}\n"
    from contract.modules.asr import Transcript
    from media import subtitles

    transcript = Transcript.model_validate(data)
    if format_ is Format.TXT:
        spoken = [(each.start, each.text) for each in transcript.segments]
        gaps = [
            (each.start, f"[{each.start:.0f}-{each.end:.0f} s not transcribed]")
            for each in transcript.gaps
        ]
        return " ".join(text for _, text in sorted(spoken + gaps, key=lambda pair: pair[0])) + "\n"
    return subtitles.srt(transcript) if format_ is Format.SRT else subtitles.vtt(transcript)
