"""A memory in pieces that fit an assistant's context."""

from mcp.server.mcpserver.exceptions import ToolError

from deck.requests import Json

LONGEST_CONTENT = 4000
"""A listing or a search gives this much of each memory, or the passage that matched."""
PAGE_CHARACTERS = 8000


def brief(memory: Json) -> Json:
    if memory["characters"] <= LONGEST_CONTENT:
        return memory
    part = memory.get("passage") or memory["content"][:LONGEST_CONTENT]
    return memory | {"content": part, "shortened": True}


def page_of(memory: Json, details: Json, start: int) -> Json:
    """From the character `start` of its content. A recording comes as whole lines."""
    content = memory["content"]
    if start > len(content):
        raise ToolError(f"start is past the end: the memory has {len(content)} characters")
    end = start + PAGE_CHARACTERS
    # A transcript that came with no times is one line, however long.
    if details["segments"] and all(len(e["text"]) < PAGE_CHARACTERS for e in details["segments"]):
        lines, end = _lines(content, details["segments"], start, end)
        part: Json = {"lines": lines, "gaps": details["gaps"]}
    else:
        if end < len(content):
            last_gap = max(content.rfind(gap, end - 200, end) for gap in " \n")
            end = last_gap + 1 if last_gap > 0 else end
        pages = [each for each in details["pages"] if each["start"] < end and each["end"] > start]
        part = {"content": content[start:end], "pages": pages}
    if start == 0:
        part |= {name: value for name, value in memory.items() if name != "content"}
        part["invoices"] = details["invoices"]
    named = {name: memory[name] for name in ("memory_id", "title", "version", "characters")}
    return named | part | {"start": start, "next_start": end if end < len(content) else None}


def _lines(content: str, segments: list[Json], start: int, end: int) -> tuple[list[Json], int]:
    """And where the next line starts. A person's own paragraphs may stand between two."""
    lines: list[Json] = []
    after = 0
    for index, line in enumerate(segments):
        if (at := max(content.find(line["text"], after), after)) >= end:
            return lines, at
        if (after := at + len(line["text"])) > start:
            said = {"speaker": line.get("speaker"), "text": line["text"]}
            lines.append({"index": index, "offset_s": line["start"], **said})
    return lines, len(content)
