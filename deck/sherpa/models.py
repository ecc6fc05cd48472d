"""Sherpa's calls to models. They go through Alfred, as the user whose content they carry.

All count as background work. That includes a search's query, whose vector is of use only beside
those of the memories.
"""

from dataclasses import dataclass
from typing import Any

import orjson

from contract.base import Mode
from contract.errors import DeckError, InvalidOutput, NotFound
from contract.modules.embeddings import EMBEDDINGS
from deck.alfred.alfred import Alfred
from deck.alfred.handling import Handling
from deck.modules.chat.questions import Question
from deck.requests import Json, build_unstored_request
from ledger.users import User

ANSWER_TTL_MS = 60_000


@dataclass(frozen=True)
class Space:
    """An embedding model. Only vectors of one space can be compared."""

    name: str
    dimensions: int


@dataclass(frozen=True)
class Embedded:
    space: Space
    vectors: list[str]
    """As pgvector reads them."""


def _embedding(
    texts: list[str], options: Json, handling: Handling, ttl_ms: int | None = None
) -> Json:
    """Alfred keeps no copy, so that nothing of a memory stays behind once it is forgotten."""
    request = build_unstored_request(EMBEDDINGS.name, texts, options, **_terms(handling))
    request["envelope"]["ttl_ms"] = ttl_ms
    return request


def _terms(handling: Handling) -> dict[str, str | None]:
    mode = Mode.SELF_HOSTED if handling.self_hosted_only else None
    return {"mode": mode, "sensitivity": handling.sensitivity}


class Models:
    def __init__(self, alfred: Alfred) -> None:
        self._alfred = alfred

    def may_embed(self, user: User, handling: Handling, model: str | None) -> bool:
        return self._has_target(user, _embedding([], {"model": model}, handling))

    def no_embedder(self, user: User, model: str | None) -> NotFound:
        """The error for when not even LOW content may be embedded."""
        request = _embedding([], {"model": model}, Handling())
        hint = self._alfred.plan(user, request, background=True).background_hint
        return NotFound(f"No permitted target runs {model or 'an embedding model'}{hint}")

    def may_ask(self, user: User, handling: Handling) -> bool:
        """Whether the owner has set up a language model that may see such content."""
        return self._has_target(user, Question("", "", None).request(**_terms(handling)))

    async def embed(
        self,
        user: User,
        texts: list[str],
        handling: Handling,
        space: Space | str | None,
        role: str = "document",
        ttl_ms: int | None = None,
    ) -> Embedded:
        """Given a space or a model's name, only that answers. Otherwise the owner's usual model."""
        options = {"model": space.name if isinstance(space, Space) else space, "role": role}
        data = await self._data(user, _embedding(texts, options, handling, ttl_ms))
        used = Space(data["space"], data["dimensions"])
        if isinstance(space, Space) and used != space:
            raise InvalidOutput(f"{used.name} answered with {used.dimensions} dimensions instead")
        if not all(map(any, data["embeddings"])):
            raise InvalidOutput(f"{used.name} gave a vector of zeros")
        return Embedded(used, [orjson.dumps(each).decode() for each in data["embeddings"]])

    async def ask(self, user: User, handling: Handling, question: Question) -> Json:
        request = question.request(**_terms(handling))
        request["envelope"]["ttl_ms"] = ANSWER_TTL_MS
        data = await self._data(user, request)
        if not isinstance(data["parsed"], dict):
            raise InvalidOutput("The language model gave no answer")
        return data["parsed"]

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
