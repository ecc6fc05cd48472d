"""RunPod's queue API, with DECK's worker or the stock Whisper worker behind it."""

import asyncio
import base64
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import orjson
from aiohttp import web

from contract.modules import module_for
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, same_model
from contract.payload import content_type, inline_bytes, read_texts
from contract.request import Request
from tests.support.fake_server import (
    DEFAULT_TEXT,
    Call,
    FakeServer,
    Text,
    hear,
    misbehave,
    vector_of,
    whisper_segments,
)

Json = dict[str, Any]
Behaviour = str | int | Json | web.Response

_STOCK_KEYS = {
    *("audio", "audio_base64", "model", "language", "transcription", "translate", "translation"),
    *("temperature", "initial_prompt", "enable_vad", "word_timestamps", "beam_size", "best_of"),
}

MAX_BYTES = 20_000_000
"""Of a request to /runsync, and of a result, which is otherwise lost. /run takes half."""


@dataclass
class _Job:
    id: str
    slow_start: bool
    reply: Json = field(default_factory=lambda: {"status": "IN_QUEUE"})
    polled: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] = field(init=False)


class FakeRunPod(FakeServer):
    """`behaviour` is one of these, or a callable that picks one for each job's input:

    "ok"; "hang" (never answers HTTP); "drop"; "stuck" (IN_PROGRESS for ever); "queued" (IN_QUEUE
    for ever); "slow_start" (IN_QUEUE, IN_PROGRESS, COMPLETED); "failed"; "no_output"; "rubbish";
    an HTTP status; a ready reply; or a dict, which becomes the job's output.
    """

    def reset(self) -> None:
        super().reset()
        self.behaviour: Behaviour | Callable[[Json], Behaviour] = "ok"
        self.delay_s = 0.0
        self.one_at_a_time = False
        """Whether a job waits IN_QUEUE for those before it."""
        self.hides_queue = False
        """Whether it is IN_PROGRESS meanwhile, as when RunPod's SDK has taken it."""
        self.poll_faults: list[Behaviour] = []
        """What the next polls get, one each, in place of the job's status."""
        self.text: Text = DEFAULT_TEXT
        self.space = DEFAULT_EMBEDDING_MODEL
        self.dimensions = 384
        self.results: dict[str, Json | Callable[[bytes, Json], Json]] = {}
        """`result.data` by module, or a function of the content and options that gives it."""
        self.jobs: list[Json] = []
        self.cancelled: list[str] = []
        self.most_at_once = 0
        self._by_id: dict[str, _Job] = {}
        self._unfinished: set[asyncio.Task[None]] = set()
        self._turn = asyncio.Lock()
        self._places: asyncio.Queue[Json] | None = None

    def add_worker(self, capacity: int) -> None:
        """From then on jobs wait IN_QUEUE for a place, and their output has `load`."""
        self._places = places = self._places or asyncio.Queue()
        load = {"worker": uuid4().hex, "capacity": capacity, "share_ms": 1}
        for _ in range(capacity):
            self._loop.call_soon_threadsafe(places.put_nowait, load)

    @contextlib.asynccontextmanager
    async def _place(self) -> AsyncIterator[Json]:
        """Gives what the worker adds to the output."""
        if self._places is None:
            async with self._turn if self.one_at_a_time else contextlib.nullcontext():
                yield {}
            return
        load = await self._places.get()
        try:
            yield {"load": load}
        finally:
            self._places.put_nowait(load)

    def stop(self) -> None:
        super().stop()
        self._by_id, self._turn = {}, asyncio.Lock()

    @property
    def url(self) -> str:
        return f"{self.origin}/v2/fake/runsync"

    async def answer(self, call: Call, request: web.Request) -> web.Response:
        route, _, job_id = call.path.removeprefix("/v2/fake/").partition("/")
        if (call.method, route) in (("POST", "runsync"), ("POST", "run")):
            return await self._submit(call, request, route == "runsync")
        if (call.method, route) == ("GET", "health"):
            fault = await misbehave(self.behaviour, call, request)
            health = {"jobs": {"inProgress": len(self._unfinished)}, "workers": {"idle": 1}}
            return _json(health) if fault is None else fault
        job = self._by_id.get(job_id)
        if job and route == "stream":  # As for a handler that gives its output only whole.
            return _json({"status": job.reply["status"], "stream": []})
        if job and route == "status":
            if self.poll_faults:
                fault = await misbehave(self.poll_faults.pop(0), call, request)
                if fault is not None:
                    return fault
            if job.slow_start and not job.polled.is_set():
                job.polled.set()
                return _json({"id": job.id, "status": "IN_PROGRESS"})
            return _json({"id": job.id, **job.reply})
        if job and (call.method, route) == ("POST", "cancel"):
            self.cancelled.append(job.id)
            job.task.cancel()
            job.reply = {"status": "CANCELLED"}
            return _json({"id": job.id, **job.reply})
        return web.json_response({"error": "not found"}, status=404)

    async def _submit(self, call: Call, request: web.Request, sync: bool) -> web.Response:
        if (request.content_length or 0) > MAX_BYTES // (1 if sync else 2):
            return web.json_response({"error": "exceeded max body size"}, status=400)
        given = call.body["input"]
        self.jobs.append(given)
        behaviour = self.behaviour(given) if callable(self.behaviour) else self.behaviour
        if (fault := await misbehave(behaviour, call, request)) is not None:
            return fault
        job = _Job(f"sync-{uuid4()}-u1", slow_start=behaviour == "slow_start")
        self._by_id[job.id] = job
        job.task = asyncio.create_task(self._work(job, given, behaviour))
        self._unfinished.add(job.task)
        job.task.add_done_callback(self._unfinished.discard)
        self.most_at_once = max(self.most_at_once, len(self._unfinished))
        if sync and not job.slow_start:
            await asyncio.wait([job.task], timeout=int(call.query.get("wait", 90_000)) / 1000)
        if sync and job.task.done():
            self._by_id.pop(job.id, None)
        return _json({"id": job.id, **job.reply})

    async def _work(self, job: _Job, given: Json, behaviour: Behaviour) -> None:
        submitted = time.monotonic()
        if behaviour == "queued" or job.slow_start:
            await job.polled.wait()
        if self.hides_queue:
            job.reply = {"status": "IN_PROGRESS"}
        async with self._place() as added:
            delay_ms = round((time.monotonic() - submitted) * 1000)
            job.reply = {"status": "IN_PROGRESS", "delayTime": delay_ms}
            await asyncio.sleep(10**6 if behaviour == "stuck" else self.delay_s)
            times = {"delayTime": delay_ms, "executionTime": round(self.delay_s * 1000) or 10}
            try:
                job.reply = {"status": "COMPLETED", **times, **self._outcome(given, behaviour)}
            except Exception as error:  # noqa: BLE001
                job.reply = {"status": "FAILED", **times, "error": repr(error)}
            if added and "output" in job.reply:
                job.reply["output"] |= added
            if len(_json(job.reply).body) > MAX_BYTES:
                del job.reply["output"]

    def _outcome(self, given: Json, behaviour: Behaviour) -> Json:
        if isinstance(behaviour, dict):
            return {"output": behaviour}
        if behaviour == "failed":
            raise RuntimeError(f"Traceback: could not handle {given!s:.2000}")
        if behaviour == "no_output":
            return {}
        if behaviour == "rubbish":
            return {"output": {"result": ["not", "what", "was", "asked"]}}
        assert behaviour in ("ok", "slow_start"), behaviour
        return {"output": self._stock(given) if "audio_base64" in given else self.respond(given)}

    def respond(self, given: Json) -> Json:
        """The output of DECK's worker for a job's input."""
        request = Request.model_validate(given)
        module = module_for(request)
        options = module.options.model_validate(request.payload.options).model_dump()
        content = inline_bytes(request.payload)
        if result := self.results.get(module.name):
            data = result(content, options) if callable(result) else result
            model, confidence = "fake-model", None
        elif module.name not in ("ASR_ENGINE", "EMBEDDINGS"):
            return worker_error(given, "TARGET_UNSUPPORTED", f"No engine for {module.name}")
        elif module.name == "ASR_ENGINE":
            model, data, confidence = "fake-whisper", self._transcript(content, options), 0.9
        elif options["model"] and not same_model(options["model"], self.space):
            return worker_error(given, "TARGET_UNSUPPORTED", f"This worker runs {self.space}")
        else:
            size = options["dimensions"] or self.dimensions
            texts = read_texts(content, content_type(request.payload))
            model, confidence = self.space, None
            data = {
                "embeddings": [vector_of(text, size) for text in texts],
                "dimensions": size,
                "space": f"{model}@{size}" if options["dimensions"] else model,
            }
        return _response(given, "SUCCESS") | {
            "result": {"schema": module.contract.schemas.output, "data": data},
            "quality": {"confidence": confidence},
            "metadata": {"model_id": model},
        }

    def _transcript(self, audio: bytes, options: Json) -> Json:
        said, seconds, words = hear(self.text, audio)
        segment: Json = {"start": 0, "end": seconds, "text": said}
        if options["word_timestamps"]:
            segment["words"] = words
        return {
            "text": said,
            "language": options["language"] or ("en" if said else None),
            "duration_s": seconds,
            "segments": [segment] if said else [],
            "no_speech": not said,
        }

    def _stock(self, given: Json) -> Json:
        if unknown := given.keys() - _STOCK_KEYS:
            raise ValueError(f"Unexpected input: {unknown}")
        said, seconds, words = hear(self.text, base64.b64decode(given["audio_base64"]))
        output = {
            "segments": whisper_segments(said, seconds),
            "detected_language": given.get("language") or "en",
            "transcription": said,
            "translation": None,
            "device": "cuda",
            "model": given.get("model", "base"),
        }
        if given.get("translate"):
            english = f"In English: {said}"
            cue = f"1\n00:00:00,000 --> 00:{seconds // 60:02.0f}:{seconds % 60:06.3f}"
            srt = f"{cue.replace('.', ',')}\n{english}\n\n"
            output["translation"] = srt if given.get("translation") == "srt" else english
        if given.get("word_timestamps"):
            output["word_timestamps"] = words
        return output


def worker_error(given: Json, code: str, message: str) -> Json:
    """The output with which DECK's worker turns down a job."""
    return _response(given, "ERROR") | {"errors": [{"code": code, "message": message}]}


def _response(given: Json, status: str) -> Json:
    now = datetime.now(UTC).isoformat()
    envelope = {
        "trace_id": given["envelope"]["trace_id"],
        "idempotency_key": given["envelope"]["idempotency_key"],
        "step_id": str(uuid4()),
        "step_index": 1,
        "timestamp_init": now,
        "timestamp_end": now,
    }
    return {"profile": "LITE", "envelope": envelope, "status": {"code": status}}


def _json(value: Json) -> web.Response:
    return web.Response(body=orjson.dumps(value), content_type="application/json")
