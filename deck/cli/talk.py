"""`deck talk`."""

from pathlib import Path
from typing import Annotated

import typer

from contract.errors import BadInput
from deck.cli.options import Lang, Mode, Sensitivity, parse_options, session_start
from deck.cli.show import AsJson

app = typer.Typer()


@app.command()
def talk(
    recording: Annotated[
        Path | None, typer.Option("--input", help="A recording, in place of the microphone.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="For the answer: .wav, .mp3, .opus, .aac, .flac or .pcm.")
    ] = None,
    headphones: Annotated[
        bool, typer.Option("--headphones", help="Listen during answers, so that speech interrupts.")
    ] = False,
    lang: Lang = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option", metavar="KEY=VALUE", help="As tts.speed=1.2 or llm.max_tokens=99."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Hold a spoken conversation. Enter interrupts an answer, and Ctrl-C hangs up."""
    from deck.cli import conversation

    by_component: dict[str, dict[str, object]] = {}
    for key, value in parse_options(options).items():
        component, _, name = key.partition(".")
        by_component.setdefault(component, {})[name] = value
    start = session_start(lang, mode, sensitivity, by_component)
    if recording and output:
        conversation.from_file(start, recording, output, as_json)
    elif recording or output:
        raise BadInput("--input and --output go together")
    else:
        conversation.live(start, headphones, as_json)
