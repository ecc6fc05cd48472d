"""Words for scripts: the translations that they need, and errors that reach them by a socket."""

import functools
from pathlib import Path

from babel.messages.extract import extract_from_dir
from fastapi import Response

from contract.base import Notice
from contract.errors import DeckError
from deck.console.language import translations
from deck.console.pages import console_router, error_json
from deck.console.visitor import SignedIn
from deck.web.caller import json_reply, to_json

router = console_router()


@functools.cache
def _used() -> list[str]:
    folder, options = Path(__file__).with_name("static"), {"*.js": {"parse_template_string": True}}
    found = extract_from_dir(folder, [("*.js", "javascript")], options)
    return [message for _file, _line, message, *_rest in found if isinstance(message, str)]


@router.get("/console/messages.js")
async def messages() -> Response:
    translated = {message: translations().gettext(message) for message in _used()}
    return Response(b"export default " + to_json(translated), media_type="text/javascript")


@router.post("/console/messages")
async def message(visitor: SignedIn) -> Response:
    error = visitor.read(Notice)
    return json_reply(error_json(DeckError(error.message, code=error.code)))
