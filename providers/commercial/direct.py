"""Embeddings from the owner's own server that speaks OpenAI's API.

The request has three fields and no price to look up. LiteLLM would take longer to word it than a
GPU takes to answer, and some 200 MB.
"""

from typing import Any

import aiohttp
import orjson

from contract.tls import client_context
from providers import failures
from providers.base import EmbeddingJob, Target
from providers.commercial import embeddings
from providers.commercial.exchange import failure_of
from providers.replies import decode, read_body


async def ask(session: aiohttp.ClientSession, target: Target, job: EmbeddingJob) -> Any:
    headers = {"Content-Type": "application/json"}
    if key := failures.usable_key(target):
        headers["Authorization"] = f"Bearer {key}"
    try:
        async with session.post(
            f"{(target.url or '').rstrip('/')}/embeddings",
            data=orjson.dumps({"model": target.model, **embeddings.fields(job)}),
            headers=headers,
            ssl=client_context(target.tls_bundle),
        ) as reply:
            body = await read_body(target, reply.content.iter_any())
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL):
        raise failures.unreachable(target) from None
    except (aiohttp.ClientError, OSError):
        raise failures.dropped(target) from None
    if reply.status >= 300:
        raise failure_of(target, reply.status, reply.headers.get("Retry-After"), body, {})
    return decode(target, body)
