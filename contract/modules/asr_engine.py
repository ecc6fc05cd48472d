"""ASR_ENGINE: speech to text."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from contract.base import Block, Fraction, OmittedIfNone, Positive, validate
from contract.boundary import clean_text
from contract.errors import BadInput
from contract.languages import language_code
from contract.modules.base import Module, QualityBaseline, m_contract
from contract.providers import fallbacks
from contract.request import Request

MAX_PROMPT_CHARACTERS = 4000
MAX_SPEAKERS = 26

Seconds = Annotated[float, Field(ge=0)]
Spoken = Annotated[str, AfterValidator(clean_text), AfterValidator(str.strip)]
OmittedIfFalse = Annotated[bool, Field(exclude_if=lambda value: not value)]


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
    # These are sent only when set, since an older worker refuses an option that it does not know.
    speakers: OmittedIfFalse = Field(default=False, description="Say who spoke each segment.")
    num_speakers: OmittedIfNone[Annotated[int, Field(ge=1, le=MAX_SPEAKERS)]] = Field(
        default=None, description="How many people speak, if you know. It implies `speakers`."
    )
    track: OmittedIfNone[Positive] = Field(
        default=None, description="Hear only this audio track, counted from 1. Empty: all of them."
    )
    voice_key: SkipJsonSchema[OmittedIfNone[str]] = Field(
        default=None, pattern=r"^[A-Za-z0-9_-]{43}=$", repr=False
    )
    """With it, the daemon asks a worker for voices in place of words. See contract/voices.py."""

    @property
    def wants_words(self) -> bool:
        """Word times also show where in a segment the speaker changes."""
        return self.word_timestamps or (self.speakers and self.task == "transcribe")

    @model_validator(mode="after")
    def _a_count_asks_for_speakers(self) -> Self:
        if self.num_speakers:
            self.speakers = True
        return self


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
    language: str | None = Field(default=None, description="Spoken in it. Null when not known.")
    model: OmittedIfNone[str] = Field(default=None, description="The model that wrote it.")
    speaker: OmittedIfNone[str] = Field(
        default=None, description="A, B and so on, by who speaks first. Only when asked for."
    )
    doubtful: OmittedIfFalse = Field(
        default=False, description="The model was unsure, and no other could check it."
    )


class Gap(Span):
    reason: str


class SpeakerTurn(Span):
    speaker: str


class Transcript(Block):
    text: Spoken
    language: str | None = Field(description="The commonest language. Null when not known.")
    duration_s: Seconds
    segments: list[Segment]
    no_speech: bool = False
    gaps: list[Gap] = Field(default=[], description="What a PARTIAL transcript lacks.")
    models: list[str] = Field(default=[], description="Every model that listened.")
    turns: OmittedIfNone[list[SpeakerTurn]] = Field(
        default=None, description="With `speakers`: who speaks when, also over someone else."
    )


def commonest_language(segments: Iterable[Segment]) -> str | None:
    """The one that is spoken for longest."""
    seconds: dict[str, float] = defaultdict(float)
    for segment in segments:
        if segment.language:
            seconds[segment.language] += segment.end - segment.start
    return max(seconds, key=seconds.__getitem__, default=None)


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
        chain=["ASR_FASTER_WHISPER", *fallbacks("ASR_ENGINE", prefix="ASR")],
        quality=QualityBaseline(min_confidence=0.4, expected_confidence=0.75),
    ),
    options=AsrOptions,
    output=Transcript,
    prefix="ASR",
    logged_options=("language", "task"),
    engine="worker.engines.speakers.engine:TranscriberWithVoices",
    routing="deck.modules.asr_engine.routing:SpeechRouting",
    work="deck.modules.asr_engine.work:SpeechWork",
    bad_input_codes=("INVALID_AUDIO", "NO_AUDIO_TRACK", "TRUNCATED_AUDIO"),
    model_variable="WORKER_ASR_MODEL",
    component="asr",
    options_from=asr_options,
)
