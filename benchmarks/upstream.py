"""A server that answers every embedding at once, in OpenAI's format and as DECK's worker does."""

import asyncio
import base64
import contextlib
import math
import struct
import subprocess
import sys
from collections.abc import Iterator

import httptools
import orjson
import uvloop

MODEL = "instant"
# Numbers as varied as a model's, and of length 1, so that they take as much disk.
VECTOR = [math.sin(n * n) / math.sqrt(384 / 2) for n in range(384)]
PACKED = base64.b64encode(struct.pack("<384f", *VECTOR)).decode()


def as_openai(request: dict) -> dict:
    vector = PACKED if request.get("encoding_format") == "base64" else VECTOR
    return {
        "object": "list",
        "model": MODEL,
        "data": [{"object": "embedding", "index": 0, "embedding": vector}],
        "usage": {"prompt_tokens": 12, "total_tokens": 12},
    }


def as_worker(job: dict) -> dict:
    envelope = job["input"]["envelope"]
    moment = "2026-01-01T00:00:00Z"
    packed = {"float32_base64": PACKED, "columns": len(VECTOR)}
    data = {"embeddings": packed, "dimensions": len(VECTOR), "space": MODEL}
    output = {
        "contract_version": "2.1",
        "profile": "LITE",
        "envelope": envelope
        | {"step_id": envelope["trace_id"], "step_index": 1}
        | {"timestamp_init": moment, "timestamp_end": moment},
        "status": {"code": "SUCCESS"},
        "result": {"schema": "embeddings_output_v1", "data": data},
        "metadata": {"model_id": MODEL, "processing_ms": 0},
    }
    return {"id": "job", "status": "COMPLETED", "output": output}


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport, self.body = transport, b""
        self.parser = httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        request, self.body = orjson.loads(self.body or b"{}"), b""
        reply = orjson.dumps(as_worker(request) if "policy" in request else as_openai(request))
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        self.transport.write(head % len(reply) + reply)


@contextlib.contextmanager
def instant_upstream() -> Iterator[str]:
    """Its address. It is a process of its own."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve())
