"""A batch's results as files. The command line imports this, so it stays light."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from deck.formats import Format, render

Item = Mapping[str, Any]


class ResultFiles:
    """Gives each result a name that no earlier one has, such as a.mp3.txt."""

    def __init__(self) -> None:
        self._taken: set[PurePosixPath] = set()

    def of(self, item: Item, format_: Format | None) -> tuple[PurePosixPath, str]:
        """Its path and its text. With no format, a transcript is text and anything else JSON."""
        chosen = format_ or (Format.TXT if "segments" in item["data"] else Format.JSON)
        text = render(item["data"], chosen, item["warnings"])
        path = PurePosixPath(f"{_safe_name(item)}.{chosen}")
        while path in self._taken:
            path = path.with_suffix(f".{item['item_index']}.{chosen}")
        self._taken.add(path)
        return path, text


def _safe_name(item: Item) -> str:
    """An item's name is free text, so it must not lead out of the folder."""
    parts = [part for part in re.split(r"[/\\]", item["name"] or "") if part.strip(".")]
    short = [part.encode()[:230].decode(errors="ignore") for part in parts]
    return "/".join(short) or str(item["item_index"])
