"""/v1/models: the names that this caller's requests can give."""

from fastapi import APIRouter, Response

from contract.errors import NotFound
from contract.modules.asr import ASR
from contract.modules.chat import ANY_MODEL, CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.tts import TTS
from deck.alfred.requests import Json
from deck.api.openai import shapes
from deck.api.openai.exchange import contract_request
from deck.api.openapi.described import described
from deck.modules.chat.models import name_of
from deck.modules.embeddings.spaces import offers
from deck.web.caller import Authenticated, Caller, json_reply

router = APIRouter(prefix="/v1/models", tags=["OpenAI"])


def _models(caller: Caller) -> dict[str, Json]:
    alfred, health = caller.alfred, caller.alfred.services.health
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
    return {
        name: {"id": name, "object": "model", "created": 0, "owned_by": owner}
        for name, owner in owners.items()
    }


@router.get("", response_model=shapes.OpenAiModels)
@described(fails=[403])
async def list_models(caller: Authenticated) -> Response:
    """List the model names that your requests can give."""
    return json_reply({"object": "list", "data": list(_models(caller).values())})


@router.get("/{name:path}", response_model=shapes.OpenAiModel)
@described(
    fails=[403, 404],
    parameters={"name": {"description": "An id from /v1/models", "example": "whisper-1"}},
)
async def get_model(caller: Authenticated, name: str) -> Response:
    """Get one model."""
    if found := _models(caller).get(name):
        return json_reply(found)
    raise NotFound("No such model", code="MODEL_NOT_FOUND")
