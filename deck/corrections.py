"""Replacing words throughout a memory, as the command line and MCP offer it."""

import re
import unicodedata

from contract.errors import BadInput
from deck.requests import Json


def replacing(pairs: dict[str, str], memory: Json, details: Json) -> Json:
    """The fields of an edit that puts each new text for its old one, in order."""
    lines = [line["text"] for line in details["segments"]]
    texts = lines or [memory["content"]]
    for old, new in pairs.items():
        pattern = _whole_words(old)
        if not any(map(pattern.search, texts)):
            where = "No line of it" if lines else "Its text nowhere"
            raise BadInput(f'{where} has "{old}", whole and with the same capitals and accents')
        texts = [new.join(pattern.split(text)) for text in texts]
    if not lines:
        return {"content": texts[0]}
    return {"lines": [{"index": n, "text": t} for n, t in enumerate(texts) if t != lines[n]]}


def _whole_words(text: str) -> re.Pattern[str]:
    """So that "Ana" leaves "Anabel" alone."""
    words = unicodedata.normalize("NFC", text).split()
    if not words:
        raise BadInput("The words to replace are empty")
    return re.compile(r"(?<!\w)" + r"\s+".join(map(re.escape, words)) + r"(?!\w)")
