"""Text to speech. Whatever a provider gives becomes plain samples, which DECK joins and encodes."""

import asyncio
import base64
import io
import re

from contract.base import Notice
from contract.modules.tts_engine import PIPER_VOICE, SAMPLE_RATE, Speech, TtsOptions
from providers.base import Answer, ModuleJob, Target
from providers.commercial.prices import listed_usd
from providers.commercial.route import Json, Route
from providers.replies import invalid, read_body

# ElevenLabs' Talia. The voices that LiteLLM gives OpenAI's names to are retired.
DEFAULT_VOICE = "OZ0L6eISlOejga3XjDFt"
# For the others, LiteLLM maps OpenAI's names to the provider's own.
_DEFAULT_VOICES = {"elevenlabs": DEFAULT_VOICE, "gemini": "Kore", "groq": "autumn"}
# The names that a provider would refuse, as it would a Piper voice's.
_VOICE_NAMES = {"elevenlabs": r"[A-Za-z0-9]{20}", "gemini": r"[A-Z][a-z]+"}
_FILE_FORMATS = "wav,mp3,flac,ogg"
# For an upper bound on a price: slow speech, and Gemini's rate of audio tokens.
_CHARACTERS_A_SECOND = 5
_TOKENS_A_SECOND = 25


async def ask(route: Route, job: ModuleJob) -> Answer:
    target, options = route.target, TtsOptions.model_validate(job.options)
    voice = _voice(route, options.voice)
    fields: Json = {"input": job.content.decode(), "voice": voice, "response_format": "wav"}
    if route.provider == "elevenlabs":
        samples = await _ask_elevenlabs(route, fields, options.language)
    elif route.provider == "gemini":
        samples = await _ask_gemini(route, fields["input"], voice)
    else:
        samples = await asyncio.to_thread(_samples, target, await _ask_for_file(route, fields))
    if not samples or len(samples) % 2:
        raise invalid(target, "its audio is empty or cut short")
    speech = Speech(
        audio=base64.b64encode(samples).decode(),
        format="pcm",
        duration_s=len(samples) / 2 / SAMPLE_RATE,
        language=options.language,
    )
    if options.voice in (None, voice):
        return Answer(speech, route.model)
    message = f"{target.name} has no such voice, so its default one spoke"
    notice = Notice(code="VOICE_SUBSTITUTED", message=message)
    return Answer(speech, route.model, warnings=(notice,))


def _voice(route: Route, named: str | None) -> str:
    provider = route.provider or ""
    if (
        named
        and re.fullmatch(_VOICE_NAMES.get(provider, ".+"), named)
        and not PIPER_VOICE.fullmatch(named)
    ):
        return named
    return route.target.voice or _DEFAULT_VOICES.get(provider, "alloy")


async def _ask_elevenlabs(route: Route, fields: Json, language: str | None) -> bytes:
    # Its other models tell the language from the text, and may refuse to be given one.
    told = {"language_code": language} if language and route.model.endswith("_v2_5") else {}
    fields = fields | {"response_format": f"pcm_{SAMPLE_RATE}", "extra_body": told}
    async with route.litellm(one_post=True) as (litellm, _):
        reply = (await litellm.aspeech(**route.arguments, **fields)).response
    # Any bytes would pass for samples, so the reply must say that it is audio.
    kind = reply.headers.get("content-type", "").lower()
    if not kind.startswith(("audio/", "application/octet-stream")) or "mpeg" in kind:
        raise invalid(route.target, "it is not the audio that was asked for")
    return bytes(reply.content)


async def _ask_gemini(route: Route, text: str, voice: str) -> bytes:
    """As a chat, since LiteLLM's own `aspeech` for it blocks a thread and ignores `api_base`."""
    async with route.litellm(one_post=True) as (litellm, _):
        reply = await litellm.acompletion(
            **route.arguments,
            messages=[{"role": "user", "content": text}],
            modalities=["audio"],
            audio={"voice": voice, "format": "pcm16"},
        )
        return base64.b64decode(reply.choices[0].message.audio.data)


async def _ask_for_file(route: Route, fields: Json) -> bytes:
    if route.provider is None:
        async with route.open("audio/speech", {"model": route.model, **fields}) as reply:
            return await read_body(route.target, reply.content.iter_any())
    async with route.litellm() as (litellm, _):
        return bytes((await litellm.aspeech(**route.arguments, **fields)).content)


def _samples(target: Target, file: bytes) -> bytes:
    import av

    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    try:
        with av.open(io.BytesIO(file), "r", options={"format_whitelist": _FILE_FORMATS}) as audio:
            frames = [each for frame in audio.decode(audio=0) for each in resampler.resample(frame)]
    except (av.FFmpegError, IndexError):
        raise invalid(target, "it is not the audio that was asked for") from None
    return b"".join(frame.to_ndarray().tobytes() for frame in [*frames, *resampler.resample(None)])


def price_usd(target: Target, model: str, job: ModuleJob, answer: Answer | None) -> float | None:
    characters = len(job.content.decode())
    if target.usd_per_million_characters is not None:
        return characters * target.usd_per_million_characters / 1_000_000
    seconds = characters / _CHARACTERS_A_SECOND + 1
    if answer and isinstance(answer.data, Speech):
        seconds = answer.data.duration_s
    return (
        listed_usd(target, model, input_cost_per_character=characters)
        or listed_usd(target, model, output_cost_per_second=seconds)
        or listed_usd(
            target,
            model,
            input_cost_per_token=len(job.content),
            output_cost_per_token=seconds * _TOKENS_A_SECOND,
        )
    )
