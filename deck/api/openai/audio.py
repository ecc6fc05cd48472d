"""/v1/audio/transcriptions and /v1/audio/translations."""

import zlib
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, BeforeValidator

from contract.base import OmittedIfNone, Record, validate
from contract.errors import BadInput
from contract.languages import LANGUAGE_NAMES
from contract.modules.asr_engine import ASR, Segment, Transcript
from deck.api.openai.exchange import answer, contract_request
from deck.api.openai.form import read_form
from deck.api.openapi.described import BYTES, RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, Caller, json_reply
from media.audio.subtitles import srt, vtt

router = APIRouter(prefix="/v1/audio", tags=["OpenAI"])

Task = Literal["transcribe", "translate"]
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class TranscriptionForm(BaseModel):
    """`model` is ignored with any other field: the owner's policy picks the model."""

    language: str | None = None
    languages: Annotated[list[str], _OneOrMore] = []
    prompt: str | None = None
    temperature: float = 0
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    timestamp_granularities: Annotated[list[Literal["word", "segment"]], _OneOrMore] = []
    stream: bool = False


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


class OpenAiTranscript(Record):
    """The optional fields come with `verbose_json`."""

    text: str
    model: str | None
    task: OmittedIfNone[Task] = None
    language: OmittedIfNone[str] = None
    duration: OmittedIfNone[float] = None
    segments: OmittedIfNone[list[OpenAiSegment]] = None
    words: OmittedIfNone[list[OpenAiWord]] = None


_takes_a_recording = described(
    TranscriptionForm,
    example={"file": "The recording's bytes", "language": "es", "response_format": "verbose_json"},
    media_type="multipart/form-data",
    body={"properties": {"file": BYTES}, "required": ["file"]},
    content={kind: {"schema": {"type": "string"}} for kind in ("text/plain", "text/vtt")},
    fails=RUNS_A_MODULE,
)


@router.post("/transcriptions", response_model=OpenAiTranscript)
@_takes_a_recording
async def create_transcription(caller: Admitted) -> Response:
    """Turn speech into text.

    The owner's policy picks the model, so `model` is ignored. Send a list's items as `name[]`.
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
    form = TranscriptionForm()

    async def read() -> Json:
        nonlocal form
        blob, fields = await read_form(caller)
        form = validate(
            TranscriptionForm, {name: value for name, value in fields.items() if value != ""}
        )
        if form.stream:
            raise BadInput("DECK does not stream transcripts: leave `stream` off")
        options = {
            "task": task,
            "language": form.language or (form.languages[0] if len(form.languages) == 1 else None),
            "prompt": form.prompt,
            "temperature": form.temperature,
            "segment_timestamps": form.response_format not in ("json", "text"),
            "word_timestamps": "word" in form.timestamp_granularities,
        }
        payload = {"type": "audio", "content_hash": blob.sha256, "options": options}
        return contract_request(caller, ASR.name, payload, blob.ref)

    reply = await caller.execute(read())
    return answer(reply, lambda data: _render(data, form, task, reply.response.metadata.model_id))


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
