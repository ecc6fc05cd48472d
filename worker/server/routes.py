"""RunPod's HTTP routes, served by the worker itself."""

import asyncio
import contextlib
import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, Router, WebSocketRoute
from starlette.websockets import WebSocket

from contract.base import validate
from contract.boundary import parse_json
from contract.errors import (
    BadInput,
    DeckError,
    LimitExceeded,
    SetupError,
    Unauthorized,
    Unsupported,
)
from contract.modules import module_named
from worker.engines.registry import Engines
from worker.server.handler import Handler
from worker.server.jobs import Job, Jobs, Limits, Policy
from worker.server.websocket import serve_jobs

Endpoint = Callable[[Request], Awaitable[Response]]

_DEFAULT_WAIT_MS = 90_000
_LONGEST_WAIT_S = 300


class Routes:
    def __init__(self, engines: Engines, starting: bool) -> None:
        settings = engines.settings
        self.starting = starting
        self._engines = engines
        self._key = settings.api_key and _digest(settings.api_key.get_secret_value().encode())
        self._max_body_mb = settings.max_body_mb
        self._jobs = Jobs(Handler(engines), Limits(settings.max_jobs, settings.keep_results_s))

    def app(self) -> Router:
        routes = [
            Route("/runsync", self._guarded(self._runsync), methods=["POST"]),
            Route("/run", self._guarded(self._run), methods=["POST"]),
            Route("/status/{id}", self._guarded(self._status), methods=["GET", "POST"]),
            Route("/stream/{id}", self._guarded(self._stream), methods=["GET", "POST"]),
            Route("/cancel/{id}", self._guarded(self._cancel), methods=["POST"]),
            Route("/load/{module}", self._guarded(self._load), methods=["POST"]),
            Route("/health", self._guarded(self._health)),
            Route("/ping", self._ping),
            WebSocketRoute("/ws/voice", self._socket),
        ]
        return Router([*routes, Mount("/v2/{endpoint}", routes=routes)])

    def _guarded(self, endpoint: Endpoint) -> Endpoint:
        async def guarded(request: Request) -> Response:
            try:
                self._authenticate(request)
                return await endpoint(request)
            except DeckError as error:
                wait = {"Retry-After": f"{error.retry_after_s:.0f}"} if error.retry_after_s else {}
                return JSONResponse({"error": error.message}, error.http_status, wait)
            except ClientDisconnect:
                return Response(status_code=400)

        return guarded

    def _authenticate(self, request: HTTPConnection) -> None:
        if isinstance(self._key, bytes):
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(_digest(key.encode("latin-1")), self._key)
            if scheme.lower() != "bearer" or not matches:
                raise Unauthorized("Send the worker's key as `Authorization: Bearer KEY`")

    async def _socket(self, socket: WebSocket) -> None:
        try:
            self._authenticate(socket)
        except Unauthorized as error:
            await socket.send_denial_response(JSONResponse({"error": error.message}, 401))
        else:
            await serve_jobs(socket, self._jobs, self._accept)

    async def _runsync(self, request: Request) -> Response:
        wait = request.query_params.get("wait", str(_DEFAULT_WAIT_MS))
        if not re.fullmatch("[0-9]{1,9}", wait):
            raise BadInput("wait must be a number of milliseconds")
        job = await self._submit(request)
        hang_up = asyncio.create_task(self._cancel_on_hang_up(request, job))
        try:
            return await self._reply(job, int(wait) / 1000)
        finally:
            hang_up.cancel()

    async def _cancel_on_hang_up(self, request: Request, job: Job) -> None:
        """A caller that hangs up never learns the id, so nobody could read the result."""
        await request.receive()
        self._jobs.cancel(job)

    async def _run(self, request: Request) -> Response:
        return await self._reply(await self._submit(request))

    async def _status(self, request: Request) -> Response:
        job = self._jobs.find(request.path_params["id"])
        return await self._reply(job, _preferred_wait_s(request))

    async def _stream(self, request: Request) -> Response:
        job = self._jobs.find(request.path_params["id"])
        await _wait(job.news, _preferred_wait_s(request))
        return Response(job.take_stream(), media_type="application/json")

    async def _cancel(self, request: Request) -> Response:
        job = self._jobs.find(request.path_params["id"])
        self._jobs.cancel(job)
        return JSONResponse({"id": job.id, "status": job.status})

    async def _load(self, request: Request) -> Response:
        module = module_named(request.path_params["module"][:50])
        try:
            with self._engines.using(module) as lazy:
                if not await lazy.is_ready(within_s=1):
                    return JSONResponse({"progress": lazy.progress}, 202)
                engine = await lazy.get()
                steps = [model.progress for model in engine.deferred]
                if engine.standby and "standby" in request.query_params:
                    steps.append(engine.standby.load)
                for step in steps:
                    if progress := await step():
                        return JSONResponse({"progress": progress}, 202)
        except (SetupError, Unsupported) as error:
            return JSONResponse({"error": error.message}, 500)
        return JSONResponse({"model": engine.model.name, "device": engine.device})

    async def _health(self, request: Request) -> Response:
        jobs = self._jobs.counts()
        busy = min(1, jobs["inProgress"])
        return JSONResponse({"jobs": jobs, "workers": {"idle": 1 - busy, "running": busy}})

    async def _ping(self, request: Request) -> Response:
        return Response(status_code=204) if self.starting else JSONResponse({"status": "healthy"})

    async def _submit(self, request: Request) -> Job:
        declared = int(request.headers.get("content-length", 0))
        self._check_size(declared)
        self._jobs.check_room(declared)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            self._check_size(len(body))
        return self._accept(body)

    def _accept(self, body: bytes | bytearray) -> Job:
        message = _parse(body)
        if not isinstance(message, dict) or "input" not in message:
            raise BadInput("The body must be a JSON object with `input`")
        policy = validate(Policy, message.get("policy") or {}, "policy")
        return self._jobs.submit(message["input"], len(body), policy)

    def _check_size(self, size: int) -> None:
        if size > self._max_body_mb * 1_000_000:
            raise LimitExceeded(f"A body may be {self._max_body_mb} MB at most")

    async def _reply(self, job: Job, wait_s: float = 0) -> Response:
        await _wait(job.final, wait_s)
        self._jobs.mark_delivered(job)
        return Response(job.as_json(), media_type="application/json")


def _preferred_wait_s(request: Request) -> float:
    wait = re.search(r"\bwait=([0-9]{1,9}(\.[0-9]+)?)", request.headers.get("prefer", ""))
    return float(wait[1]) if wait else 0


async def _wait(event: asyncio.Event, seconds: float) -> None:
    if seconds:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, _LONGEST_WAIT_S)):
                await event.wait()


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them does not reveal the key's."""
    return hashlib.sha256(key).digest()


def _parse(body: bytes | bytearray) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        # The slower parser names the fault, and lets a lone surrogate reach the contract's rule.
        return parse_json(bytes(body))
