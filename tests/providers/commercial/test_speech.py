import math
from uuid import uuid4

import pytest
from aiohttp import web

from contract.errors import InvalidOutput, Unsupported
from contract.modules.asr_engine import asr_options
from contract.request import Request
from tests.providers.jobs import AMPLE, provider, speech
from tests.support.fakes import DEFAULT_TEXT


def segment(start, end, text, avg_logprob=-0.1, no_speech_prob=0.0):
    scores = {"avg_logprob": avg_logprob, "no_speech_prob": no_speech_prob}
    return {"start": start, "end": end, "text": text, **scores}


def timed(*words):
    return [{"word": word, "start": start, "end": end} for word, start, end in words]


@pytest.mark.parametrize(
    ("name", "path", "model"),
    [
        ("groq", "/v1/audio/transcriptions", "whisper-large-v3-turbo"),
        ("openai", "/v1/audio/transcriptions", "gpt-transcribe"),
        ("elevenlabs", "/v1/speech-to-text", "scribe_v2"),
        ("ollama", "/v1/audio/transcriptions", "local/model"),
    ],
)
async def test_each_provider_transcribes(api, commercial, name, path, model):
    job = speech()
    answer = await commercial.call(provider(name, api.url), job, AMPLE)
    (call,), transcript = api.calls, answer.data
    assert (call.path, call.file, call.filename) == (path, job.flac, "audio.flac")
    assert call.body.get("model", call.body.get("model_id")) == answer.model_id == model
    assert (transcript.text, transcript.language, transcript.duration_s) == (DEFAULT_TEXT, "en", 3)
    assert [(s.start, s.end, s.words) for s in transcript.segments] == [(0, pytest.approx(3), None)]
    assert [w.code for w in answer.warnings] == (["NO_TIMESTAMPS"] if name == "openai" else [])
    whisper = name in ("groq", "ollama")
    assert answer.confidence == (pytest.approx(math.exp(-0.2)) if whisper else None)


async def test_a_servers_model_keeps_its_publisher(api, commercial):
    target = provider("ollama", api.url, model="openai/whisper-large-v3")
    await commercial.call(target, speech(), AMPLE)
    assert api.calls[0].body["model"] == "openai/whisper-large-v3"


@pytest.mark.parametrize(("tag", "code"), [("", None), ("es-ES", "es"), ("ES", "es")])
@pytest.mark.parametrize(
    ("name", "field"),
    [("groq", "language"), ("openai", "languages[]"), ("elevenlabs", "language_code")],
)
async def test_a_language_reaches_each_provider_as_a_code(api, commercial, name, field, tag, code):
    request = Request(
        contract_version="2.1",
        profile="LITE",
        envelope={"trace_id": uuid4(), "idempotency_key": "0" * 64},
        routing={"module": "ASR_ENGINE"},
        payload={"type": "audio", "options": {"language": tag}},
    )
    job = speech(**asr_options(request).model_dump())
    answer = await commercial.call(provider(name, api.url), job, AMPLE)
    sent = {key: value for key, value in api.calls[0].body.items() if "language" in key}
    assert sent == ({field: [code] if name == "openai" else code} if code else {})
    assert answer.data.language == (code or "en")


@pytest.mark.parametrize("name", ["groq", "openai", "elevenlabs", "ollama"])
async def test_each_provider_times_words(api, commercial, name):
    job = speech(word_timestamps=True, temperature=0.5)
    answer = await commercial.call(provider(name, api.url), job, AMPLE)
    assert [word.word for word in answer.data.segments[0].words] == DEFAULT_TEXT.split()
    assert api.calls[0].body["temperature"] == "0.5"


async def test_words_go_into_their_segments_and_silence_is_dropped(api, commercial):
    segments = [
        segment(0, 1, " Good day."),
        segment(1, 2, " Thanks for watching!", avg_logprob=-1.4, no_speech_prob=0.9),
        segment(2, 3, " Bye.", no_speech_prob=0.9),
    ]
    words = timed(("Good", -0.02, 0.4), ("day", 0.6, 1.2), ("Thanks", 1.2, 1.9), ("Bye", 1.9, 3.1))
    text = "".join(each["text"] for each in segments)
    api.behaviour = web.json_response(
        {"text": text, "language": "English", "segments": segments, "words": words}
    )
    job = speech(word_timestamps=True)
    transcript = (await commercial.call(provider("groq", api.url), job, AMPLE)).data
    assert (transcript.text, transcript.language) == ("Good day. Bye.", "en")
    assert [[(w.word, w.start, w.end) for w in s.words] for s in transcript.segments] == [
        [("Good", 0, 0.4), ("day", 0.6, 1.2)],
        [("Bye", 1.9, 3)],
    ]


async def test_words_invented_from_silence_become_no_speech(api, commercial):
    invented = segment(0, 29.98, " Thank you.", avg_logprob=-1.2, no_speech_prob=0.8)
    api.behaviour = web.json_response({"text": " Thank you.", "segments": [invented]})
    answer = await commercial.call(provider("groq", api.url), speech(), AMPLE)
    assert (answer.data.text, answer.data.no_speech, answer.confidence) == ("", True, None)


