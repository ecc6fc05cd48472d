"""/v1/models: the names that this caller's requests can give."""

from typing import Literal

from fastapi import APIRouter

from contract.base import Record
from contract.errors import NotFound
from contract.modules.asr_engine import ASR
from contract.modules.chat import ANY_MODEL, CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.tts_engine import TTS
from deck.api.openai.exchange import contract_request
from deck.api.openapi.described import described
from deck.modules.chat.models import name_of
from deck.modules.embeddings.spaces import offers
from deck.web.caller import Authenticated, Caller

router = APIRouter(prefix="/v1/models", tags=["OpenAI"])


class OpenAiModel(Record):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str


class OpenAiModels(Record):
    object: Literal["list"] = "list"
    data: list[OpenAiModel]


def _models(caller: Caller) -> dict[str, OpenAiModel]:
    alfred, health = caller.alfred, caller.parts.services.health
    speech = alfred.plan(caller.user, contract_request(caller, ASR.name, {"type": "audio"}))
    texts = alfred.plan(caller.user, contract_request(caller, EMBEDDINGS.name, {"type": "text"}))
    owners = {"whisper-1": "deck"} if speech.candidates else {}
    if alfred.plan(caller.user, contract_request(caller, TTS.name, {"type": "text"})).candidates:
        owners["tts-1"] = "deck"
    chat = alfred.plan(caller.user, contract_request(caller, CHAT.name, {"type": "text"}))
    for each in chat.candidates:
        owners.setdefault(ANY_MODEL, "deck")
        owners.setdefault(name_of(each), each.target.provider)
    for each in texts.permitted:
        seen = health.of(each).model_id
        for name in offers(each.target) or ([seen] if seen else []):
            owners.setdefault(name, each.target.provider)
    owners |= dict.fromkeys(caller.config.embedding_aliases, "deck")
    return {name: OpenAiModel(id=name, owned_by=owner) for name, owner in owners.items()}


@router.get("")
@described(fails=[403])
async def list_models(caller: Authenticated) -> OpenAiModels:
    """List the model names that your requests can give."""
    return OpenAiModels(data=list(_models(caller).values()))


@router.get("/{name:path}")
@described(
    fails=[403, 404],
    parameters={"name": {"description": "An id from /v1/models", "example": "whisper-1"}},
)
async def get_model(caller: Authenticated, name: str) -> OpenAiModel:
    """Get one model."""
    if found := _models(caller).get(name):
        return found
    raise NotFound("No such model", code="MODEL_NOT_FOUND")
