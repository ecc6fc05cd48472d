"""Transcription and translation."""

from dataclasses import replace

from contract.base import Count, Notice
from providers.base import Answer, SpeechJob, Target
from providers.catalogue import gives_times
from providers.commercial.prices import listed_usd
from providers.commercial.route import Json, Route, form
from providers.replies import Reply, decode, parse
from providers.transcripts import ServiceTranscript, ServiceWord, speech_answer

# Groq refuses a longer prompt, where Whisper itself would keep the end of it.
_GROQ_PROMPT_BYTES = 896
_TAKE_NO_PROMPT = ("deepgram", "elevenlabs", "gemini", "mistral", "soniox")
# LiteLLM would drop fields of their replies, and take one with no text for silence.
_READ_AS_SENT = ("azure", "elevenlabs", "groq", "mistral", "openai")
_LEAST_BILLED_S = {"groq": 10}
# Upper bounds, for a model that is priced by tokens.
_AUDIO_TOKENS_A_SECOND = 32
_TEXT_TOKENS_A_SECOND = 20


class _Usage(Reply):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Heard(ServiceTranscript):
    usage: _Usage | None = None


async def ask(route: Route, job: SpeechJob) -> Answer:
    target, options, prompt = route.target, job.options, _prompt(route, job)
    heard = parse(target, _Heard, await _reply(route, job, prompt))
    if options.task == "translate":
        # A translation reports its language as English, not as the one that was spoken.
        heard.language = None
    if route.provider == "mistral" and options.wants_words:
        # It gives each word as a segment.
        timed = [each.model_dump() for each in heard.segments or ()]
        heard.words, heard.segments = list(map(ServiceWord.model_validate, timed)), None
    answer = speech_answer(target, job, heard, route.model)
    if usage := heard.usage:
        answer = replace(answer, tokens_input=usage.input_tokens, tokens_output=usage.output_tokens)
    if prompt == (options.prompt or ""):
        return answer
    notice = (
        Notice(code="PROMPT_TRUNCATED", message=f"{target.name} took only the end of the prompt")
        if prompt
        else Notice(code="PROMPT_IGNORED", message=f"{target.name} takes no prompt")
    )
    return replace(answer, warnings=(*answer.warnings, notice))


async def _reply(route: Route, job: SpeechJob, prompt: str) -> object:
    given = {"prompt": prompt, "temperature": job.options.temperature}
    fields: Json = {name: value for name, value in given.items() if value}
    if job.options.task == "translate":
        # LiteLLM has no route for translation.
        fields |= {"model": route.model, "response_format": "verbose_json"}
        return await route.ask("audio/translations", form(fields, job.flac))
    fields |= _language_and_times(route, job)
    if route.provider is None:
        return await route.ask(
            "audio/transcriptions", form({"model": route.model, **fields}, job.flac)
        )
    async with route.litellm() as (litellm, exchange):
        file, arguments = ("audio.flac", job.flac, "audio/flac"), route.arguments
        if route.provider == "gemini":
            # Google would keep the recording, and LiteLLM has no option against that.
            exchange.added_fields = {"store": False}
            if route.target.url:
                # On this route alone, LiteLLM appends the version itself.
                arguments["api_base"] = route.api_base.removesuffix("/v1beta")
        reply = await litellm.atranscription(file=file, **arguments, **fields)
        if route.provider in _READ_AS_SENT:
            return decode(route.target, bytes(exchange.received))
    return reply.model_dump(warnings=False)


def _language_and_times(route: Route, job: SpeechJob) -> Json:
    options = job.options
    language: Json = {"language": options.language} if options.language else {}
    is_timed = options.wants_words or options.segment_timestamps
    match route.provider:
        case "deepgram":
            # Left to itself it assumes English, writes no capitals or full stops, and may keep
            # the recording to train on.
            always = {"punctuate": True, "mip_opt_out": True}
            return (language or {"detect_language": True}) | always
        case "elevenlabs":
            # Otherwise "(laughter)" and the like appear in the text.
            return language | {"tag_audio_events": False}
        case "gemini":
            return language | {"timestamp_granularities": ["word"]}
        case "mistral":
            # It takes a language or one kind of timestamp, and not both.
            kind = "word" if options.wants_words else "segment"
            return language if language and not is_timed else {"timestamp_granularities": [kind]}
    if language and route.model.startswith("gpt-transcribe"):
        language = {"languages": [options.language]}
    if not gives_times(route.model):
        return language | {"response_format": "json"}
    words = {"timestamp_granularities": ["segment", "word"]} if options.wants_words else {}
    return language | words | {"response_format": "verbose_json"}


def _prompt(route: Route, job: SpeechJob) -> str:
    prompt = job.options.prompt or ""
    if route.provider == "groq":
        return prompt.encode()[-_GROQ_PROMPT_BYTES:].decode(errors="ignore")
    return "" if route.provider in _TAKE_NO_PROMPT else prompt


def price_usd(target: Target, model: str, job: SpeechJob, answer: Answer | None) -> float | None:
    seconds = max(job.seconds, _LEAST_BILLED_S.get(target.provider, 0))
    if target.usd_per_hour is not None:
        return seconds * target.usd_per_hour / 3600
    return listed_usd(target, model, input_cost_per_second=seconds) or listed_usd(
        target,
        model,
        input_cost_per_token=(answer and answer.tokens_input) or seconds * _AUDIO_TOKENS_A_SECOND,
        output_cost_per_token=(answer and answer.tokens_output) or seconds * _TEXT_TOKENS_A_SECOND,
    )
