"""Options that several commands share."""

from typing import Annotated

import typer

from contract.errors import BadInput
from deck.formats import option_value
from deck.requests import Json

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
    options: Json = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"--option takes KEY=VALUE, not {pair!r}")
        options[key] = option_value(value)
    return options


def session_start(
    lang: str | None, mode: str | None, sensitivity: str | None, options: Json
) -> Json:
    """The first message of a conversation, or of live captions."""
    return {
        "type": "session_start",
        "deployment": {"mode": mode and mode.upper()},
        "security": {"data_sensitivity": sensitivity.upper()} if sensitivity else {},
        "planos": {"lang": lang},
        "options": options,
    }
