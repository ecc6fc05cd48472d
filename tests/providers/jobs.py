"""Targets and jobs for the transports' tests."""

import io
from functools import cache
from typing import Any
from uuid import uuid4

import av
import numpy as np

from contract.base import Tier
from contract.modules.asr_engine import AsrOptions
from contract.modules.chat import ChatOptions, Message
from contract.modules.embeddings import EmbeddingOptions
from contract.modules.image_gen import IMAGE_GEN, PictureOptions
from contract.modules.tts_engine import TTS, TtsOptions
from providers.base import ChatJob, EmbeddingJob, ModuleJob, SpeechJob, Target, Timeouts

KEY = "sk-made-up-0123456789"
PRIVATE = "the-patient-is-called-Marisol"
AMPLE = Timeouts(run_s=120)


def endpoint(url: str, **changes: Any) -> Target:
    fields = {
        "name": "gpu",
        "tier": Tier.SELF_HOSTED,
        "protocol": "runpod",
        "provider": "runpod",
        "instance": "ASR_FASTER_WHISPER",
        "url": url,
        "key": KEY,
    }
    return Target(**fields | changes)


def provider(name: str, url: str, **changes: Any) -> Target:
    """`ollama` stands for any self-hosted server that speaks OpenAI's API."""
    if name == "ollama":
        fields = {"protocol": "openai", "model": "local/model", "key": None}
    else:
        fields = {"protocol": "litellm", "tier": Tier.EXTERNAL}
    return endpoint(url, name=name, provider=name, **fields | changes)


@cache
def silent_flac(seconds: float) -> bytes:
    output = io.BytesIO()
    with av.open(output, "w", format="flac") as file:
        stream = file.add_stream("flac", 16000, layout="mono")
        samples = np.zeros((1, round(seconds * 16000)), np.int16)
        frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
        frame.sample_rate = 16000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return output.getvalue()


def speech(seconds: float = 3, **options: Any) -> SpeechJob:
    return SpeechJob(uuid4(), silent_flac(seconds), seconds, AsrOptions(**options))


def texts(*given: str, **options: Any) -> EmbeddingJob:
    return EmbeddingJob(uuid4(), list(given or [PRIVATE]), EmbeddingOptions(**options))


def chat(listener: Any = None, **options: Any) -> ChatJob:
    messages = [Message(role="user", content=PRIVATE)]
    return ChatJob(uuid4(), messages, ChatOptions(**options), listener)


def voice(**options: Any) -> ModuleJob:
    return ModuleJob(uuid4(), TTS, "text", PRIVATE.encode(), TtsOptions(format="pcm", **options))


def picture() -> ModuleJob:
    return ModuleJob(uuid4(), IMAGE_GEN, "text", PRIVATE.encode(), PictureOptions(seed=1))
