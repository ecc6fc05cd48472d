"""What a program can ask of DECK."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack
from uuid import UUID

import httpx

from contract.errors import LimitExceeded, NotFound
from deck.client.files import MEGABYTE, File, Source, opened
from deck.client.result import Result
from deck.client.session import Session
from deck.folders import storable_name
from deck.requests import Json, build_request

if TYPE_CHECKING:
    from contract.modules.asr_engine import Transcript
    from contract.modules.embeddings import Vectors

Content = File | str | list[Any] | Json
"""A path, an open file or bytes is uploaded. A `str` is a text; a list or dict is JSON."""
Id = UUID | str
Watch = Callable[[Iterator[Json]], None]
"""Runs in a thread of its own, and gets a report twice a second until the request ends."""
OnPart = Callable[[Json], None]
"""Gets each finished part of a long transcript or a chat answer, in order, before the result."""

POLL_S = 0.5
_UNREAD = ("waiting", "reading")


class Privacy(TypedDict, total=False):
    """These only narrow the owner's policy."""

    mode: str | None
    sensitivity: str | None


class Terms(Privacy, total=False):
    options: Json | None
    lang: str | None
    name: str | None
    """Names the request in the ledger. A file's own name by default."""


class Whose(TypedDict, total=False):
    user_id: Id | None
    product: str | None


class Labels(Whose, Privacy, total=False):
    title: str | None
    date: date | str | None
    """The memory's own date, as against when it was added."""
    tags: Sequence[str] | None


class MemoryFields(Labels, total=False):
    memory_type: str | None
    metadata: Json | None


class FileFields(Labels, total=False):
    name: str | None
    """A path's own name by default."""
    kind: str | None
    lang: str | None
    num_speakers: int | None
    vocabulary: str | None


class Corrections(MemoryFields, total=False):
    version: int | None
    """Of the copy that was read. If the memory has changed since, `Conflict` is raised."""
    lines: Sequence[Json] | None
    """Each with an `index`, and a new `text` or `speaker`."""
    speakers: dict[str, str] | None
    fields: Json | None
    invoice: int | None


class MemoryFilter(Whose, total=False):
    memory_type: str | None
    kind: str | Sequence[str] | None
    status: str | Sequence[str] | None
    tag: str | Sequence[str] | None
    speaker: str | None
    issuer: str | None
    since: date | str | None
    until: date | str | None
    """A plain date includes its day."""
    timezone: str | None
    """This machine's by default."""


class SearchTerms(MemoryFilter, Privacy, total=False):
    pass


