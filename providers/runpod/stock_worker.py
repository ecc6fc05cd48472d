"""The dialect of RunPod's stock faster-whisper worker."""

import base64
import re
from typing import Any

from providers.base import Answer, SpeechJob, Target
from providers.replies import Reply, invalid, parse
from providers.transcripts import ServiceSegment, ServiceTranscript, speech_answer

_CUE = re.compile(r"^(\d+:\d\d:\d\d,\d+) --> (\d+:\d\d:\d\d,\d+)\n(.*)", re.MULTILINE)


class _Translated(Reply):
    translation: str


def job_input(target: Target, job: SpeechJob) -> dict[str, Any]:
    """Only keys that the worker knows: any other fails the job."""
    options = job.options
    given = {
        "audio_base64": base64.b64encode(job.flac).decode(),
        "model": _model(target, job),
        "language": options.language,
        "initial_prompt": options.prompt,
        "temperature": float(options.temperature),
        "word_timestamps": options.wants_words,
        # Off by default, and Whisper then invents words for silence.
        "enable_vad": True,
    }
    if options.task == "translate":
        # Its `segments` stay in the spoken language. Only subtitles time the translation.
        given |= {"translate": True, "translation": "srt"}
    return {key: value for key, value in given.items() if value is not None}


def answer(target: Target, job: SpeechJob, output: object) -> Answer:
    heard = parse(target, ServiceTranscript, output)
    # It translates without the voice filter, so the transcript says whether anyone spoke.
    if job.options.task == "translate" and heard.text.strip():
        cues = _CUE.findall(parse(target, _Translated, output).translation)
        if not cues:
            raise invalid(target, "its translation is not in SRT")
        heard.segments = [
            ServiceSegment(start=_seconds(start), end=_seconds(end), text=text)
            for start, end, text in cues
        ]
        heard.text = " ".join(segment.text for segment in heard.segments)
    return speech_answer(target, job, heard, _model(target, job))


def _model(target: Target, job: SpeechJob) -> str:
    return target.model or ("large-v3" if job.options.task == "translate" else "turbo")


def _seconds(stamp: str) -> float:
    hours, minutes, seconds = map(float, stamp.replace(",", ".").split(":"))
    return hours * 3600 + minutes * 60 + seconds
