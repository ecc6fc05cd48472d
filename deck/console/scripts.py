"""The translations that scripts need, as a module that they import."""

import functools
from pathlib import Path

from babel.messages.extract import extract_from_dir
from fastapi import Response

from deck.console.language import translations
from deck.console.pages import console_router
from deck.web.caller import to_json

router = console_router()


@functools.cache
def _used() -> list[str]:
    found = extract_from_dir(Path(__file__).with_name("static"), [("*.js", "javascript")])
    return [message for _file, _line, message, *_rest in found if isinstance(message, str)]


@router.get("/console/messages.js")
async def messages() -> Response:
    translated = {message: translations().gettext(message) for message in _used()}
    return Response(b"export default " + to_json(translated), media_type="text/javascript")
