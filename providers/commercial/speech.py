"""Transcription and translation."""

from dataclasses import replace
from typing import Any

from contract.base import Notice
from providers.base import Answer, SpeechJob, Target
from providers.catalogue import gives_times
from providers.commercial.route import Route
from providers.replies import parse
from providers.transcripts import ServiceTranscript, speech_answer

# Groq refuses a longer prompt, where Whisper itself would keep the end of it.
_GROQ_PROMPT_BYTES = 896


async def send(litellm: Any, route: Route, job: SpeechJob) -> None:
    options = job.options
    file = ("audio.flac", job.flac, "audio/flac")
    fields: dict[str, Any] = {}
    if prompt := _prompt(route, job):
        fields["prompt"] = prompt
    if options.temperature:
        fields["temperature"] = options.temperature
    if options.task == "translate":
        # LiteLLM has no route for translation, and the SDK's method for it is deprecated.
        await route.sdk().post(
            "/audio/translations",
            body={"model": route.model, "response_format": "verbose_json", **fields},
            files={"file": file},
            options={"headers": {"Content-Type": "multipart/form-data"}},
            cast_to=object,
        )
        return

    if options.language and route.model.startswith("gpt-transcribe"):
        fields["languages"] = [options.language]
    elif options.language:
        fields["language"] = options.language
    if route.provider == "elevenlabs":
        # Otherwise "(laughter)" and the like appear in the text.
        fields["tag_audio_events"] = False
    elif not gives_times(route.model):
        fields["response_format"] = "json"
    else:
        fields["response_format"] = "verbose_json"
        if options.wants_words:
            fields["timestamp_granularities"] = ["segment", "word"]
    arguments = route.arguments(by_sdk=route.provider != "elevenlabs")
    await litellm.atranscription(file=file, **arguments, **fields)


def answer(target: Target, route: Route, job: SpeechJob, reply: object) -> Answer:
    heard = parse(target, ServiceTranscript, reply)
    if job.options.task == "translate":
        # A translation reports its language as English, not as the one that was spoken.
        heard.language = None
    answer = speech_answer(target, job, heard, route.model)
    prompt = _prompt(route, job)
    if prompt == (job.options.prompt or ""):
        return answer
    notice = (
        Notice(code="PROMPT_TRUNCATED", message=f"{target.name} took only the end of the prompt")
        if prompt
        else Notice(code="PROMPT_IGNORED", message=f"{target.name} takes no prompt")
    )
    return replace(answer, warnings=(*answer.warnings, notice))


def _prompt(route: Route, job: SpeechJob) -> str:
    prompt = job.options.prompt or ""
    if route.provider == "groq":
        return prompt.encode()[-_GROQ_PROMPT_BYTES:].decode(errors="ignore")
    return "" if route.provider == "elevenlabs" else prompt
