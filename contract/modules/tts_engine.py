"""TTS_ENGINE: text to speech."""

import base64
import re
from typing import Literal, Self

from pydantic import Field, model_validator

from contract.base import Block, validate
from contract.errors import BadInput
from contract.languages import language_code
from contract.modules.base import Module, m_contract
from contract.modules.ocr_core import OCR
from contract.providers import fallbacks
from contract.request import Request
from contract.runtime.extras import Extra

SAMPLE_RATE = 24_000
MAX_CHARACTERS = 20_000
PIPER_VOICE = re.compile(r"([a-z]{2,3})_[A-Z]{2}-\w+-\w+")

AudioFormat = Literal["mp3", "opus", "aac", "flac", "wav", "pcm"]


class TtsOptions(Block):
    language: str | None = Field(
        default=None, description="Overrides context.lang. Empty: told from the text."
    )
    voice: str | None = Field(
        default=None,
        pattern=r"^\w[\w.-]{0,99}$",
        description="A Piper voice that the worker has, or an ElevenLabs voice id.",
    )
    format: AudioFormat = Field(default="mp3", description="pcm is 16-bit little-endian samples.")
    speed: float = Field(default=1, ge=0.25, le=4)


class Speech(Block):
    audio: str = Field(min_length=1, description="In base64. Mono, at 24 kHz.")
    format: AudioFormat
    duration_s: float = Field(gt=0)
    language: str | None

    @model_validator(mode="after")
    def _holds_audio(self) -> Self:
        if len(base64.b64decode(self.audio, validate=True)) % 2 and self.format == "pcm":
            raise ValueError("the audio ends in half a sample")
        return self


def tts_options(request: Request) -> TtsOptions:
    """The request's options, with the language of `context` or else of the named voice."""
    options = validate(TtsOptions, request.payload.options, "payload.options")
    tag = (options.language or request.context.lang or "").strip()
    language = language_code(tag)
    if language is None and tag.lower() not in ("", "auto"):
        raise BadInput(
            f"Unknown language {tag[:35]!r}: give a code such as es or en, or none",
            code="UNSUPPORTED_LANGUAGE",
        )
    if spoken := voice_language(options.voice or ""):
        if language not in (None, spoken):
            raise BadInput(
                f"That voice speaks {spoken}, not {language}", code="UNSUPPORTED_LANGUAGE"
            )
        language = spoken
    return options.model_copy(update={"language": language})


def voice_language(name: str) -> str | None:
    """`es` for es_ES-davefx-medium. None for a name that is not one of Piper's."""
    return language_code(name) if PIPER_VOICE.fullmatch(name) else None


TTS = Module(
    contract=m_contract(
        "TTS_ENGINE",
        ["text", "document", "image"],
        latency_ms=1000,
        chain=["TTS_LOCAL", *fallbacks("TTS_ENGINE", prefix="TTS")],
    ),
    options=TtsOptions,
    output=Speech,
    prefix="TTS",
    logged_options=("language", "format"),
    engine="worker.engines.voice.engine:Speaker",
    uses=(OCR,),
    work="deck.modules.tts_engine.work:TtsWork",
    extra=Extra("voice", ("piper",)),
    model_variable="WORKER_TTS_MODEL",
    component="tts",
    options_from=tts_options,
)
