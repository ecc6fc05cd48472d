"""Embeddings."""

import base64
from typing import Any

import numpy as np

from contract.base import Count
from contract.modules.embeddings import Vectors
from providers.base import Answer, EmbeddingJob, Target
from providers.catalogue import space_of
from providers.commercial.route import Route
from providers.replies import Reply, check_vectors, invalid, parse


class _Item(Reply):
    index: int
    embedding: str | list[float]
    """Some servers send numbers although base64 was asked for."""


class _Usage(Reply):
    prompt_tokens: Count | None = None


class _Embedded(Reply):
    data: list[_Item]
    usage: _Usage | None = None


def fields(job: EmbeddingJob) -> dict[str, Any]:
    shortened = {"dimensions": job.options.dimensions} if job.options.dimensions else {}
    return {"input": job.texts, "encoding_format": "base64", **shortened}


async def send(litellm: Any, route: Route, job: EmbeddingJob) -> None:
    arguments = route.arguments(by_sdk=route.provider == "openai")
    # LiteLLM otherwise refuses `dimensions` for every model but OpenAI's own.
    allowed = {"allowed_openai_params": ["dimensions"]} if job.options.dimensions else {}
    await litellm.aembedding(**arguments, **fields(job), **allowed)


def answer(target: Target, route: Route, job: EmbeddingJob, reply: object) -> Answer:
    return answer_of(route.model, target, job, reply)


def answer_of(model: str, target: Target, job: EmbeddingJob, reply: object) -> Answer:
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
    vectors = Vectors(embeddings=matrix.tolist(), dimensions=matrix.shape[1], space=space)
    # A count of zero means that the server does not count tokens, so it is recorded as unknown.
    tokens = (embedded.usage and embedded.usage.prompt_tokens) or None
    return Answer(check_vectors(target, job, vectors), model, tokens_input=tokens)


def _numbers(embedding: str | list[float]) -> Any:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding, validate=True), "<f4")
    return embedding
