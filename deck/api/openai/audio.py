"""/v1/audio/transcriptions and /v1/audio/translations."""

import zlib
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, BeforeValidator, Field

from contract.base import OmittedIfNone, Record, validate
from contract.errors import BadInput
from contract.languages import LANGUAGE_NAMES
from contract.modules.asr_engine import ASR, Segment, Transcript
from contract.response import StatusCode
from deck.api.openai.exchange import (
    DONE,
    EVENTS,
    answer,
    contract_request,
    deck_headers,
    error_event,
    event,
    failure,
)
from deck.api.openai.form import read_form
from deck.api.openapi.described import BYTES, RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, Caller, json_reply
from deck.web.streaming import Running, Stream, started
from media.audio.subtitles import srt, vtt
from media.text.spacing import join_text

router = APIRouter(prefix="/v1/audio", tags=["OpenAI"])

Task = Literal["transcribe", "translate"]
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class TranscriptionForm(BaseModel):
    """`model` is ignored with any other field: the owner's policy picks the model."""

    language: str | None = None
    languages: Annotated[list[str], _OneOrMore] = []
    prompt: str | None = None
    temperature: float = 0
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    timestamp_granularities: Annotated[list[Literal["word", "segment"]], _OneOrMore] = []
    stream: bool = Field(default=False, description="Not with srt, vtt or verbose_json.")
    num_speakers: int | None = Field(default=None, description="DECK's own. Labels the speakers.")
    track: int | None = Field(default=None, description="DECK's own. The one audio track to hear.")


class OpenAiWord(Record):
    word: str
    start: float
    end: float


class OpenAiSegment(Record):
    id: int
    seek: int
    start: float
    end: float
    text: str
    tokens: list[int] = []
    temperature: float
    avg_logprob: float | None
    compression_ratio: float
    no_speech_prob: float | None


class OpenAiSpeakerSegment(Record):
    type: Literal["transcript.text.segment"] = "transcript.text.segment"
    id: str
    start: float
    end: float
    text: str
    speaker: str


class OpenAiTranscript(Record):
    """The optional fields come with `verbose_json`, and some with `diarized_json`."""

    text: str
    model: str | None
    task: OmittedIfNone[Task] = None
    language: OmittedIfNone[str] = None
    duration: OmittedIfNone[float] = None
    segments: OmittedIfNone[list[OpenAiSegment | OpenAiSpeakerSegment]] = None
    words: OmittedIfNone[list[OpenAiWord]] = None


_takes_a_recording = described(
    TranscriptionForm,
    example={"file": "The recording's bytes", "language": "es", "response_format": "verbose_json"},
    media_type="multipart/form-data",
    body={"properties": {"file": BYTES}, "required": ["file"]},
    content={kind: {"schema": {"type": "string"}} for kind in ("text/plain", "text/vtt")} | EVENTS,
    fails=RUNS_A_MODULE,
)


@router.post("/transcriptions", response_model=OpenAiTranscript)
@_takes_a_recording
async def create_transcription(caller: Admitted) -> Response:
    """Turn speech into text.

    The owner's policy picks the model, so `model` is ignored. Send a list's items as `name[]`.
    With `stream`, the text comes as server-sent events.
    """
    return await _speech(caller, "transcribe")


@router.post("/translations", response_model=OpenAiTranscript)
@_takes_a_recording
async def create_translation(caller: Admitted) -> Response:
    """Turn speech into English text.

    The owner's policy picks the model, so `model` is ignored. Send a list's items as `name[]`.
    """
    return await _speech(caller, "translate")


