"""Text to speech at ElevenLabs. It is asked for plain samples, which DECK joins and encodes."""

import base64
import re
from typing import Any

import httpx

from contract.base import Notice
from contract.modules.tts_engine import SAMPLE_RATE, Speech, TtsOptions
from providers.base import Answer, ModuleJob, Target
from providers.commercial import prices
from providers.commercial.route import Route
from providers.replies import invalid, read_body

# Talia. The voices that LiteLLM gives OpenAI's names to are retired from the end of 2026.
DEFAULT_VOICE = "OZ0L6eISlOejga3XjDFt"
_VOICE_ID = re.compile(r"[A-Za-z0-9]{20}")


async def send(litellm: Any, route: Route, job: ModuleJob) -> None:
    options = TtsOptions.model_validate(job.options)
    # Its other models tell the language from the text, and may refuse to be given one.
    told = options.language and route.model.endswith("_v2_5")
    await litellm.aspeech(
        **route.arguments(by_sdk=False),
        input=job.content.decode(),
        voice=_voice(options),
        response_format=f"pcm_{SAMPLE_RATE}",
        extra_body={"language_code": options.language} if told else {},
    )


async def read(target: Target, job: ModuleJob, response: httpx.Response) -> bytes:
    """Any bytes would pass for samples, so the reply must say that it is audio."""
    kind = response.headers.get("content-type", "").lower()
    samples = await read_body(target, response.aiter_bytes())
    if not kind.startswith(("audio/", "application/octet-stream")) or "mpeg" in kind:
        raise invalid(target, "it is not the audio that was asked for")
    if not samples or len(samples) % 2:
        raise invalid(target, "its audio is empty or cut short")
    return samples


def answer(target: Target, route: Route, job: ModuleJob, samples: bytes) -> Answer:
    options = TtsOptions.model_validate(job.options)
    speech = Speech(
        audio=base64.b64encode(samples).decode(),
        format="pcm",
        duration_s=len(samples) / 2 / SAMPLE_RATE,
        language=options.language,
    )
    if options.voice in (None, _voice(options)):
        return Answer(speech, route.model)
    message = f"{target.name} has no such voice, so its default one spoke"
    notice = Notice(code="VOICE_SUBSTITUTED", message=message)
    return Answer(speech, route.model, warnings=(notice,))


def price_usd(target: Target, model: str, job: ModuleJob, answer: Answer | None) -> float | None:
    rate = prices.listed_rate(target.provider, model, "input_cost_per_character")
    return rate and len(job.content.decode()) * rate


def _voice(options: TtsOptions) -> str:
    named = options.voice or ""
    return named if _VOICE_ID.fullmatch(named) else DEFAULT_VOICE
