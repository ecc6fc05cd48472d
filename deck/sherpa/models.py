"""Sherpa's calls to models. They go through Alfred, as the user whose content they carry.

All count as background work. That includes a search's query, whose vector is of use only beside
those of the memories.
"""

from dataclasses import dataclass
from typing import Any

import orjson

from contract.base import Mode, Sensitivity
from contract.errors import DeckError, InvalidOutput, NotFound
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.payload import sha256_of
from deck.alfred.alfred import Alfred
from deck.alfred.requests import Json, build_request
from deck.sherpa.care import Care
from ledger.users import User

ANSWER_TTL_MS = 60_000


@dataclass(frozen=True)
class Space:
    name: str
    dimensions: int


@dataclass(frozen=True)
class Embedded:
    space: Space
    vectors: list[str]
    """As pgvector reads them."""


def _request(module: str, content: object, options: Json, care: Care, ttl_ms: int | None) -> Json:
    """Alfred keeps no copy, so that nothing of a memory stays behind once it is forgotten."""
    compact = orjson.dumps(content)
    payload = {"type": "structured", "content": compact.decode(), "options": options}
    request = build_request(
        module,
        payload | {"content_hash": sha256_of(compact)},
        mode=care.mode if care.mode is Mode.SELF_HOSTED else None,
        sensitivity=care.sensitivity,
    )
    request["envelope"]["ttl_ms"] = ttl_ms
    return request | {
        "storage": {"input_location": "client_side", "output_location": "client_side"}
    }


class Models:
    def __init__(self, alfred: Alfred) -> None:
        self._alfred = alfred

    def may_embed(self, user: User, care: Care, model: str | None) -> bool:
        return self._has_target(user, _request(EMBEDDINGS.name, [], {"model": model}, care, None))

    def no_embedder(self, user: User, model: str | None) -> NotFound:
        """The error for when not even LOW content may be embedded."""
        request = _request(EMBEDDINGS.name, [], {"model": model}, Care(Sensitivity.LOW), None)
        hint = self._alfred.plan(user, request, background=True).background_hint
        return NotFound(f"No permitted target runs {model or 'an embedding model'}{hint}")

    def may_ask(self, user: User, care: Care) -> bool:
        """Whether the owner has set up a language model that may see such content."""
        return self._has_target(user, self._chat({}, {}, care))

    async def embed(
        self,
        user: User,
        texts: list[str],
        care: Care,
        space: Space | str | None,
        role: str = "document",
        ttl_ms: int | None = None,
    ) -> Embedded:
        """Given a space or a model's name, only that answers. Otherwise the owner's usual model."""
        options = {"model": space.name if isinstance(space, Space) else space, "role": role}
        data = await self._data(user, _request(EMBEDDINGS.name, texts, options, care, ttl_ms))
        used = Space(data["space"], data["dimensions"])
        if isinstance(space, Space) and used != space:
            raise InvalidOutput(f"{used.name} answered with {used.dimensions} dimensions instead")
        if not all(map(any, data["embeddings"])):
            raise InvalidOutput(f"{used.name} gave a vector of zeros")
        return Embedded(used, [orjson.dumps(each).decode() for each in data["embeddings"]])

    async def ask(self, user: User, care: Care, instruction: str, text: str, schema: Json) -> Json:
        messages = {"messages": [{"role": "user", "content": text}]}
        request = self._chat(messages, {"response_schema": schema, "max_tokens": 1000}, care)
        data = await self._data(user, request | {"context": {"system_instruction": instruction}})
        if not isinstance(data["parsed"], dict):
            raise InvalidOutput("The language model gave no answer")
        return data["parsed"]

    def _chat(self, messages: Json, options: Json, care: Care) -> Json:
        options = options | {"use_default_model": False}
        return _request(CHAT.name, messages, options, care, ANSWER_TTL_MS)

    def _has_target(self, user: User, request: Json) -> bool:
        try:
            return bool(self._alfred.plan(user, request, background=True).candidates)
        except DeckError:
            return False

    async def _data(self, user: User, request: Json) -> dict[str, Any]:
        reply = await self._alfred.execute(user, request, background=True)
        if reply.error or reply.response.result is None:
            raise reply.error or InvalidOutput("The model gave no result")
        return reply.response.result.data