async def _speech(caller: Caller, task: Task) -> Response:
    form, trace_id = TranscriptionForm(), ""

    async def read() -> Json:
        nonlocal form, trace_id
        blob, fields = await read_form(caller)
        form = validate(
            TranscriptionForm, {name: value for name, value in fields.items() if value != ""}
        )
        if form.stream and form.response_format in ("srt", "vtt", "verbose_json"):
            raise BadInput("`stream` needs the response_format json, text or diarized_json")
        if fields.keys() & {"known_speaker_names", "known_speaker_references"}:
            raise BadInput("DECK does not recognise known speakers. It labels them A, B and so on")
        options = {
            "task": task,
            "language": form.language or (form.languages[0] if len(form.languages) == 1 else None),
            "prompt": form.prompt,
            "temperature": form.temperature,
            "segment_timestamps": form.response_format not in ("json", "text"),
            "word_timestamps": "word" in form.timestamp_granularities,
            "speakers": form.response_format == "diarized_json",
            "num_speakers": form.num_speakers,
            "track": form.track,
        }
        payload = {"type": "audio", "content_hash": blob.sha256, "options": options}
        request = contract_request(caller, ASR.name, payload, blob.ref)
        trace_id = request["envelope"]["trace_id"]
        return request

    with started(caller, read(), lambda: form.stream) as running:
        source = await running.first_source()
    if source:
        model = source.model_id or source.model
        headers = deck_headers(trace_id, source.tier, source.provider, model)
        return Stream(_events(running, form), running, headers)
    reply = running.reply
    if form.stream:
        return answer(reply, lambda _: Stream(_events(running, form), running))
    return answer(reply, lambda data: _render(data, form, task, reply.response.metadata.model_id))


async def _events(running: Running, form: TranscriptionForm) -> AsyncIterator[bytes]:
    sent = ""

    def delta(text: str, **more: str) -> bytes:
        nonlocal sent
        before, sent = sent, join_text([sent, text])
        return event({"type": "transcript.text.delta", "delta": sent[len(before) :], **more})

    async for part in running.parts():
        if part.text:
            yield delta(part.text)
    response = running.reply.response
    if response.result is None or response.status.code is StatusCode.PARTIAL:
        yield error_event(failure(running.reply))
        return
    transcript = Transcript.model_validate(response.result.data)
    if form.response_format == "diarized_json":
        for segment in _speaker_segments(transcript):
            yield delta(segment.text, segment_id=segment.id)
            yield event(segment)
    elif rest := transcript.text[len(sent) :].lstrip():
        yield delta(rest)
    yield event({"type": "transcript.text.done", "text": transcript.text})
    yield DONE


def _render(
    data: dict[str, Any], form: TranscriptionForm, task: Task, model: str | None
) -> Response:
    transcript = Transcript.model_validate(data)
    match form.response_format:
        case "text":
            return PlainTextResponse(f"{transcript.text}\n")
        case "srt":
            return PlainTextResponse(srt(transcript))
        case "vtt":
            return PlainTextResponse(vtt(transcript), media_type="text/vtt")
        case "diarized_json":
            diarized = OpenAiTranscript(
                task=task,
                duration=transcript.duration_s,
                text=transcript.text,
                model=model,
                segments=list(_speaker_segments(transcript)),
            )
            return json_reply(diarized)
        case "json":
            return json_reply(OpenAiTranscript(text=transcript.text, model=model))
    language = "en" if task == "translate" else transcript.language or ""
    verbose = OpenAiTranscript(
        task=task,
        language=LANGUAGE_NAMES.get(language, language),
        duration=transcript.duration_s,
        text=transcript.text,
        model=model,
        segments=[_segment(*each, form) for each in enumerate(transcript.segments)],
    )
    if "word" in form.timestamp_granularities:
        words = (word for segment in transcript.segments for word in segment.words or [])
        verbose.words = [OpenAiWord(**word.model_dump()) for word in words]
    return json_reply(verbose)


def _speaker_segments(transcript: Transcript) -> Iterator[OpenAiSpeakerSegment]:
    for number, each in enumerate(transcript.segments):
        # The field is required. A fallback that could not label them has left a warning.
        speaker = each.speaker or "unknown"
        yield OpenAiSpeakerSegment(
            id=f"seg_{number}", start=each.start, end=each.end, text=each.text, speaker=speaker
        )


def _segment(number: int, segment: Segment, form: TranscriptionForm) -> OpenAiSegment:
    text = segment.text.encode()
    return OpenAiSegment(
        id=number,
        seek=round(segment.start * 100),
        **segment.model_dump(exclude={"words", "text"}),
        # Clients join segments as they come, and Whisper's begin with a space.
        text=f" {segment.text}",
        temperature=form.temperature,
        compression_ratio=round(len(text) / len(zlib.compress(text)), 3),
    )
