"""Reading and checking what a target sent back."""

import json
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError

from contract.errors import InvalidOutput, Unsupported
from contract.modules.asr_engine import Span, Transcript
from contract.modules.embeddings import Vectors
from providers.base import EmbeddingJob, SpeechJob, Target

# Room for 2,048 vectors of 3,072 numbers written out in full.
MAX_REPLY_BYTES = 160_000_000
# Whisper pads audio to a whole window, and may time its last words anywhere in that.
_WINDOW_S = 30

M = TypeVar("M", bound=BaseModel)


class Reply(BaseModel):
    """Someone else's format, which may gain fields."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, hide_input_in_errors=True)


def invalid(target: Target, fault: str) -> InvalidOutput:
    return InvalidOutput(f"The reply of {target.name} is not valid: {fault}")


async def limited(
    target: Target, chunks: AsyncIterator[bytes], most: int | None = None
) -> AsyncIterator[bytes]:
    size, most = 0, most or MAX_REPLY_BYTES
    async for chunk in chunks:
        size += len(chunk)
        if size > most:
            raise invalid(target, f"it is larger than {most:,} bytes")
        yield chunk


async def read_body(target: Target, chunks: AsyncIterator[bytes], most: int | None = None) -> bytes:
    return b"".join([chunk async for chunk in limited(target, chunks, most)])


def decode(target: Target, body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except ValueError:
        pass
    try:
        # Slower, but reads half a surrogate pair, which is then cleaned out of the text.
        return json.loads(body)
    except (ValueError, RecursionError):
        raise invalid(target, "it is not JSON") from None


def parse(target: Target, model: type[M], value: object) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors(include_input=False, include_url=False)[0]
    # An unknown field's name is not repeated, since it is the target's text and may hold content.
    known = fault["loc"][:-1] if fault["type"] == "extra_forbidden" else fault["loc"]
    where = ".".join(map(str, known)) or model.__name__
    raise invalid(target, f"{where}: {fault['msg']}")


def check_transcript(target: Target, job: SpeechJob, transcript: Transcript) -> Transcript:
    """The transcript, with every time inside the audio."""
    words = [word for segment in transcript.segments for word in segment.words or ()]
    spans: list[Span] = [*transcript.segments, *words]
    if max([transcript.duration_s, *(span.end for span in spans)]) > job.seconds + _WINDOW_S:
        raise invalid(target, "its times lie far outside the audio")
    if transcript.text and not transcript.segments:
        raise invalid(target, "it has text but no segments")
    for span in spans:
        span.start, span.end = min(span.start, job.seconds), min(span.end, job.seconds)
    transcript.duration_s = job.seconds
    return transcript


def check_vectors(target: Target, job: EmbeddingJob, vectors: Vectors) -> Vectors:
    if len(vectors.embeddings) != len(job.texts):
        raise invalid(target, f"{len(vectors.embeddings)} vectors for {len(job.texts)} texts")
    if not all(any(vector) for vector in vectors.embeddings):
        raise invalid(target, "a vector is all zeros")
    if job.options.dimensions not in (None, vectors.dimensions):
        raise Unsupported(
            f"{target.name} gave {vectors.dimensions} dimensions, not {job.options.dimensions}"
        )
    return vectors
