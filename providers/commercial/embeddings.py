"""Embeddings."""

import base64
from typing import Any

import numpy as np

from contract.arrays import as_lists
from contract.base import Count
from contract.modules.embeddings import Vectors
from providers.base import Answer, EmbeddingJob, Target
from providers.catalogue import space_of
from providers.commercial.prices import listed_usd
from providers.commercial.route import Json, Route
from providers.replies import Reply, check_vectors, invalid, parse

ASKED_DIRECTLY = ("openai", "openrouter")
"""Their request has three fields, which LiteLLM would take longer to word than a GPU to answer."""
# These providers' models embed a query and a document differently.
_INPUT_TYPES = {
    "cohere": {"query": "search_query", "document": "search_document"},
    "voyage": {"query": "query", "document": "document"},
}


class _Item(Reply):
    index: int
    embedding: str | list[float]
    """Some servers send numbers although base64 was asked for."""


class _Usage(Reply):
    prompt_tokens: Count | None = None


class _Embedded(Reply):
    data: list[_Item]
    usage: _Usage | None = None


async def ask(route: Route, job: EmbeddingJob) -> Answer:
    fields: Json = {"input": job.texts}
    if job.options.dimensions:
        fields["dimensions"] = job.options.dimensions
    if route.provider in (None, *ASKED_DIRECTLY):
        fields |= {"model": route.model, "encoding_format": "base64"}
        reply = await route.ask("embeddings", fields)
    else:
        if input_type := _INPUT_TYPES.get(route.target.provider, {}).get(job.options.role or ""):
            fields["input_type"] = input_type
        async with route.litellm(one_post=True) as (litellm, _):
            embedded = await litellm.aembedding(**route.arguments, **fields)
        reply = embedded.model_dump(warnings=False)
    return _answer(route.target, route.model, job, reply)


def price_usd(target: Target, model: str, job: EmbeddingJob, answer: Answer | None) -> float | None:
    # A token is at least one byte, and a model may add one at each end of a text.
    tokens = (answer and answer.tokens_input) or sum(len(text.encode()) + 2 for text in job.texts)
    if target.usd_per_million_tokens is not None:
        return tokens * target.usd_per_million_tokens / 1_000_000
    return listed_usd(target, model, input_cost_per_token=tokens)


def _answer(target: Target, model: str, job: EmbeddingJob, reply: object) -> Answer:
    embedded = parse(target, _Embedded, reply)
    items = sorted(embedded.data, key=lambda item: item.index)
    if [item.index for item in items] != list(range(len(job.texts))):
        raise invalid(target, f"its {len(items)} vectors do not match the {len(job.texts)} texts")
    try:
        matrix = np.array([_numbers(item.embedding) for item in items], dtype=np.float64)
    except ValueError:
        raise invalid(target, "its vectors are unreadable or differ in length") from None
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise invalid(target, "a vector is all zeros or not finite")
    if job.options.normalize:
        matrix /= lengths

    space = model if target.protocol == "openai" else space_of(target.provider, model)
    if job.options.dimensions:
        space += f"@{job.options.dimensions}"
    vectors = Vectors(embeddings=as_lists(matrix), dimensions=matrix.shape[1], space=space)
    # A count of zero means that the server does not count tokens, so it is recorded as unknown.
    tokens = (embedded.usage and embedded.usage.prompt_tokens) or None
    return Answer(check_vectors(target, job, vectors), model, tokens_input=tokens)


def _numbers(embedding: str | list[float]) -> Any:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding, validate=True), "<f4")
    return embedding
