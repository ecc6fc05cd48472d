"""/v1/audio/speech."""

import base64
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from contract.base import validate
from contract.errors import BadInput
from contract.modules.tts_engine import TTS, AudioFormat
from deck.api.openai.exchange import answer, contract_request
from deck.api.openapi.described import FILE, RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted

router = APIRouter(prefix="/v1/audio", tags=["OpenAI"])

_MEDIA_TYPES = {"mp3": "audio/mpeg", "opus": "audio/ogg"}


class CustomVoice(BaseModel):
    id: str


class SpeechRequest(BaseModel):
    """`model` and `instructions` are ignored. `language` is DECK's own."""

    input: str = ""
    voice: str | CustomVoice | None = None
    response_format: AudioFormat | None = None
    speed: float | None = None
    stream_format: Literal["audio", "sse"] | None = None
    language: str | None = None


@router.post("/speech")
@described(
    SpeechRequest,
    example={"input": "La reunión pasa a la tarde.", "response_format": "wav"},
    body={"required": ["input"]},
    content={
        "audio/mpeg": FILE,
        "audio/ogg": FILE,
        "audio/aac": FILE,
        "audio/flac": FILE,
        "audio/wav": FILE,
        "audio/pcm": FILE,
    },
    fails=RUNS_A_MODULE,
)
async def create_speech(caller: Admitted) -> Response:
    """Turn text into speech.

    `model` and `instructions` are ignored. `language` is DECK's own.
    """

    async def read() -> Json:
        body = validate(SpeechRequest, await caller.json())
        if body.stream_format == "sse":
            raise BadInput("DECK does not send speech as events: leave `stream_format` off")
        options = {
            "language": body.language,
            "voice": body.voice.id if isinstance(body.voice, CustomVoice) else body.voice or None,
            "format": body.response_format,
            "speed": body.speed,
        }
        given = {name: value for name, value in options.items() if value is not None}
        payload = {"type": "text", "content": body.input, "options": given}
        return contract_request(caller, TTS.name, payload)

    return answer(await caller.execute(read()), _render)


def _render(data: Json) -> Response:
    media_type = _MEDIA_TYPES.get(data["format"], f"audio/{data['format']}")
    return Response(base64.b64decode(data["audio"]), media_type=media_type)
