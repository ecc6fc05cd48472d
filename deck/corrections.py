"""Replacing words throughout a memory, as the command line and MCP offer it."""

import re
import unicodedata

from contract.errors import BadInput
from deck.requests import Json


def replacing(old: str, new: str, memory: Json, details: Json) -> Json:
    """The fields of an edit. `old` matches whole words only, so "Ana" leaves "Anabel" alone."""
    words = unicodedata.normalize("NFC", old).split()
    if not words:
        raise BadInput("The words to replace are empty")
    pattern = re.compile(r"(?<!\w)" + r"\s+".join(map(re.escape, words)) + r"(?!\w)")

    def replaced(text: str) -> str:
        return pattern.sub(lambda _: new, text)

    if lines := [
        {"index": index, "text": replaced(line["text"])}
        for index, line in enumerate(details["segments"])
        if pattern.search(line["text"])
    ]:
        return {"lines": lines}
    if not details["segments"] and pattern.search(memory["content"]):
        return {"content": replaced(memory["content"])}
    where = "No line of it" if details["segments"] else "Its text nowhere"
    raise BadInput(f"{where} has those words, whole and with the same capitals and accents")
