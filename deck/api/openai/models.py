"""/v1/models: the names that this caller's requests can give."""

from fastapi import APIRouter, Response

from contract.errors import NotFound
from contract.modules.asr import ASR
from contract.modules.chat import ANY_MODEL, CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.tts import TTS
from deck.alfred.chat_models import name_of
from deck.alfred.requests import Json
from deck.alfred.spaces import offers
from deck.api.door import Door, Entered, json_reply
from deck.api.openai import shapes
from deck.api.openai.exchange import contract_request
from deck.api.openapi.described import described

router = APIRouter(prefix="/v1/models")


def _models(door: Door) -> dict[str, Json]:
    alfred, health = door.alfred, door.alfred.services.health
    speech = alfred.plan(door.user, contract_request(door, ASR.name, {"type": "audio"}))
    texts = alfred.plan(door.user, contract_request(door, EMBEDDINGS.name, {"type": "text"}))
    owners = {"whisper-1": "deck"} if speech.candidates else {}
    if alfred.plan(door.user, contract_request(door, TTS.name, {"type": "text"})).candidates:
        owners["tts-1"] = "deck"
    chat = alfred.plan(door.user, contract_request(door, CHAT.name, {"type": "text"}))
    for each in chat.candidates:
        owners.setdefault(ANY_MODEL, "deck")
        owners.setdefault(name_of(each), each.target.provider)
    for each in texts.permitted:
        seen = health.of(each).model_id
        for name in offers(each.target) or ([seen] if seen else []):
            owners.setdefault(name, each.target.provider)
    owners |= dict.fromkeys(door.config.embedding_aliases, "deck")
    return {
        name: {"id": name, "object": "model", "created": 0, "owned_by": owner}
        for name, owner in owners.items()
    }


@router.get("")
@described(gives=shapes.OpenAiModels)
async def models(door: Entered) -> Response:
    return json_reply({"object": "list", "data": list(_models(door).values())})


@router.get("/{name:path}")
@described(gives=shapes.OpenAiModel)
async def model(door: Entered, name: str) -> Response:
    if found := _models(door).get(name):
        return json_reply(found)
    raise NotFound("No such model", code="MODEL_NOT_FOUND")
