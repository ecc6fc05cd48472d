"""What was read from a memory's file, beyond its text. It is kept as one encrypted blob."""

import asyncio
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Self
from uuid import UUID

import orjson
from pydantic import Field
from typing_extensions import TypedDict

from contract.base import Record
from contract.modules.asr_engine import Gap, Transcript
from contract.modules.field_extractor import INVOICE_FIELDS, Extracted, Fields, Invoice
from contract.modules.ocr_core import Page
from deck.sherpa.inputs import tidy
from deck.sherpa.memory import positions
from deck.sherpa.memory.memories_table import InvoiceHead, Memory
from deck.sherpa.memory.positions import Mark
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction
from ledger.store.content import dated
from media.text.passages import Span

SENTENCE_ENDS = (".", "?", "!", "…")


class TimedWord(TypedDict):
    """Not a model, since a long recording has tens of thousands."""

    word: str
    start: float
    end: float


class Line(Record):
    start: float
    end: float
    text: str
    speaker: str | None = None
    language: str | None = None
    doubtful: bool = False
    words: list[TimedWord] | None = None


class PageSpan(Record):
    """Where a page is in the memory's content."""

    number: int
    start: int
    end: int


class KeptField(Extracted):
    corrected: bool = False


class KeptInvoice(Invoice):
    fields: dict[str, KeptField]  # type: ignore[assignment]

    @classmethod
    def of_head(cls, head: InvoiceHead) -> Self:
        values = head.model_dump(mode="json")
        fields = {
            name: KeptField(value=values.get(name), warning=head.doubts.get(name))
            for name in INVOICE_FIELDS
        }
        return cls(pages=[head.page] if head.page else [], fields=fields)

    @property
    def head(self) -> InvoiceHead:
        values = {name: each.value for name, each in self.fields.items()}
        doubts = {name: each.warning for name, each in self.fields.items() if each.warning}
        return InvoiceHead(**values, page=min(self.pages, default=None), doubts=doubts)


class Details(Record):
    """ASR_ENGINE's result reads as this too, which is how older memories hold theirs."""

    segments: list[Line] = []
    language: str | None = None
    duration_s: float | None = None
    gaps: list[Gap] = []
    pages: list[PageSpan] = []
    invoices: list[KeptInvoice] = []
    layout: list[Page] = Field(default=[], description="An invoice's pages, with their lines.")

    @classmethod
    def of_transcript(cls, transcript: Transcript) -> Self:
        details = cls.model_validate(transcript.model_dump())
        whole = Line(start=0, end=transcript.duration_s, text=transcript.text)
        lines = details.segments or [whole]
        details.segments = [
            each.model_copy(update={"text": text}) for each in lines if (text := tidy(each.text))
        ]
        return details

    @property
    def text(self) -> str:
        return " ".join(each.text for each in self.segments)

    @property
    def speakers(self) -> list[str]:
        return list(dict.fromkeys(each.speaker for each in self.segments if each.speaker))

    def transcript(self) -> Transcript:
        return Transcript.model_validate(
            self.model_dump(include={"segments", "language", "gaps"})
            | {"text": self.text, "duration_s": self.duration_s or 0}
        )

    def fields(self) -> Fields:
        """As FIELD_EXTRACTOR gives them."""
        without_flag = {"fields": {"__all__": {"corrected"}}}
        invoices = [Invoice(**each.model_dump(exclude=without_flag)) for each in self.invoices]
        return Fields(fields=invoices[0].fields if invoices else {}, invoices=invoices)

    def spans(self, content: str) -> list[Span]:
        """Where each line is in the memory's content."""
        spans, end = [], 0
        for line in self.segments:
            start = max(content.find(line.text, end), end)
            spans.append(Span(start, end := start + len(line.text)))
        return spans

    def marks(self, content: str) -> bytes | None:
        if self.pages:
            return positions.pack((each.start, each.number) for each in self.pages)
        lines = zip(self.segments, self.spans(content), strict=True)
        return positions.pack(mark for line, span in lines for mark in _marks(line, span.start))


def _marks(line: Line, start: int) -> Iterator[Mark]:
    """One for each word. Words that have no times are spread over their line."""
    if not line.words:
        pace = (line.end - line.start) / len(line.text)
        for word in re.finditer(r"\S{1,30}", line.text):
            yield start + word.start(), round(1000 * (line.start + pace * word.start()))
        return
    yield start, round(1000 * line.start)
    after = 0
    for each in line.words:
        if (at := line.text.find(each["word"], after)) >= 0:
            yield start + at, round(1000 * each["start"])
            after = at + len(each["word"])


async def read(sherpa: Sherpa, memory: Memory, words: bool = True) -> Details:
    """`memory` must have its marks, which one from a listing lacks, for its pages."""
    stored = b"{}"
    if memory.details_ref:
        stored = await sherpa.ledger.content.read(memory.user_id, memory.details_ref)
    return await asyncio.to_thread(_parsed, memory, stored, words)


def _parsed(memory: Memory, stored: bytes, words: bool) -> Details:
    found = orjson.loads(stored)
    found["segments"] = [
        each | {"text": text, "words": each.get("words") if words else None}
        for each in found.get("segments", [])
        if (text := tidy(each["text"]))
    ]
    details = Details.model_validate(found)
    if memory.kind != "recording":
        marks = [*positions.unpack(memory.marks), (memory.characters, 0)]
        details.pages = [
            PageSpan(number=number, start=start, end=end)
            for (start, number), (end, _) in pairwise(marks)
        ]
        details.invoices = details.invoices or list(map(KeptInvoice.of_head, memory.invoices))
    elif not memory.details_ref:
        details.duration_s = memory.source.get("duration_s")
        details.gaps = [Gap(**each) for each in memory.source.get("gaps", [])]
        details.segments = _lines_from_marks(memory, details.duration_s or 0)
    return details


def _lines_from_marks(memory: Memory, duration_s: float) -> list[Line]:
    """For a transcript that was lost, or that version 0.1.0 let expire.

    That version marked each line. Marks of single words are joined into sentences.
    """
    marks = [*positions.unpack(memory.marks), (memory.characters, round(1000 * duration_s))]
    lines, words, first = [], list[TimedWord](), 0
    for (start, start_ms), (end, end_ms) in pairwise(marks):
        if not (text := memory.content[start:end].strip()):
            continue
        first = first if words else start
        words.append(TimedWord(word=text, start=start_ms / 1000, end=max(start_ms, end_ms) / 1000))
        if " " in text or text.endswith(SENTENCE_ENDS) or end == memory.characters:
            line = Line(
                start=words[0]["start"],
                end=words[-1]["end"],
                text=memory.content[first:end].strip(),
                words=None if " " in text else words,
            )
            lines.append(line)
            words = []
    return lines


async def store(
    sherpa: Sherpa, transaction: Transaction, user_id: UUID, details: Details
) -> str | None:
    """The reference for a memory to keep. Pages need none, since its marks give them."""
    if not (details.invoices or details.duration_s is not None):
        return None
    data = await asyncio.to_thread(
        details.model_dump_json, exclude={"pages"}, exclude_defaults=True
    )
    content = sherpa.ledger.content
    blob = await content.write(user_id, dated("processed"), data.encode())
    await content.record_unused(transaction, user_id, blob)
    return blob.ref
