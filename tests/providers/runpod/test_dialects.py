import base64
import json

import numpy as np
import pytest
from aiohttp import web

from contract.arrays import pack
from contract.errors import BadInput, InvalidOutput, LimitExceeded, TargetFailure, Unsupported
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from contract.request import Request
from tests.providers.jobs import AMPLE, KEY, endpoint, speech, texts
from tests.support.fakes import DEFAULT_TEXT, vector_of, worker_error

NAN = pack(np.full((1, 2), np.nan, np.float32))


def completed(output) -> web.Response:
    """Written by the standard library, which lets NaN and lone surrogates through."""
    return web.Response(text=json.dumps({"id": "1", "status": "COMPLETED", "output": output}))


def alter(pod, **changes) -> None:
    def altered(given):
        output = pod.respond(given)
        output["result"]["data"] |= changes
        return completed(output)

    pod.behaviour = altered


def stock(pod, **changes):
    return endpoint(pod.url, protocol="runpod-faster-whisper", **changes)


async def test_the_worker_gets_the_work_and_nothing_else(pod, runpod):
    job = speech(language="es", prompt="Marisol", word_timestamps=True)
    answer = await runpod.call(endpoint(pod.url), job, AMPLE)
    (given,) = pod.jobs
    assert given.pop("context") == {"ambiente": {"report_load": True, "pack_arrays": True}}
    assert given.keys() == {"contract_version", "profile", "envelope", "routing", "payload"}
    request = Request.model_validate(given)
    assert (request.profile, request.envelope.trace_id) == ("LITE", job.trace_id)
    assert base64.b64decode(request.payload.content) == job.flac
    assert request.payload.options == job.options.model_dump()
    assert KEY not in json.dumps(given)
    assert (answer.model_id, answer.confidence, answer.data.language) == ("fake-whisper", 0.9, "es")


async def test_vectors_come_with_their_space(pod, runpod):
    answer = await runpod.call(endpoint(pod.url), texts("hola", "adiós"), AMPLE)
    assert answer.data.embeddings == [vector_of("hola"), vector_of("adiós")]
    assert answer.data.space == DEFAULT_EMBEDDING_MODEL


@pytest.mark.parametrize(
    ("code", "kind", "passed_on"),
    [
        ("INVALID_AUDIO", BadInput, "INVALID_AUDIO"),
        ("LIMIT_EXCEEDED", LimitExceeded, "LIMIT_EXCEEDED"),
        ("TARGET_UNSUPPORTED", Unsupported, "TARGET_UNSUPPORTED"),
        ("INTERNAL_ERROR", TargetFailure, "TARGET_ERROR"),
        (KEY, TargetFailure, "TARGET_ERROR"),
    ],
)
async def test_the_workers_errors_keep_their_meaning(pod, runpod, code, kind, passed_on):
    message = f"No\x00 good\ud800 with {KEY}" + "!" * 5000
    pod.behaviour = lambda given: completed(worker_error(given, code, message))
    with pytest.raises(kind) as caught:
        await runpod.call(endpoint(pod.url), speech(), AMPLE)
    error = caught.value
    assert (type(error), error.code) == (kind, passed_on)
    assert "No good with [key]!" in error.message
    assert KEY not in error.message
    assert len(error.message) < 600


async def test_a_failed_job_gives_the_workers_cause_but_not_its_traceback(pod, runpod):
    def failed(given):
        output = worker_error(given, "ENGINE_FAILED", "The engine ran out of memory")
        return web.json_response({"status": "FAILED", "output": output, "error": "Traceback"})

    pod.behaviour = failed
    with pytest.raises(TargetFailure) as caught:
        await runpod.call(endpoint(pod.url), speech(), AMPLE)
    assert caught.value.message == "gpu failed with ENGINE_FAILED: The engine ran out of memory"


@pytest.mark.parametrize(
    ("job", "changes"),
    [
        (texts("a", "b"), {"embeddings": [vector_of("a")]}),
        (texts(), {"embeddings": [[float("nan")] * 384]}),
        (texts(), {"embeddings": [[0.0] * 384]}),
        (texts(), {"dimensions": 3}),
        (texts(), {KEY: 1}),
        (speech(), {"segments": [{"start": 0, "end": 3000, "text": "in milliseconds"}]}),
        (speech(), {"segments": [{"start": 2, "end": 1, "text": "backwards"}]}),
        (speech(), {"segments": []}),
        (speech(), {"text": None}),
    ],
)
async def test_output_that_does_not_fit_the_job_is_invalid(pod, runpod, job, changes):
    alter(pod, **changes)
    with pytest.raises(InvalidOutput) as caught:
        await runpod.call(endpoint(pod.url), job, AMPLE)
    assert KEY not in caught.value.message