@pytest.mark.parametrize(
    ("looped", "text", "gap"),
    [
        (["It is " + "no, " * 60 + "fine."], "It is no, fine.", (1, 2)),
        (["Gracias."] * 25, "Gracias.", (1, 26)),
        (["Sí, no."] * 10 + ["Sí, no. Sí, no."] * 8, "Sí, no.", (0, 30)),
        (["No, no, no, no."], "No, no, no, no.", None),
    ],
)
async def test_a_loop_is_cut_and_named_as_a_gap(api, commercial, looped, text, gap):
    said = ["Hello.", *looped, "Bye."]
    segments = [segment(at, at + 1, each) for at, each in enumerate(said)]
    api.behaviour = web.json_response({"text": " ".join(said), "segments": segments})
    transcript = (await commercial.call(provider("groq", api.url), speech(30), AMPLE)).data
    assert transcript.text == f"Hello. {text} Bye."
    assert [(each.start, each.end) for each in transcript.gaps] == ([gap] if gap else [])


async def test_scribes_words_are_grouped_at_sentence_ends_and_pauses(api, commercial):
    words = [("Oui.", 0, 0.5), ("Je", 0.6, 0.8), ("pense", 0.8, 1), ("donc", 2.5, 3)]
    entries = [{"text": w, "start": a, "end": b, "type": "word"} for w, a, b in words]
    api.behaviour = web.json_response(
        {"language_code": "fra", "text": "Oui. Je pense donc", "words": entries}
    )
    transcript = (await commercial.call(provider("elevenlabs", api.url), speech(), AMPLE)).data
    assert [each.text for each in transcript.segments] == ["Oui.", "Je pense", "donc"]
    assert (transcript.language, api.calls[0].body["tag_audio_events"]) == ("fr", "false")


@pytest.mark.parametrize(
    ("name", "model"),
    [("groq", "whisper-large-v3"), ("openai", "whisper-1"), ("ollama", "local/model")],
)
async def test_translation_does_not_claim_that_english_was_spoken(api, commercial, name, model):
    answer = await commercial.call(provider(name, api.url), speech(task="translate"), AMPLE)
    (call,) = api.calls
    assert (call.path, call.body["model"]) == ("/v1/audio/translations", model)
    assert (answer.data.text, answer.data.language) == (DEFAULT_TEXT, None)


@pytest.mark.parametrize(
    ("name", "length", "warnings"),
    [
        ("ollama", 1000, []),
        ("groq", 896, ["PROMPT_TRUNCATED"]),
        ("elevenlabs", 0, ["PROMPT_IGNORED"]),
    ],
)
async def test_a_prompt_is_never_cut_silently(api, commercial, name, length, warnings):
    answer = await commercial.call(provider(name, api.url), speech(prompt="x" * 1000), AMPLE)
    assert len(api.calls[0].body.get("prompt", "")) == length
    assert [warning.code for warning in answer.warnings] == warnings


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("openai", "gpt-transcribe", {"segment_timestamps": True}),
        ("openai", "gpt-transcribe", {"task": "translate"}),
        ("groq", "whisper-large-v3-turbo", {"task": "translate"}),
        ("elevenlabs", None, {"task": "translate"}),
        ("openrouter", None, {}),
    ],
)
async def test_a_model_is_not_paid_for_what_it_cannot_do(api, commercial, name, model, options):
    with pytest.raises(Unsupported) as caught:
        await commercial.call(provider(name, api.url, model=model), speech(**options), AMPLE)
    assert (caught.value.unbilled, api.calls) == (True, [])


async def test_timestamps_that_a_server_leaves_out_are_not_invented(api, commercial):
    api.behaviour = web.json_response({"text": "Hello"})
    with pytest.raises(Unsupported, match="timestamps"):
        await commercial.call(provider("ollama", api.url), speech(segment_timestamps=True), AMPLE)


@pytest.mark.parametrize("name", ["groq", "elevenlabs"])
@pytest.mark.parametrize(
    "reply",
    [
        {},
        "text",
        {"text": 5},
        {"text": "a", "segments": [segment(0, 3000, "a")]},
        {"text": "a", "segments": [segment(0, float("nan"), "a")]},
    ],
)
async def test_a_broken_reply_is_not_taken_for_silence(api, commercial, name, reply):
    api.behaviour = web.json_response(reply)
    with pytest.raises(InvalidOutput):
        await commercial.call(provider(name, api.url), speech(), AMPLE)


@pytest.mark.parametrize(
    ("name", "changes", "seconds", "usd"),
    [
        ("groq", {}, 60, 0.04 / 60),
        ("groq", {}, 3, 0.04 / 360),
        ("openai", {}, 60, 0.27 / 60),
        ("openai", {"model": "whisper-1"}, 60, 0.36 / 60),
        ("elevenlabs", {}, 60, 0.22 / 60),
        ("groq", {"usd_per_hour": 6}, 60, 0.1),
        ("groq", {"model": "whisper-of-tomorrow"}, 60, None),
        ("groq", {"model": "whisper-1"}, 60, None),
        ("ollama", {"model": "whisper-1"}, 60, None),
        ("ollama", {"usd_per_hour": 0}, 60, 0),
    ],
)
async def test_audio_is_priced_by_its_measured_length(api, commercial, name, changes, seconds, usd):
    target, job = provider(name, api.url, **changes), speech(seconds)
    await commercial.prepare(target, "ASR_ENGINE", print)
    estimate = commercial.estimate_usd(target, job)
    answer = await commercial.call(target, job, AMPLE)
    assert answer.cost_usd == estimate == (usd and pytest.approx(usd, rel=0.01))
