"""A loopback HTTP server on a thread of its own, which records what it is sent."""

import asyncio
import hashlib
import io
import threading
import wave
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import av
import numpy as np
from aiohttp import web

from tests.support.ports import new_port

Text = str | Callable[[bytes], str]

DEFAULT_TEXT = "The quick brown fox jumps over the lazy dog."


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: dict[str, str]
    headers: Mapping[str, str]
    """Names match in any case."""
    body: Any = None
    """The JSON body, or the multipart fields, where a name ending in [] holds a list."""
    file: bytes | None = field(default=None, repr=False)
    filename: str | None = None

    @property
    def key(self) -> str | None:
        names = ("Authorization", "xi-api-key", "x-api-key", "x-goog-api-key", "api-key")
        given = next(filter(None, map(self.headers.get, names)), None)
        return given and given.removeprefix("Bearer ").removeprefix("Token ")


class FakeServer:
    """Callables among its settings run on the server's event loop, so they must not block."""

    def __init__(self) -> None:
        self.port = new_port()
        self._thread: threading.Thread | None = None
        self.reset()

    def reset(self) -> None:
        """Forget every call and restore the default settings."""
        self.calls: list[Call] = []

    async def answer(self, call: Call, request: web.Request) -> web.StreamResponse:
        raise NotImplementedError

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Listen, on the same port as before. Does nothing if it already does."""
        if self._thread is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
            self._thread.start()
            asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()

    def stop(self) -> None:
        """Die as a killed process does: open connections drop, and new ones are refused."""
        if self._thread is not None:
            asyncio.run_coroutine_threadsafe(self._die(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._thread = None

    async def _listen(self) -> None:
        self._http = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._listener = await self._loop.create_server(
            self._http, "127.0.0.1", self.port, backlog=1024
        )

    async def _die(self) -> None:
        self._listener.close()
        await asyncio.sleep(0.01)  # Connections that were just accepted get their handlers.
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _handle(self, request: Any) -> web.StreamResponse:
        request = request.clone(client_max_size=2**28)
        body, file, filename = None, None, None
        if request.content_type == "multipart/form-data":
            body = {}
            for name, value in (await request.post()).items():
                if isinstance(value, web.FileField):
                    with value.file:
                        file, filename = value.file.read(), value.filename
                elif name.endswith("[]"):
                    body.setdefault(name, []).append(value)
                else:
                    body[name] = value
        elif (raw := await request.read()).startswith(b"fLaC"):
            file = raw
        elif raw:
            body = await request.json()
        call = Call(
            request.method, request.path, dict(request.query), request.headers, body, file, filename
        )
        self.calls.append(call)
        return await self.answer(call, request)


async def misbehave(behaviour: object, call: Call, request: web.Request) -> web.Response | None:
    """The faults that every fake shares. None for any other behaviour."""
    if behaviour == "hang":
        await asyncio.Event().wait()
    if behaviour == "drop":
        assert request.transport
        request.transport.abort()
        return web.Response()
    if isinstance(behaviour, web.Response):
        return behaviour
    if isinstance(behaviour, int):
        # As careless as a real service can be, so that a leak has something to show.
        message = f"Key {call.key} failed on {call.body!s:.2000}"
        error = {"message": message, "type": "api_error", "param": None, "code": None}
        headers = {"Retry-After": "1"} if behaviour == 429 else {}
        return web.json_response({"error": error}, status=behaviour, headers=headers)
    return None


def vector_of(text: str, dimensions: int = 384) -> list[float]:
    """The unit vector that every fake gives for `text`."""
    seed = int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])
    vector = np.random.default_rng(seed).standard_normal(dimensions)
    return (vector / np.linalg.norm(vector)).astype("<f4").tolist()  # type: ignore[no-any-return]


def duration_of(audio: bytes) -> float:
    with av.open(io.BytesIO(audio), "r") as container:
        return sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))


def hear(text: Text, audio: bytes) -> tuple[str, float, list[dict[str, Any]]]:
    """What is said in `audio`, its true duration, and the words spread evenly over that."""
    said = text(audio) if callable(text) else text
    seconds, words = duration_of(audio), said.split()
    step = seconds / max(len(words), 1)
    timed = [
        {"word": word, "start": index * step, "end": (index + 1) * step}
        for index, word in enumerate(words)
    ]
    return said, seconds, timed


def tone(text: str, rate: int = 24_000) -> bytes:
    """Samples of 440 Hz, for a hundredth of a second for each character."""
    times = np.arange(rate // 100 * len(text)) / rate
    return (8000 * np.sin(2 * np.pi * 440 * times)).astype("<i2").tobytes()


def wav_of(samples: bytes, rate: int) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(samples)
    return file.getvalue()


def whisper_segments(said: str, seconds: float) -> list[dict[str, Any]]:
    segment = {
        "id": 0,
        "seek": 0,
        "start": 0.0,
        "end": seconds,
        "text": f" {said}",
        "tokens": [50364],
        "temperature": 0.0,
        "avg_logprob": -0.2,
        "compression_ratio": 1.1,
        "no_speech_prob": 0.01,
    }
    return [segment] if said else []