async def test_packed_vectors_are_read_without_gaining_digits(pod, runpod):
    alter(pod, embeddings=pack(np.array([[0.5, -0.001], [0.01, 0]], np.float32)), dimensions=2)
    answer = await runpod.call(endpoint(pod.url), texts("hola", "adiós"), AMPLE)
    assert answer.data.embeddings == [[0.5, -0.001], [0.01, 0]]


@pytest.mark.parametrize(
    "fault",
    [{"float32_base64": "@@"}, {"float32_base64": 1}, {"columns": 3}, {"columns": None}, NAN],
)
async def test_a_malformed_packed_array_is_invalid(pod, runpod, fault):
    alter(pod, embeddings=pack(np.ones((1, 2), np.float32)) | fault, dimensions=2)
    with pytest.raises(InvalidOutput):
        await runpod.call(endpoint(pod.url), texts("hola"), AMPLE)


async def test_the_answer_to_another_request_is_invalid(pod, runpod):
    await runpod.call(endpoint(pod.url), texts(), AMPLE)
    pod.behaviour = pod.respond(pod.jobs[0])
    with pytest.raises(InvalidOutput, match="another request"):
        await runpod.call(endpoint(pod.url), texts(), AMPLE)


async def test_another_model_never_answers_for_the_one_named(pod, runpod):
    alter(pod, space="someone/else")
    with pytest.raises(Unsupported):
        await runpod.call(endpoint(pod.url), texts(model=DEFAULT_EMBEDDING_MODEL), AMPLE)


async def test_unstorable_text_is_cleaned_and_times_end_with_the_audio(pod, runpod):
    alter(pod, text="a\x00b\ud800", segments=[{"start": 0, "end": 29.98, "text": "a\x00b\ud800"}])
    transcript = (await runpod.call(endpoint(pod.url), speech(3), AMPLE)).data
    (segment,) = transcript.segments
    assert (transcript.text, segment.text, segment.end) == ("ab", "ab", 3)


async def test_the_stock_worker_transcribes(pod, runpod):
    job = speech(language="es", prompt="Marisol", word_timestamps=True)
    answer = await runpod.call(stock(pod), job, AMPLE)
    (given,), transcript = pod.jobs, answer.data
    assert (given["model"], given["language"], given["initial_prompt"]) == (
        "turbo",
        "es",
        "Marisol",
    )
    assert given["enable_vad"]
    assert (answer.model_id, transcript.text, transcript.duration_s) == ("turbo", DEFAULT_TEXT, 3)
    assert [word.word for word in transcript.segments[0].words] == DEFAULT_TEXT.split()


async def test_the_stock_worker_translates_with_a_model_that_can(pod, runpod):
    pod.text = "Hola."
    answer = await runpod.call(stock(pod), speech(62.5, task="translate", language="es"), AMPLE)
    (segment,) = answer.data.segments
    assert (segment.text, segment.end) == ("In English: Hola.", 62.5)
    assert (answer.data.text, answer.data.language) == ("In English: Hola.", "es")
    assert answer.model_id == pod.jobs[0]["model"] == "large-v3"


@pytest.mark.parametrize("task", ["transcribe", "translate"])
async def test_the_stock_worker_hears_nothing_in_silence(pod, runpod, task):
    pod.text = ""
    transcript = (await runpod.call(stock(pod), speech(task=task), AMPLE)).data
    assert (transcript.text, transcript.no_speech, transcript.language) == ("", True, None)


@pytest.mark.parametrize(
    ("model", "job"),
    [
        (None, texts()),
        ("turbo", speech(task="translate")),
        (None, speech(task="translate", word_timestamps=True)),
    ],
)
async def test_the_stock_worker_is_not_sent_what_it_cannot_do(pod, runpod, model, job):
    with pytest.raises(Unsupported) as caught:
        await runpod.call(stock(pod, model=model), job, AMPLE)
    assert (caught.value.unbilled, pod.calls) == (True, [])
