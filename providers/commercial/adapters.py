"""How each module's job is put to a provider."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from contract.errors import TargetFailure, Unsupported
from contract.modules.asr_engine import ASR
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.image_gen import IMAGE_GEN
from contract.modules.tts_engine import TTS
from providers.base import Answer, Target
from providers.chat import SchemaMismatch
from providers.commercial import chat, chat_replies, embeddings, images, prices, speech, voice
from providers.commercial.route import Route
from providers.replies import decode, read_body


async def read_json(target: Target, job: object, response: httpx.Response) -> Any:
    return decode(target, await read_body(target, response.aiter_bytes()))


@dataclass(frozen=True)
class Adapter:
    send: Callable[[Any, Route, Any], Awaitable[None]]
    """Makes the request for a job, through LiteLLM."""
    answer: Callable[[Target, Route, Any, Any], Answer]
    """Builds the answer from the job and from what `read` returned."""
    price_usd: Callable[[Target, str, Any, Answer | None], float | None]
    """The price for a model and a job. With no answer yet, the most that it can cost."""
    read: Callable[[Target, Any, httpx.Response], Awaitable[Any]] = read_json
    falls_back: Mapping[str, type[TargetFailure]] = field(default_factory=dict)
    """The codes with which an HTTP 400 is this model's failing, and not the input's."""
    follow: Callable[[Target, Any, httpx.AsyncHTTPTransport], Awaitable[Any]] | None = None
    """Fetches the result, for a provider whose first reply only says where it will be."""


ADAPTERS = {
    ASR.name: Adapter(speech.send, speech.answer, prices.speech_usd),
    EMBEDDINGS.name: Adapter(embeddings.send, embeddings.answer, prices.embeddings_usd),
    TTS.name: Adapter(voice.send, voice.answer, voice.price_usd, voice.read),
    IMAGE_GEN.name: Adapter(
        images.send,
        images.answer,
        images.price_usd,
        falls_back={"invalid_language": Unsupported},
        follow=images.follow,
    ),
    CHAT.name: Adapter(
        chat.send,
        chat_replies.answer,
        chat.price_usd,
        chat_replies.read,
        falls_back={
            # vLLM uses this one error type for anything that its model or its flags do not allow.
            "BadRequestError": Unsupported,
            "context_length_exceeded": Unsupported,
            "exceed_context_size_error": Unsupported,
            "unsupported_parameter": Unsupported,
            "unsupported_value": Unsupported,
            "json_validate_failed": SchemaMismatch,
            "tool_use_failed": SchemaMismatch,
        },
    ),
}
