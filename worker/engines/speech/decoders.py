"""Decoding recordings in a few child processes.

FFmpeg is called several times for each packet, and each call gives up the GIL and must win it
back. On threads, 32 clips at once took three times as long. A file that
crashes FFmpeg also fails alone.
"""

import asyncio
import contextlib
import io
import pickle
import subprocess
import sys
from collections.abc import AsyncGenerator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np

from contract.errors import DeckError
from media.audio.decoding import blocks
from media.audio.mono import Samples

_MOST_PROCESSES = 8
_PIPE_BYTES = 2**20


class Decoders:
    def __init__(self, threads: int, max_seconds: float, block_samples: int) -> None:
        self._limits = max_seconds, block_samples
        self._children = [_Child() for _ in range(min(_MOST_PROCESSES, max(1, threads // 2)))]
        self._numbers = count()

    async def blocks(self, content: bytes) -> AsyncGenerator[Samples, None]:
        """Whole blocks, each decoded when it is asked for. Then a shorter one, perhaps empty."""
        child = min(self._children, key=lambda each: each.recordings)
        number = next(self._numbers)
        child.recordings += 1
        try:
            for given in count():
                # A child does not know the recording at first, or if another file has crashed it.
                block = await child.ask("next", number) if given else None
                if block is None:
                    block = await child.ask("open", number, content, given, *self._limits)
                assert block is not None  # noqa: S101
                yield block
                if len(block) < self._limits[1]:
                    return
        finally:
            child.recordings -= 1
            child.tell("close", number)

    def close(self) -> None:
        for child in self._children:
            child.close()


class _Child:
    """Holds any number of open recordings, and works on one request at a time."""

    def __init__(self) -> None:
        self.recordings = 0
        self._thread = ThreadPoolExecutor(1, "decoder")
        self._process = _start()

    async def ask(self, *request: object) -> Samples | None:
        return await asyncio.wrap_future(self._thread.submit(self._exchange, request))

    def tell(self, *request: object) -> None:
        self._thread.submit(self._exchange, request)

    def close(self) -> None:
        self._thread.shutdown()
        self._stop()

    def _exchange(self, request: tuple[object, ...]) -> Samples | None:
        if self._process.poll() is not None:
            self._stop()
            self._process = _start()
        assert self._process.stdin and self._process.stdout  # noqa: S101, PT018
        try:
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            reply: Samples | Exception | None = pickle.load(self._process.stdout)  # noqa: S301 - our own
        except (OSError, EOFError, pickle.UnpicklingError):
            self._stop()
            raise ChildProcessError("The audio decoder stopped") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _stop(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()


def _start() -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, pipesize=_PIPE_BYTES)


def _serve() -> None:
    """In the child, until the worker closes its stdin or dies."""
    recordings: dict[int, Iterator[Samples]] = {}
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        action, number, *given = pickle.load(sys.stdin.buffer)  # noqa: S301 - our own
        reply: object = None
        try:
            if action == "open":
                content, skipped, max_seconds, size = given
                decoded = _even(blocks(io.BytesIO(content), max_seconds), size)
                recordings[number] = islice(decoded, skipped, None)
            if action == "close":
                recordings.pop(number, None)
            elif number in recordings:
                reply = next(recordings[number])
        except DeckError as error:
            reply = error
        except Exception as error:  # noqa: BLE001 - its own text may quote the content
            reply = ChildProcessError(type(error).__name__)
        pickle.dump(reply, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


def _even(recording: Iterable[Samples], size: int) -> Iterator[Samples]:
    parts, held = [np.empty(0, np.float32)], 0
    for part in recording:
        parts.append(part)
        held += len(part)
        if held >= size:
            *whole, rest = np.split(np.concatenate(parts), range(size, held + 1, size))
            yield from whole
            parts, held = [rest], len(rest)
    yield np.concatenate(parts)


if __name__ == "__main__":
    _serve()
