"""/v1/embeddings."""

import asyncio
import base64
import struct
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from contract.base import Record, validate
from contract.modules.embeddings import EMBEDDINGS
from deck.api.openai.exchange import OpenAiUsage, answer, contract_request
from deck.api.openai.tokens import texts_of
from deck.api.openapi.described import RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, json_reply

router = APIRouter(prefix="/v1", tags=["OpenAI"])


class EmbeddingRequest(BaseModel):
    input: str | list[Any] = ""
    model: str | None = None
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None


class OpenAiEmbedding(Record):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class OpenAiEmbeddings(Record):
    object: Literal["list"]
    model: str
    data: list[OpenAiEmbedding]
    usage: OpenAiUsage


@router.post("/embeddings", response_model=OpenAiEmbeddings)
@described(
    EmbeddingRequest,
    example={"input": ["la factura de marzo"]},
    body={"required": ["input"]},
    fails=RUNS_A_MODULE,
)
async def create_embeddings(caller: Admitted) -> Response:
    """Turn texts into vectors.

    Only the named `model` may answer. Arrays of OpenAI's tokens are turned back into text.
    """
    body = EmbeddingRequest()

    async def read() -> Json:
        nonlocal body
        body = validate(EmbeddingRequest, await caller.json())
        texts = [body.input] if isinstance(body.input, str) else body.input
        if texts and isinstance(texts[0], int | list):
            arrays = texts if isinstance(texts[0], list) else [texts]
            texts = await asyncio.to_thread(texts_of, arrays, caller.config.limits.json_mb)
        options = {"model": body.model or None, "dimensions": body.dimensions}
        payload = {"type": "structured", "content": texts, "options": options}
        return contract_request(caller, EMBEDDINGS.name, payload)

    reply = await caller.execute(read())

    def render(data: Json) -> Response:
        vectors = data["embeddings"]
        if body.encoding_format == "base64":
            pack = struct.Struct(f"<{data['dimensions']}f").pack
            vectors = [base64.b64encode(pack(*vector)).decode() for vector in vectors]
        tokens = reply.response.quality.tokens_input
        # As plain dicts: Alfred has checked every number, and the model would do so again.
        return json_reply(
            {
                "object": "list",
                "model": data["space"],
                "data": [
                    {"object": "embedding", "index": index, "embedding": vector}
                    for index, vector in enumerate(vectors)
                ],
                "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
            }
        )

    return answer(reply, render)
