"""The CPU time of one call with aiohttp and with httpx, which is why DECK has both."""

import asyncio
import json
import time
from pathlib import Path

import aiohttp
import httpx
import uvloop

from benchmarks.upstream import MODEL, instant_upstream

CALLS = 1600
BODY = json.dumps({"model": MODEL, "input": ["hola"]}).encode()


async def cpu_us(post, callers: int) -> int:
    async def caller() -> None:
        for _ in range(CALLS // callers):
            await post()

    began = time.process_time()
    await asyncio.gather(*(caller() for _ in range(callers)))
    return round((time.process_time() - began) / CALLS * 1e6)


async def compare(url: str) -> dict:
    limits = httpx.Limits(max_keepalive_connections=None)
    async with (
        aiohttp.ClientSession() as session,
        httpx.AsyncClient(trust_env=False, limits=limits) as client,
    ):

        async def with_aiohttp() -> None:
            async with session.post(url, data=BODY, raise_for_status=True) as reply:
                await reply.read()

        async def with_httpx() -> None:
            (await client.post(url, content=BODY)).raise_for_status()

        return {
            f"{callers}_at_once": {
                "aiohttp_us": await cpu_us(with_aiohttp, callers),
                "httpx_us": await cpu_us(with_httpx, callers),
            }
            for callers in (1, 32)
        }


def run(data: Path | None = None) -> dict:
    with instant_upstream() as upstream:
        return uvloop.run(compare(f"{upstream}/v1/embeddings"))


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
