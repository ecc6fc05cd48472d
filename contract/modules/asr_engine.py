"""ASR_ENGINE: speech to text."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from contract.base import Block, Fraction, validate
from contract.boundary import clean_text
from contract.errors import BadInput
from contract.languages import language_code
from contract.modules.base import Module, QualityBaseline, m_contract
from contract.request import Request

MAX_PROMPT_CHARACTERS = 4000

Seconds = Annotated[float, Field(ge=0)]
Spoken = Annotated[str, AfterValidator(clean_text), AfterValidator(str.strip)]


class AsrOptions(Block):
    language: str | None = Field(default=None, description="Overrides context.lang. Empty: detect.")
    task: Literal["transcribe", "translate"] = Field(
        default="transcribe", description="`translate` gives English text."
    )
    prompt: str | None = Field(
        default=None,
        max_length=MAX_PROMPT_CHARACTERS,
        description="Names and terms to spell rightly. Vocabulary datasets are added to it.",
    )
    segment_timestamps: bool = Field(
        default=False, description="Use only models that time their segments."
    )
    word_timestamps: bool = False
    temperature: Fraction = 0


class Span(Block):
    start: Seconds
    end: Seconds

    @model_validator(mode="after")
    def _ends_after_start(self) -> Self:
        if self.end < self.start:
            raise ValueError("ends before it starts")
        return self


class Word(Span):
    word: Spoken
    probability: Fraction | None = None


class Segment(Span):
    text: Spoken
    words: list[Word] | None = None
    avg_logprob: float | None = None
    no_speech_prob: Fraction | None = None


class Gap(Span):
    reason: str


class Transcript(Block):
    text: Spoken
    language: str | None = Field(description="The spoken language. Null when it is not known.")
    duration_s: Seconds
    segments: list[Segment]
    no_speech: bool = False
    gaps: list[Gap] = Field(default=[], description="What a PARTIAL transcript lacks.")


def asr_options(request: Request) -> AsrOptions:
    """The request's options, with its language and vocabulary folded in from `context`."""
    options = validate(AsrOptions, request.payload.options, "payload.options")
    terms = [options.prompt.strip()] if options.prompt else []
    for dataset in request.context.datasets:
        if dataset.tipo == "vocabulary":
            listed = dataset.contenido
            terms += re.split(r"[\r\n]+", listed) if isinstance(listed, str) else map(str, listed)
    prompt = ", ".join(term.strip() for term in terms if term.strip())
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise BadInput(f"The vocabulary may hold {MAX_PROMPT_CHARACTERS} characters at most")
    tag = request.context.lang if options.language is None else options.language
    language = _language(tag or "")
    return options.model_copy(update={"language": language, "prompt": prompt or None})


def _language(tag: str) -> str | None:
    if tag.strip().lower() in ("", "auto"):
        return None
    if code := language_code(tag):
        return code
    raise BadInput(
        f"Unknown language {tag[:35]!r}: give a code such as es or en, or none to detect it",
        code="UNSUPPORTED_LANGUAGE",
    )


ASR = Module(
    contract=m_contract(
        "ASR_ENGINE",
        ["audio"],
        latency_ms=3000,
        chain=["ASR_FASTER_WHISPER", "ASR_GROQ", "ASR_OPENAI", "ASR_ELEVENLABS"],
        quality=QualityBaseline(min_confidence=0.4, expected_confidence=0.75),
    ),
    options=AsrOptions,
    output=Transcript,
    prefix="ASR",
    logged_options=("language", "task"),
    engine="worker.engines.speech.transcriber:Transcriber",
    work="deck.modules.asr_engine.work:SpeechWork",
    bad_input_codes=("INVALID_AUDIO", "NO_AUDIO_TRACK", "TRUNCATED_AUDIO"),
    model_variable="WORKER_ASR_MODEL",
    component="asr",
    options_from=asr_options,
)
