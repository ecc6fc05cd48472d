"""How each module's job is put to a provider."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from contract.modules.asr_engine import ASR
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.image_gen import IMAGE_GEN
from contract.modules.tts_engine import TTS
from providers.base import Answer, Target
from providers.commercial import chat, embeddings, images, speech, voice
from providers.commercial.route import Route


@dataclass(frozen=True)
class Adapter:
    ask: Callable[[Route, Any], Awaitable[Answer]]
    price_usd: Callable[[Target, str, Any, Answer | None], float | None]
    """The price for a model and a job. With no answer yet, the most that it can cost."""
    without_litellm: tuple[str, ...] = ()
    """The providers for which `ask` has no need of LiteLLM, though LiteLLM knows them."""


ADAPTERS = {
    ASR.name: Adapter(speech.ask, speech.price_usd),
    CHAT.name: Adapter(chat.ask, chat.price_usd),
    EMBEDDINGS.name: Adapter(embeddings.ask, embeddings.price_usd, embeddings.ASKED_DIRECTLY),
    IMAGE_GEN.name: Adapter(images.ask, images.price_usd, images.ASKED_DIRECTLY),
    TTS.name: Adapter(voice.ask, voice.price_usd),
}
