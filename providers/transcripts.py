"""Other services' speech results, which all resemble Whisper's, as a Transcript."""

import math
from bisect import bisect_right
from itertools import groupby, pairwise
from typing import Any

from pydantic import AliasChoices, Field

from contract.base import Notice
from contract.errors import Unsupported
from contract.languages import language_code
from contract.loops import has_loop, said_once
from contract.modules.asr_engine import Gap, Transcript
from providers.base import Answer, SpeechJob, Target
from providers.replies import Reply, check_transcript, parse

_LOOPED = "The model repeated itself in place of some of this speech"
_PAUSE_S = 1.0
_LONGEST_SEGMENT_S = 15
_SENTENCE_ENDS = tuple(".?!\N{IDEOGRAPHIC FULL STOP}\uff01\uff1f")
_WRITTEN_WITHOUT_SPACES = ("zh", "yue", "ja", "th", "lo", "my", "km")


class _Timed(Reply):
    start: float
    end: float

    def times(self) -> dict[str, float]:
        """Alignment can be a little off, which is no reason to discard a transcript."""
        start, end = self.start, self.end
        return {
            "start": 0 if -1 < start < 0 else start,
            "end": start if start - 1 < end < start else end,
        }


class ServiceWord(_Timed):
    word: str = Field(validation_alias=AliasChoices("word", "text"))
    type: str = "word"
    """ElevenLabs also lists spaces and sounds."""


class ServiceSegment(_Timed):
    text: str
    avg_logprob: float | None = None
    no_speech_prob: float | None = None

    @property
    def is_silence(self) -> bool:
        """Whisper's own rule: probably no speech, and little faith in the words."""
        return (self.no_speech_prob or 0) > 0.6 and (self.avg_logprob or 0) < -1


class _Language(Reply):
    code: str


class ServiceTranscript(Reply):
    """OpenAI's names come first, then those of ElevenLabs and of RunPod's stock worker."""

    text: str = Field(validation_alias=AliasChoices("text", "transcription"))
    language: str | None = Field(
        default=None,
        validation_alias=AliasChoices("language", "language_code", "detected_language"),
    )
    languages: list[_Language] | None = None
    segments: list[ServiceSegment] | None = None
    words: list[ServiceWord] | None = Field(
        default=None, validation_alias=AliasChoices("words", "word_timestamps")
    )


def speech_answer(target: Target, job: SpeechJob, heard: ServiceTranscript, model: str) -> Answer:
    options = job.options
    named = heard.language or (heard.languages[0].code if heard.languages else "")
    language = options.language or language_code(named)
    space = "" if language in _WRITTEN_WITHOUT_SPACES and options.task == "transcribe" else " "
    words = [word for word in heard.words or () if word.type == "word" and word.word.strip()]
    if not heard.segments and len(written := heard.text.split()) == len(words):
        # Deepgram's timed words lack the capitals and the punctuation that its text has.
        words = [
            word.model_copy(update={"word": w}) for word, w in zip(words, written, strict=True)
        ]
    segments = heard.segments or _sentences(words, space)
    warnings: tuple[Notice, ...] = ()
    if heard.text.strip():
        if (options.word_timestamps and not words) or (options.segment_timestamps and not segments):
            raise Unsupported(f"{target.name} left out the timestamps that were asked for")
        if not segments:
            segments = [ServiceSegment(start=0, end=job.seconds, text=heard.text)]
            message = f"{model} gives no times, so one segment spans all that it was sent"
            warnings = (Notice(code="NO_TIMESTAMPS", message=message),)

    spoken: list[dict[str, Any]] = []
    for segment, own in zip(segments, _place(words, segments), strict=True):
        if segment.text.strip() and not segment.is_silence:
            timed = [{"word": word.word, **word.times()} for word in own]
            spoken.append(
                segment.model_dump()
                | segment.times()
                | {"words": timed if options.wants_words else None}
            )
    text = heard.text
    if len(spoken) < len(segments) or not text.strip():
        text = space.join(segment["text"].strip() for segment in spoken)
    data = {
        "text": text,
        "language": language if spoken else options.language,
        "duration_s": job.seconds,
        "segments": spoken,
        "no_speech": not spoken,
    }
    transcript = check_transcript(target, job, parse(target, Transcript, data))
    if has_loop(transcript.text):
        _cut_loops(transcript, space)
    return Answer(transcript, model, confidence=_confidence(transcript), warnings=warnings)


def _cut_loops(transcript: Transcript, space: str) -> None:
    """A loop takes the place of what was said, so it becomes a gap. The words around it stay."""
    kept = []
    for _, alike in groupby(transcript.segments, lambda each: each.text.strip().lower()):
        run = list(alike)
        if has_loop(" ".join(each.text for each in run)):
            transcript.gaps.append(Gap(start=run[0].start, end=run[-1].end, reason=_LOOPED))
            run = [run[0].model_copy(update={"text": said_once(run[0].text), "words": None})]
        kept += run
    text = space.join(each.text.strip() for each in kept)
    if has_loop(text):  # It runs across segments that differ.
        transcript.gaps = [Gap(start=0, end=transcript.duration_s, reason=_LOOPED)]
    transcript.segments, transcript.text = kept, said_once(text)


def _place(words: list[ServiceWord], segments: list[ServiceSegment]) -> list[list[ServiceWord]]:
    """Give each word to the segment nearest its middle."""
    placed: list[list[ServiceWord]] = [[] for _ in segments]
    borders = [(a.end + b.start) / 2 for a, b in pairwise(segments)]
    for word in words:
        placed[bisect_right(borders, (word.start + word.end) / 2)].append(word)
    return placed


def _sentences(words: list[ServiceWord], space: str) -> list[ServiceSegment]:
    """Segments for a service that times only words."""
    segments: list[ServiceSegment] = []
    for word in words:
        last = segments[-1] if segments else None
        if (
            last is None
            or last.text.endswith(_SENTENCE_ENDS)
            or word.start - last.end > _PAUSE_S
            or word.end - last.start > _LONGEST_SEGMENT_S
        ):
            segments.append(ServiceSegment(start=word.start, end=word.end, text=word.word.strip()))
        else:
            last.text, last.end = last.text + space + word.word.strip(), word.end
    return segments


def _confidence(transcript: Transcript) -> float | None:
    """The geometric mean probability of a token, weighting each segment by its text."""
    scored = [
        (s.avg_logprob, len(s.text)) for s in transcript.segments if s.avg_logprob is not None
    ]
    length = sum(weight for _, weight in scored)
    if not length:
        return None
    return math.exp(min(sum(logprob * weight for logprob, weight in scored) / length, 0))
