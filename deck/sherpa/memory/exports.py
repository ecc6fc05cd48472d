"""One memory as a file: text, Markdown, subtitles or Word."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePath
from typing import Literal
from uuid import UUID

from pydantic import Field

from contract.errors import BadInput, Conflict
from deck.formats import Format, clock, field_text, render
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import UserScope
from deck.sherpa.memory import details, memories, writers
from deck.sherpa.memory.details import Details
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.memory.writers import Block
from deck.sherpa.sherpa import Sherpa
from media.audio.subtitles import GAP_TEXT

ExportFormat = Literal["txt", "md", "srt", "vtt", "docx"]

MEDIA_TYPES: dict[ExportFormat, str] = {
    "txt": "text/plain",
    "md": "text/markdown",
    "srt": "application/x-subrip",
    "vtt": "text/vtt",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
_PARAGRAPH_S = 60
"""A long turn starts a new paragraph, with its time, about this often."""


class ExportQuery(UserScope):
    format: ExportFormat = Field(default="txt", description="srt and vtt need a recording")


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    content: bytes


def formats_of(memory: Memory) -> list[ExportFormat]:
    if memory.status != "ready":
        return []
    return [each for each in MEDIA_TYPES if memory.kind == "recording" or not _is_timed(each)]


async def export(
    sherpa: Sherpa, subject: Subject, memory_id: UUID, format_: ExportFormat
) -> Download:
    memory = await memories.get(sherpa, subject, memory_id)
    if memory.status != "ready":
        cause = f": {memory.error.message}" if memory.error else ""
        raise Conflict(f"It has not been read ({memory.status}){cause}", code="NOT_READY")
    if format_ not in formats_of(memory) or (_is_timed(format_) and not memory.marks):
        raise BadInput(f"Only a recording with timed lines can be written as {format_}")
    found = await details.read(sherpa, memory, words=_is_timed(format_))
    content = await asyncio.to_thread(_written, memory, found, format_)
    return Download(f"{_file_stem(memory)}.{format_}", MEDIA_TYPES[format_], content)


def _is_timed(format_: ExportFormat) -> bool:
    return format_ in ("srt", "vtt")


def _file_stem(memory: Memory) -> str:
    name = memory.title or (PurePath(memory.file.name).stem if memory.file else "")
    safe = " ".join(re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|]', " ", name).split())
    return safe[:60].strip(" .") or str(memory.memory_id)


def _written(memory: Memory, found: Details, format_: ExportFormat) -> bytes:
    if _is_timed(format_):
        warnings = [dict(each) for each in memory.warnings]
        return render(found.transcript().model_dump(), Format(format_), warnings).encode()
    blocks = _blocks(memory, found)
    if format_ == "docx":
        return writers.as_docx(blocks)
    return (writers.as_md if format_ == "md" else writers.as_text)(blocks).encode()


def _blocks(memory: Memory, found: Details) -> list[Block]:
    """A plain note is only its text."""
    facts = {
        "Date": str(memory.date or ""),
        "File": memory.file.name if memory.file else "",
        "Speakers": ", ".join(memory.speakers),
        "Tags": ", ".join(memory.tags),
    }
    blocks = [Block("title", memory.title)] if memory.title else []
    blocks += [Block("item", value, name) for name, value in facts.items() if value]
    # An invoice's summary only repeats its fields.
    summary = None if found.invoices else memory.summary
    sections = [
        ("Warnings", [Block("item", each.message) for each in memory.warnings]),
        ("Summary", [Block("paragraph", summary)] if summary else []),
        ("Tasks", list(_tasks(memory))),
        *_invoices(found),
    ]
    for heading, section in sections:
        blocks += [Block("heading", heading), *section] if section else []
    if found.segments:
        return [*blocks, Block("heading", "Transcript"), *_turns(found)]
    if found.pages[1:]:
        for page in found.pages:
            text = memory.content[page.start : page.end]
            blocks += [Block("heading", f"Page {page.number}"), *_paragraphs(text)]
        return blocks + _paragraphs(memory.content[found.pages[-1].end :])
    has_sections = any(section for _, section in sections)
    return blocks + [Block("heading", "Text")] * has_sections + _paragraphs(memory.content)


def _paragraphs(text: str) -> list[Block]:
    parts = re.split(r"\n\s*\n", text)
    return [Block("paragraph", part.strip("\n")) for part in parts if part.strip()]


def _tasks(memory: Memory) -> Iterator[Block]:
    for task in memory.tasks:
        due = f" (due {task.due_date})" if task.due_date else ""
        yield Block("item", task.task + due, task.owner or "")


def _invoices(found: Details) -> Iterator[tuple[str, list[Block]]]:
    for number, invoice in enumerate(found.invoices, 1):
        items = []
        for name, field in invoice.fields.items():
            doubt = f" (warning: {field.warning})" if field.warning else ""
            for value in field.value if isinstance(field.value, list) else [field.value]:
                if value is not None or doubt:
                    items.append(Block("item", field_text(value) + doubt, name))
        yield f"Invoice {number}" if found.invoices[1:] else "Invoice", items


def _turns(found: Details) -> Iterator[Block]:
    spoken = [(line.start, line.speaker, line.text) for line in found.segments]
    gaps = [(gap.start, None, GAP_TEXT) for gap in found.gaps]
    for speaker, turn in groupby(sorted(spoken + gaps, key=lambda e: e[0]), lambda e: e[1]):
        paragraphs: list[tuple[float, list[str]]] = []
        for start, _, text in turn:
            if not paragraphs or start - paragraphs[-1][0] >= _PARAGRAPH_S:
                paragraphs.append((start, []))
            paragraphs[-1][1].append(text)
        for start, texts in paragraphs:
            label = f"{speaker} ({clock(start)})" if speaker else f"({clock(start)})"
            yield Block("paragraph", " ".join(texts), label)
