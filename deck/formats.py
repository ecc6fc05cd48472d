"""Options and results as text. The command line imports this, so it stays light."""

import json
from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import groupby
from typing import Any

from contract.errors import BadInput
from deck.requests import Json

Warnings = Iterable[Mapping[str, Any]]
_NOTE_S = 5

# These say how a request was served, and cast no doubt on its result.
_ABOUT_THE_REQUEST = {
    *("COST_ESTIMATED", "COST_INCOMPLETE", "ENDPOINT_DISABLED", "POLICY_APPLIED"),
    *("RETENTION_SHORTENED", "STORED_INTERNALLY"),
}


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


def clock(seconds: float) -> str:
    """As 4:05, or 1:04:05."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def field_text(value: object) -> str:
    """An invoice's value, or one of its lines. An amount has at least two decimals."""
    if isinstance(value, dict):
        given = {name: each for name, each in value.items() if each is not None}
        return ", ".join(f"{name} {field_text(each)}" for name, each in given.items())
    if isinstance(value, float) and round(value, 2) == value:
        return f"{value:.2f}"
    return "-" if value in (None, []) else str(value)


def about_values(warnings: Warnings) -> list[Json]:
    """The warnings that go wherever the result goes."""
    return [dict(each) for each in warnings if each["code"] not in _ABOUT_THE_REQUEST]


def render(data: Json, format_: Format, warnings: Warnings = ()) -> str:
    """The warnings come last, so that what reads the start of the file finds what it expects."""
    doubts = about_values(warnings)
    if format_ is Format.JSON:
        return (
            json.dumps(data | {"warnings": doubts} if doubts else data, ensure_ascii=False) + "\n"
        )
    notes = [f"[Warning: {' '.join(each['message'].split())}]" for each in doubts]
    if "segments" in data:
        text = _transcript(data, format_, notes)
    elif format_ is Format.TXT and "text" in data:
        text = data["text"]
    else:
        raise BadInput(f"This result cannot be written as {format_}: use --format json")
    if format_ is Format.TXT and notes:
        return "\n".join([text.removesuffix("\n"), "", *notes, ""])
    return text


def _plain(data: Json) -> str:
    """With speakers, each turn is a line."""
    spoken = [(each["start"], each.get("speaker"), each["text"]) for each in data["segments"]]
    if not data["gaps"] and not any(speaker for _, speaker, _ in spoken):
        return f"{data['text']}\n"
    gaps = [
        (each["start"], None, f"[{each['start']:.0f}-{each['end']:.0f} s not transcribed]")
        for each in data["gaps"]
    ]
    turns = groupby(sorted(spoken + gaps, key=lambda each: each[0]), lambda each: each[1])
    return "".join(
        f"{f'{speaker}: ' if speaker else ''}{' '.join(text for *_, text in turn)}\n"
        for speaker, turn in turns
    )


def _transcript(data: Json, format_: Format, notes: list[str]) -> str:
    if format_ is Format.TXT:
        return _plain(data)
    from contract.modules.asr_engine import Segment, Transcript
    from media.audio import subtitles

    transcript = Transcript.model_validate(data)
    if format_ is Format.VTT:
        comments = (f"NOTE {note.replace('-->', '->')}\n\n" for note in notes)
        return subtitles.vtt(transcript) + "".join(comments)
    # SubRip has no comments, so the warnings are cues that begin where the recording ends.
    end = transcript.duration_s
    whole = Segment(start=0, end=end, text=transcript.text)
    cues = [
        Segment(start=end + _NOTE_S * place, end=end + _NOTE_S * (place + 1), text=note)
        for place, note in enumerate(notes)
    ]
    segments = [*(transcript.segments or [whole]), *cues]
    return subtitles.srt(transcript.model_copy(update={"segments": segments}))
