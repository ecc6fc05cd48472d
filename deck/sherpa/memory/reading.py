"""Reading a memory's file through Alfred: its text, its kind, its summary and its tasks."""

import asyncio
import contextlib
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import groupby
from typing import Any
from uuid import UUID

from contract.base import Notice
from contract.errors import (
    BadInput,
    DeckError,
    InvalidOutput,
    LedgerUnavailable,
    LimitExceeded,
    ModelLoading,
    SetupError,
    SetupUnusable,
    TargetFailure,
)
from contract.modules.asr_engine import ASR, Transcript
from contract.modules.base import Module
from contract.modules.field_extractor import FIELD_EXTRACTOR
from contract.modules.input_normalizer import INPUT_NORMALIZER, CleanText
from contract.modules.summarizer import SUMMARIZER
from contract.modules.task_extractor import TASK_EXTRACTOR, Task, Tasks
from contract.payload import sha256_of
from contract.response import StatusCode
from deck.alfred.execution import Reply
from deck.alfred.parsing import ParserThread
from deck.alfred.run import DonePieces
from deck.formats import about_values
from deck.requests import Json, build_request
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import MEMORY_CHARACTERS, FileKind
from deck.sherpa.memory import memories, naming
from deck.sherpa.memory.details import Details, KeptInvoice, PageSpan
from deck.sherpa.memory.files import reading_chore, reading_options
from deck.sherpa.memory.memories_table import Draft, Memory
from deck.sherpa.periods import zone_named
from deck.sherpa.sherpa import Sherpa
from ledger.users import User
from media.file_types import UNKNOWN_TYPE, media_type
from media.text.clean import cleaned

_INVOICE_HEAD = 20_000
"""An invoice shows itself within this many characters."""
_BILLS = ("invoice", "receipt", "credit_note", "debit_note")
_WORTH_WAITING = (TargetFailure, LedgerUnavailable, SetupError)
"""After any other failure to find an invoice in it, a file is kept as a document."""
_NO_SUMMARY, _NO_TASKS = "NO_SUMMARY", "NO_TASKS"
_NO_TEXT = Notice(code="NO_TEXT", message="No text was found in the file")
_NO_SPEECH = Notice(code="NO_SPEECH", message="No speech was found in the recording")
_TEXT_FORMATS = ("text", "html", "xml")
_MISNAMED = Notice(
    code="MISNAMED",
    message="The file is a web page or plain text, though its name says otherwise. "
    "Its download may have failed",
)
_CUT = Notice(
    code="TEXT_CUT", message=f"Only its first {MEMORY_CHARACTERS:,} characters are searchable"
)