class Client(Session):
    """Safe to share between threads. A failure raises one of `contract.errors`."""

    def transcribe(
        self,
        audio: File | str,
        *,
        speakers: bool = False,
        num_speakers: int | None = None,
        track: int | None = None,
        watch: Watch | None = None,
        on_part: OnPart | None = None,
        **terms: Unpack[Terms],
    ) -> "Result[Transcript]":
        """Here a `str` is a path."""
        named = _given(speakers=speakers or None, num_speakers=num_speakers, track=track)
        terms["options"] = (terms.get("options") or {}) | named
        with opened(Path(audio) if isinstance(audio, str) else audio) as source:
            request = self._file_request("ASR_ENGINE", "audio", source, terms)
        return self.execute(request, watch, on_part)

    def embed(
        self, texts: str | Sequence[str], *, watch: Watch | None = None, **terms: Unpack[Terms]
    ) -> "Result[Vectors]":
        listed = [texts] if isinstance(texts, str) else list(texts)
        return self.run("EMBEDDINGS", listed, watch=watch, **terms)

    def run(
        self, module: str, content: Content, *, watch: Watch | None = None, **terms: Unpack[Terms]
    ) -> Result[Any]:
        return self.execute(self.request(module, content, **terms), watch)

    def request(self, module: str, content: Content, **terms: Unpack[Terms]) -> Json:
        """A contract request, for `execute` or `submit_batch`. A file is uploaded now."""
        if isinstance(content, str | list | dict):
            kind = "text" if isinstance(content, str) else "structured"
            return _request(module, {"type": kind, "content": content}, terms)
        with opened(content) as source:
            kind = source.payload_type(self._payload_types(module))
            return self._file_request(module, kind, source, terms)

    def execute(
        self, request: Json, watch: Watch | None = None, on_part: OnPart | None = None
    ) -> Result[Any]:
        """Hanging up, as Ctrl-C does, cancels the work."""
        with self._watched(request, watch) if watch else contextlib.nullcontext():
            if on_part:
                response = self.post_for_parts("/v1/execute", request, on_part)
            else:
                response = self.post("/v1/execute", request)
        return Result(request["routing"]["module"], response)

    def route(self, module: str, **terms: Unpack[Terms]) -> Json:
        """Where a request would go. It calls nobody."""
        request = _request(module, {"type": self._payload_types(module)[0]}, terms)
        return dict(self.post("/v1/route", request))

    @functools.cached_property
    def catalogue(self) -> Json:
        """The modules and the limits, as they were when first asked for."""
        return dict(self.get("/v1/modules"))

    def traces(self, limit: int = 20) -> list[Json]:
        return list(self.get("/v1/traces", limit=limit)["requests"])

    def trace(self, trace_id: Id) -> list[Json]:
        return list(self.get(f"/v1/traces/{_id(trace_id)}")["steps"])

    def download(self, ref: str) -> Iterator[bytes]:
        return self.chunks("/v1/content", ref=ref)

    def submit_batch(
        self,
        requests: Iterable[Json],
        *,
        sequential: bool = False,
        priority: Literal["LOW", "NORMAL", "HIGH"] = "NORMAL",
        deadline: datetime | None = None,
        remember: bool = False,
    ) -> Json:
        body = {
            "requests": list(requests),
            "batch_mode": "SEQUENTIAL" if sequential else "PARALLEL",
            "batch_priority": priority,
            "batch_deadline": deadline,
            "remember": remember,
        }
        return dict(self.post("/v1/batches", body))

    def batches(self) -> list[Json]:
        return list(self.get("/v1/batches")["batches"])

    def batch(self, batch_id: Id, limit: int | None = None) -> Json:
        return dict(self.get(f"/v1/batches/{_id(batch_id)}", limit=limit))

    def wait_for_batch(
        self, batch_id: Id, report: Callable[[Json], None] = lambda batch: None
    ) -> Json:
        while (batch := self.batch(batch_id, limit=0))["status"] in ("PENDING", "RUNNING"):
            report(batch)
            time.sleep(POLL_S)
        return self.batch(batch_id)

    def batch_results(self, batch_id: Id) -> Iterator[Json]:
        return self.lines(f"/v1/batches/{_id(batch_id)}/results")

    def retry_batch(self, batch_id: Id) -> Json:
        return dict(self.post(f"/v1/batches/{_id(batch_id)}/retry"))

    def cancel_batch(self, batch_id: Id) -> Json:
        return dict(self.post(f"/v1/batches/{_id(batch_id)}/cancel"))

    def remember(self, content: str, **fields: Unpack[MemoryFields]) -> Json:
        return dict(self.post("/memories", _given(content=content, **fields)))

    def remember_recording(
        self, transcribed: "Result[Transcript]", name: str | None = None, product: str | None = None
    ) -> Json | None:
        """None if it holds no speech."""
        body = _given(
            transcript_ref=transcribed.json["storage"]["output_ref"],
            trace_id=transcribed.trace_id,
            name=name and storable_name(name),
            product=product,
        )
        memory = self.post("/memories/recordings", body)
        return dict(memory) if memory["memory_id"] else None

    def remember_file(self, file: File | str, **fields: Unpack[FileFields]) -> Json:
        """Here a `str` is a path. It returns once the file is stored, and DECK reads it later."""
        with opened(Path(file) if isinstance(file, str) else file) as source:
            self._check_size(source)
            name = storable_name(fields.get("name") or source.name) or None
            query = _in_local_zone(**fields | {"name": name, "modified_at": source.modified_at})
            return dict(self.post("/memories/files", source.chunks(), **query))

    def wait_for_memory(
        self,
        memory_id: Id,
        report: Callable[[Json], None] = lambda memory: None,
        **whose: Unpack[Whose],
    ) -> Json:
        """Until its `status` is ready or failed."""
        while (memory := self.memory(memory_id, excerpt=0, **whose))["status"] in _UNREAD:
            report(memory)
            time.sleep(POLL_S)
        return self.memory(memory_id, **whose)

    def retry_memory(self, memory_id: Id, kind: str | None = None, **whose: Unpack[Whose]) -> Json:
        return dict(self.post(f"/memories/{_id(memory_id)}/retry", _given(kind=kind, **whose)))

    def memory(self, memory_id: Id, excerpt: int | None = None, **whose: Unpack[Whose]) -> Json:
        """`excerpt` cuts its `content` to that many characters."""
        return dict(self.get(f"/memories/{_id(memory_id)}", excerpt=excerpt, **whose))

    def memory_details(self, memory_id: Id, words: bool = False, **whose: Unpack[Whose]) -> Json:
        """Its lines, pages and invoices. `words` adds the time of each word."""
        return dict(self.get(f"/memories/{_id(memory_id)}/details", words=words, **whose))

    def memory_file(self, memory_id: Id, **whose: Unpack[Whose]) -> Iterator[bytes]:
        return self.chunks(f"/memories/{_id(memory_id)}/file", **whose)

    def export_memory(
        self, memory_id: Id, format: str = "txt", **whose: Unpack[Whose]
    ) -> Iterator[bytes]:
        return self.chunks(f"/memories/{_id(memory_id)}/export", format=format, **whose)

    def export_invoices(
        self, format: str = "xlsx", **wanted: Unpack[MemoryFilter]
    ) -> Iterator[bytes]:
        return self.chunks("/memories/invoices", **_in_local_zone(format=format, **wanted))

    def search_memories(
        self, query: str, limit: int = 5, offset: int = 0, **terms: Unpack[SearchTerms]
    ) -> Json:
        body = _in_local_zone(query=query, limit=limit, offset=offset, **terms)
        return dict(self.post("/memories/search", body))

    def ask(
        self,
        question: str,
        method: Literal["auto", "passages"] = "auto",
        **terms: Unpack[SearchTerms],
    ) -> Json:
        body = _in_local_zone(question=question, method=method, **terms)
        return dict(self.post("/memories/ask", body))

    def memories(
        self,
        limit: int = 20,
        offset: int = 0,
        *,
        excerpt: int | None = None,
        order: Literal["added", "date"] = "added",
        **wanted: Unpack[MemoryFilter],
    ) -> Json:
        query = _in_local_zone(limit=limit, offset=offset, excerpt=excerpt, order=order, **wanted)
        return dict(self.get("/memories", **query))

    def edit_memory(
        self, memory_id: Id, content: str | None = None, **changes: Unpack[Corrections]
    ) -> Json:
        body = _given(content=content, **changes)
        return dict(self.send("PATCH", f"/memories/{_id(memory_id)}", body))

    def forget_memory(self, memory_id: Id, **whose: Unpack[Whose]) -> Json:
        path = f"/memories/{_id(memory_id)}"
        return dict(self.send("DELETE", path, _given(**whose)))

    def _payload_types(self, module: str) -> list[str]:
        for contract in self.catalogue["modules"]:
            if contract["module"] == module:
                return list(contract["capabilities"]["payload_types"])
        known = ", ".join(contract["module"] for contract in self.catalogue["modules"])
        raise NotFound(f"Unknown module {module!r}. Modules: {known}", code="UNKNOWN_MODULE")

    def _check_size(self, source: Source) -> None:
        # The limit is at least a megabyte, so a smaller file needs no request for it.
        if source.size_bytes > MEGABYTE:
            limit_mb = self.catalogue["limits"]["upload_mb"]
            if source.size_bytes > limit_mb * MEGABYTE:
                raise LimitExceeded(
                    f"The file is over the limit of {limit_mb} MB (limits.upload_mb)"
                )

    def _file_request(self, module: str, kind: str, source: Source, terms: Terms) -> Json:
        self._check_size(source)
        _check_names(terms)
        stored = self.post("/v1/content", source.chunks())
        payload = {"type": kind, "content_hash": stored["sha256"]}
        return _request(module, payload, terms, stored["ref"], source.name)

    @contextlib.contextmanager
    def _watched(self, request: Json, watch: Watch) -> Iterator[None]:
        finished = threading.Event()
        path = f"/v1/traces/{request['envelope']['trace_id']}/progress"

        def reports() -> Iterator[Json]:
            while not finished.wait(POLL_S):
                # Not through `get`, which would start another daemon if this one had died.
                if self._daemon_has_gone():
                    continue
                with contextlib.suppress(httpx.TransportError):
                    if (reply := self._http.get(path)).is_success:
                        yield reply.json()

        watcher = threading.Thread(target=watch, args=[reports()], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join(2)


def _request(
    module: str, payload: Json, terms: Terms, input_ref: str | None = None, name: str = ""
) -> Json:
    _check_names(terms)
    name = storable_name(terms.get("name") or name)
    return build_request(
        module,
        payload | {"options": terms.get("options") or {}},
        input_ref=input_ref,
        mode=terms.get("mode"),
        sensitivity=terms.get("sensitivity"),
        context=_given(lang=terms.get("lang"), human_readable=name or None),
    )


def _check_names(terms: Terms) -> None:
    """A misspelt `sensitivity` must not let content leave."""
    if unknown := terms.keys() - Terms.__optional_keys__:
        raise TypeError(f"Unknown argument {min(unknown)!r}. A module's own go in `options`.")


def _id(value: Id) -> UUID:
    """Ids go into URLs, where any text but a UUID could reach another route."""
    try:
        return UUID(str(value))
    except ValueError:
        raise NotFound("That is not an id: ids are UUIDs") from None


def local_zone() -> str | None:
    """This machine's time zone. None if it has no name, and the server's own then applies."""
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name()
    except LookupError:
        return None


def _in_local_zone(**fields: object) -> Json:
    return _given(**fields | {"timezone": fields.get("timezone") or local_zone()})


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
