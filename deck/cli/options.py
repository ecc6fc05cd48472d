"""Options that several commands share, and the formats that they write."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from contract.errors import BadInput
from deck.alfred.requests import Json


class Format(StrEnum):
    TXT = "txt"
    JSON = "json"
    SRT = "srt"
    VTT = "vtt"


ModuleName = Annotated[
    str, typer.Argument(callback=lambda name: name.upper(), help="See `deck modules`.")
]
Mode = Annotated[str | None, typer.Option(help="SELF_HOSTED, EXTERNAL or SEMI.")]
Sensitivity = Annotated[str | None, typer.Option(help="LOW, MEDIUM, HIGH or SECRET.")]
Lang = Annotated[str | None, typer.Option(help="Such as es or en. Detected if left out.")]
Options = Annotated[
    list[str] | None, typer.Option("--option", metavar="KEY=VALUE", help="A module's option.")
]


def parse_options(pairs: list[str] | None) -> Json:
    """Values stay text for the module's schema to convert, except JSON lists and objects."""
    options: Json = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"--option takes KEY=VALUE, not {pair!r}")
        try:
            options[key] = json.loads(value) if value.startswith(("[", "{")) else value
        except ValueError:
            options[key] = value
    return options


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