@dataclass
class Reader:
    """One try at one memory."""

    sherpa: Sherpa
    user: User
    memory: Memory
    trace_id: UUID | None = None
    """Of the request that is running."""
    warnings: list[Notice] = field(default_factory=list)
    setbacks: list[DeckError] = field(default_factory=list)
    """The failures that left a result incomplete."""
    is_usable: bool = True
    """Whether those left out no more than the text in a document's pictures."""
    transcript_ref: str | None = None
    """The transcription's own copy, which is needless once the memory has one."""
    pages_read: DonePieces = field(default_factory=dict)
    """A scanned invoice is read for its text and then for its fields, with one OCR."""

    @property
    def progress(self) -> float | None:
        running = self.trace_id and self.sherpa.alfred.progress(self.user, self.trace_id)
        return (
            round(min(running.done_s / running.total_s, 1), 3)
            if running and running.total_s
            else None
        )

    @property
    def delay(self) -> Notice | None:
        """Why nothing is being read yet: a model's first download can take minutes."""
        running = self.trace_id and self.sherpa.alfred.progress(self.user, self.trace_id)
        if running and running.note:
            return Notice(code=ModelLoading.code, message="A model is being downloaded or loaded")
        return None

    async def read(self) -> tuple[Draft, Details]:
        memory, options = self.memory, reading_options(self.memory)
        name = memory.file.name if memory.file else ""
        today = self.sherpa.now().astimezone(zone_named(options.timezone)).date()
        draft, day = Draft.of(memory), None
        kind: FileKind
        if reading_chore(memory) == "transcribe":
            kind, details = "recording", await self._transcribe()
            text, title = details.text, naming.title(name, details.text)
            draft = replace(draft, source=draft.source | {"trace_id": self.trace_id})
            made_at = await recorded_at(self.sherpa, memory.user_id, str(memory.file_ref))
            options.modified_at = made_at or options.modified_at
        else:
            document, details = await self._read_document()
            kind, text = "invoice" if details.invoices else "document", document.text
            if document.format in _TEXT_FORMATS and media_type(name) != UNKNOWN_TYPE:
                self.warnings.append(_MISNAMED)
            headed = document.metadata.get("subject") or document.metadata.get("title")
            title = naming.title(name, headed or text)
            day = naming.document_date(text, document.metadata, today)
        if heads := [each.head for each in details.invoices]:
            title, day = naming.invoice_title(heads) or title, heads[0].date or day
        draft = await asyncio.to_thread(with_details, draft, kind, text, details)
        draft = replace(draft, warnings=self.warnings)
        return naming.named(draft, title, day or naming.file_date(name, options, today)), details

    async def _transcribe(self) -> Details:
        asked = reading_options(self.memory)
        options = {
            "speakers": True,
            "word_timestamps": True,
            "num_speakers": asked.num_speakers,
            "language": asked.lang,
            "prompt": asked.vocabulary,
        }
        request = self._request(ASR, {"type": "audio", "options": options})
        # Its pieces are stored as they end, so that a kill loses only those under way.
        request["storage"] |= {"output_location": "internal"}
        reply = await self._execute(request)
        self.is_usable = False
        self.transcript_ref = reply.response.storage.output_ref
        data = self._data(reply)
        details = await asyncio.to_thread(lambda: Details.of_transcript(Transcript(**data)))
        if any(each.code == "NO_SPEAKERS" for each in self.warnings):
            self.setbacks += [each for each in reply.failures if isinstance(each, ModelLoading)]
        # The policy may have changed between two pieces.
        plan = self.sherpa.alfred.plan(self.user, request, background=True)
        if details.gaps and not plan.candidates:
            self.setbacks.append(plan.refusal(None))
        self.warnings += [] if details.segments else [_NO_SPEECH]
        return details

    async def _read_document(self) -> tuple[CleanText, Details]:
        payload = {"type": "document", "options": {"pages": True}}
        try:
            data = self._data(await self._execute(self._request(INPUT_NORMALIZER, payload)))
            document = await asyncio.to_thread(CleanText.model_validate, data)
        except BadInput as error:
            if error.code != _NO_TEXT.code:
                raise
            document = CleanText(text="", format="text")
        details = Details(invoices=await self._invoices(document))
        if details.invoices:
            details.layout = document.pages or []
            if document.format == "xml" or not document.text:
                document.text = "\n\n".join(map(_written_out, details.invoices))
        if len(document.text) > MEMORY_CHARACTERS:
            document.text = document.text[:MEMORY_CHARACTERS]
            self.warnings.append(_CUT)
        self.warnings += [] if document.text else [_NO_TEXT]
        details.pages = await asyncio.to_thread(_page_spans, document)
        return document, details

    async def _invoices(self, document: CleanText) -> list[KeptInvoice]:
        """The text is tried first, since the fields need the file to be parsed again."""
        kind = reading_options(self.memory).kind
        if kind == "document" or not (kind or await self._may_be_invoice(document)):
            return []
        reply = await self._execute(self._request(FIELD_EXTRACTOR, {"type": "document"}))
        if not kind and not isinstance(reply.error, _WORTH_WAITING):
            found = reply.response.result.data["invoices"] if reply.response.result else []
            if not any(_is_invoice(each["fields"]) for each in found):
                return []
        return [KeptInvoice(**each) for each in self._data(reply)["invoices"]]

    async def _may_be_invoice(self, document: CleanText) -> bool:
        names = (name.lower() for name in document.attachments)
        if document.format == "xml" or any(name.endswith(".xml") for name in names):
            return True
        text = document.text
        # A mail's attachments come last.
        if len(text) > _INVOICE_HEAD:
            text = text[-_INVOICE_HEAD:] if document.attachments else text[:_INVOICE_HEAD]
        if not text:
            return False
        try:
            data = await self._about(text, FIELD_EXTRACTOR, {"rules_only": True})
        except _WORTH_WAITING:
            raise
        except DeckError:
            return False
        found = {name for name, each in data["fields"].items() if each["value"] is not None}
        return "total" in found or {"document_type", "invoice_number"} <= found

    async def summarised(self, draft: Draft, details: Details) -> Draft:
        """If either fails, the memory goes without it and says why."""
        text = _as_dialogue(details) if details.speakers else draft.content
        warnings = [each for each in draft.warnings if each.code not in (_NO_SUMMARY, _NO_TASKS)]
        summary, tasks = None, list[Task]()
        if not text.strip():
            return replace(draft, summary=summary, tasks=tasks, warnings=warnings)
        try:
            if draft.invoices:
                summary = naming.invoice_summary(draft.invoices)
            else:
                summary = (await self._about(text, SUMMARIZER, {"max_key_points": 0}))["summary"]
        except (LedgerUnavailable, SetupUnusable):
            raise
        except DeckError as error:
            warnings.append(Notice(code=_NO_SUMMARY, message=f"No summary: {error.message}"))
        day = max(draft.date or draft.created_at.date(), date(1900, 1, 1))
        try:
            tasks = Tasks(**await self._about(text, TASK_EXTRACTOR, {"today": str(day)})).tasks
        except (LedgerUnavailable, SetupUnusable):
            raise
        except DeckError as error:
            warnings.append(Notice(code=_NO_TASKS, message=f"No tasks: {error.message}"))
        return replace(draft, summary=summary or None, tasks=tasks, warnings=warnings)

    async def _about(self, text: str, module: Module, options: Json) -> Json:
        # Text that is sent inline inherits nothing, and the memory may have been made stricter.
        latest = await memories.get(self.sherpa, Subject(self.user), self.memory.memory_id)
        self.memory.sensitivity, self.memory.mode = latest.sensitivity, latest.mode
        payload = {"content": text, "content_hash": sha256_of(text.encode()), "options": options}
        request = self._request(module, payload | {"type": "text"})
        request["storage"] |= {"input_location": "client_side", "input_ref": None}
        return _result(await self._execute(request))

    def _request(self, module: Module, payload: Json) -> Json:
        """About the file. Alfred keeps no result, and lets every other request go first."""
        memory = self.memory
        request = build_request(
            module.name,
            payload,
            input_ref=memory.file_ref,
            mode=memory.mode if memory.handling.self_hosted_only else None,
            sensitivity=memory.sensitivity,
            context={"lang": reading_options(memory).lang},
            key=None if "content" in payload else memory.file_hash,
        )
        request["storage"]["output_location"] = "client_side"
        return request | {"batch": {"is_batch": True, "batch_priority": "LOW"}}

    async def _execute(self, request: Json) -> Reply:
        self.trace_id = UUID(request["envelope"]["trace_id"])
        return await self.sherpa.alfred.execute(
            self.user, request, background=True, done_pieces=self.pages_read
        )

    def _data(self, reply: Reply) -> Json:
        """The result's warnings become the memory's."""
        data = _result(reply)
        doubts = about_values(each.model_dump() for each in reply.response.warnings)
        self.warnings += [
            each for doubt in doubts if (each := Notice(**doubt)) not in self.warnings
        ]
        is_whole = reply.response.status.code is not StatusCode.PARTIAL
        self.is_usable &= is_whole
        if not is_whole or any(each["code"].endswith("_NOT_READ") for each in doubts):
            self.setbacks += reply.failures
        return data


