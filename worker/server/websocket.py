"""Jobs over a WebSocket, one at a time. Each frame is what an HTTP route would take or give."""

import asyncio
import contextlib
from collections.abc import Callable

from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from contract.errors import DeckError
from worker.server.jobs import Job, Jobs

_IDLE_S = 120


async def serve_jobs(socket: WebSocket, jobs: Jobs, accept: Callable[[bytes], Job]) -> None:
    """Nothing outlives a job, and closing the socket or sending the next one cancels it."""
    await socket.accept()
    with contextlib.suppress(WebSocketDisconnect, TimeoutError):
        message = await asyncio.wait_for(socket.receive(), _IDLE_S)
        while message["type"] == "websocket.receive":
            following = asyncio.create_task(socket.receive())
            try:
                job = accept(message.get("bytes") or (message.get("text") or "").encode())
            except DeckError as error:
                await socket.send_json({"status": "FAILED", "error": error.message})
            else:
                _cancel_after(following, jobs, job)
                try:
                    await _report(socket, job)
                finally:
                    jobs.forget(job)
            message = await asyncio.wait_for(following, _IDLE_S)


def _cancel_after(receiving: asyncio.Task[Message], jobs: Jobs, job: Job) -> None:
    receiving.add_done_callback(lambda _: jobs.cancel(job))


async def _report(socket: WebSocket, job: Job) -> None:
    while not job.final.is_set():
        await socket.send_text(job.take_stream().decode())
        await job.news.wait()
    await socket.send_text(job.as_json().decode())
