"""How the commands name a memory, its state, and a place in it."""

from deck.cli.show import local_time
from deck.formats import clock
from deck.requests import Json


def name_of(memory: Json) -> str:
    return str(memory["title"] or (memory["file"] or {}).get("name") or "")


def day_of(memory: Json) -> str:
    return str(memory["date"] or local_time(memory["created_at"])[:10])


def state_of(memory: Json) -> str:
    progress = memory["progress"] if memory["status"] == "reading" else None
    done = f" {progress:.0%}" if progress else ""
    cause = f": {memory['error']['message']}" if memory["error"] else ""
    return f"{memory['status']}{done}{cause}"


def place_of(found: Json) -> str:
    """Of a search's match or a citation."""
    if found.get("offset_s") is not None:
        return f"at {clock(found['offset_s'])}"
    return f"page {found['page']}" if found.get("page") else ""


def on_one_line(text: str, most: int = 500) -> str:
    line = " ".join(text.split())
    return line[:most] + "…" * (len(line) > most)