async def recorded_at(sherpa: Sherpa, user_id: UUID, ref: str) -> datetime | None:
    """By the file's own header. A recorder with no clock writes 1904 or 1970."""
    # Imported late, so that the daemon starts sooner.
    from media.audio import sandboxed
    from media.sandbox import Caps

    limits = sherpa.config.limits
    caps = Caps(limits.parse_memory_mb, limits.parse_seconds)
    with ParserThread() as thread, contextlib.suppress(BadInput, ValueError):
        file = thread.opened.enter_context(await sherpa.ledger.content.open(user_id, ref))
        written = await thread.run(lambda: sandboxed.creation_time(file, caps, thread.stop))
        moment = datetime.fromisoformat(written or "")
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        return moment if moment.year > 1980 and moment <= sherpa.now() else None
    return None


def _result(reply: Reply) -> Json:
    if reply.error or reply.response.result is None:
        raise reply.error or InvalidOutput("The module gave no result")
    return reply.response.result.data


def with_details(draft: Draft, kind: FileKind, text: str, details: Details) -> Draft:
    if len(text) > MEMORY_CHARACTERS:
        raise LimitExceeded(f"A memory may hold {MEMORY_CHARACTERS} characters at most")
    source = {name: value for name, value in draft.source.items() if name != "gaps"}
    if kind == "recording":
        gaps = {"gaps": [each.model_dump() for each in details.gaps]} if details.gaps else {}
        source |= {"kind": kind, "duration_s": details.duration_s} | gaps
    return replace(
        draft,
        kind=kind,
        status="ready",
        error=None,
        content=text,
        source=source,
        marks=details.marks(text),
        speakers=details.speakers,
        invoices=[each.head for each in details.invoices],
    )


def _is_invoice(fields: dict[str, dict[str, Any]]) -> bool:
    """A proposal may have a total and a tax number too, and a letter may name an invoice."""
    found = {name for name, each in fields.items() if each["value"] is not None}
    kind = fields["document_type"]["value"]
    if kind in _BILLS:
        signs = found & {"invoice_number", "tax_id", "tax", "subtotal", "lines"}
        return len(signs) >= (1 if "total" in found else 3)
    adds_up = "arithmetic" in (fields["total"].get("confirmed_by") or [])
    return kind is None and "total" in found and (adds_up or {"invoice_number", "tax_id"} <= found)


def _written_out(invoice: KeptInvoice) -> str:
    """The text of an invoice that has none but its XML."""
    values = {name: each.value for name, each in invoice.fields.items() if each.value is not None}
    items = (f"{each['description'] or ''} {each['amount']}" for each in values.pop("lines", []))
    return "\n".join([*(f"{name}: {value}" for name, value in values.items()), *items])


def _page_spans(document: CleanText) -> list[PageSpan]:
    spans, end = [], 0
    for page in document.pages or []:
        text = cleaned(page.text)
        if text and (start := document.text.find(text[:200], end)) >= 0:
            end = start + len(text)
            spans.append(PageSpan(number=page.number, start=start, end=end))
    return spans


def _as_dialogue(details: Details) -> str:
    """With names, so that "I'll do it" has an owner. One voice with no name needs none."""
    if len(details.speakers) == 1 == len(details.speakers[0]):
        return details.text
    turns = groupby(details.segments, lambda each: each.speaker)
    return "\n".join(
        f"{speaker}: " * bool(speaker) + " ".join(each.text for each in lines)
        for speaker, lines in turns
    )[:MEMORY_CHARACTERS]
