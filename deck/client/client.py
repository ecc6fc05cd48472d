"""What a program can ask of DECK."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack
from uuid import UUID

import httpx

from contract.errors import LimitExceeded, NotFound
from deck.client.files import MEGABYTE, File, Source, opened
from deck.client.result import Result
from deck.client.session import Session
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


class MemoryFields(Whose, Privacy, total=False):
    memory_type: str | None
    metadata: Json | None


class MemoryFilter(Whose, total=False):
    memory_type: str | None
    since: datetime | None
    until: datetime | None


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
    ) -> Json:
        body = {
            "requests": list(requests),
            "batch_mode": "SEQUENTIAL" if sequential else "PARALLEL",
            "batch_priority": priority,
            "batch_deadline": deadline,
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
            name=name and _storable(name),
            product=product,
        )
        memory = self.post("/memories/recordings", body)
        return dict(memory) if memory["memory_id"] else None

    def search_memories(self, query: str, limit: int = 5, **terms: Unpack[SearchTerms]) -> Json:
        body = _given(query=query, limit=limit, **terms)
        return dict(self.post("/memories/search", body))

    def memories(self, limit: int = 20, offset: int = 0, **wanted: Unpack[MemoryFilter]) -> Json:
        return dict(self.get("/memories", limit=limit, offset=offset, **wanted))

    def edit_memory(
        self, memory_id: Id, content: str | None = None, **fields: Unpack[MemoryFields]
    ) -> Json:
        body = _given(content=content, **fields)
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

    def _file_request(self, module: str, kind: str, source: Source, terms: Terms) -> Json:
        # The limit is at least a megabyte, so a smaller file needs no request for it.
        if source.size_bytes > MEGABYTE:
            limit_mb = self.catalogue["limits"]["upload_mb"]
            if source.size_bytes > limit_mb * MEGABYTE:
                raise LimitExceeded(
                    f"The file is over the limit of {limit_mb} MB (limits.upload_mb)"
                )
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
    name = _storable(terms.get("name") or name)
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


def _storable(file_name: str) -> str:
    return os.fsencode(file_name).decode(errors="replace")


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
