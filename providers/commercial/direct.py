"""Embeddings, and the list of models, from the owner's own server that speaks OpenAI's API.

The request has three fields and no price to look up. LiteLLM would take longer to word it than a
GPU takes to answer, and some 200 MB.
"""

from typing import Any

import aiohttp
import orjson

from providers.base import EmbeddingJob, Target
from providers.commercial import embeddings
from providers.commercial.exchange import failure_of
from providers.replies import Reply, decode, parse
from providers.session import request


class _Model(Reply):
    id: str


class _Models(Reply):
    data: list[_Model]


async def ask(session: aiohttp.ClientSession, target: Target, job: EmbeddingJob) -> Any:
    sent = orjson.dumps({"model": target.model, **embeddings.fields(job)})
    return await _request(session, target, "POST", "embeddings", sent)


async def models(session: aiohttp.ClientSession, target: Target) -> list[str]:
    reply = await _request(session, target, "GET", "models", None)
    return [model.id for model in parse(target, _Models, reply).data]


async def _request(
    session: aiohttp.ClientSession, target: Target, method: str, route: str, sent: bytes | None
) -> Any:
    url, headers = f"{(target.url or '').rstrip('/')}/{route}", {"Content-Type": "application/json"}
    reply, body = await request(session, target, method, url, headers, data=sent)
    if reply.status >= 300:
        raise failure_of(target, reply.status, reply.headers.get("Retry-After"), body, {})
    return decode(target, body)
