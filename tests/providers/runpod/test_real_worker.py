"""The RunPod client against DECK's own worker."""

import asyncio
from dataclasses import replace

import httpx
import pytest

from contract.errors import BadInput, TargetRefused, TargetTimeout, Unsupported
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from providers.base import Timeouts
from providers.local.shared_calls import SharedCalls
from tests.providers.jobs import endpoint, speech, texts
from tests.support import audio
from tests.support.worker import running_worker

WITH_A_DOWNLOAD = Timeouts(run_s=900)


@pytest.fixture(scope="module")
def target():
    with running_worker() as worker:
        yield endpoint(f"{worker.url}/runsync", key=worker.key, protocol="local")


def spoken(seconds: float, **options):
    samples, text = audio.speech(seconds)
    flac = audio.encode(samples, "flac", "flac")
    return replace(speech(**options), flac=flac, seconds=len(samples) / audio.RATE), text


async def test_it_transcribes(target, runpod):
    await runpod.probe(target)
    job, text = spoken(4, word_timestamps=True)
    answer = await runpod.call(target, job, WITH_A_DOWNLOAD)
    said = set(audio.words(text))
    assert len(said & set(audio.words(answer.data.text))) >= 0.7 * len(said)
    assert (answer.model_id, answer.data.language) == ("openai/whisper-tiny", "en")
    assert answer.data.segments[0].words


async def test_it_embeds_and_its_warnings_arrive(target, runpod):
    answer = await runpod.call(target, texts("hola", "palabra " * 500), WITH_A_DOWNLOAD)
    assert (answer.data.space, answer.data.dimensions) == (DEFAULT_EMBEDDING_MODEL, 384)
    assert answer.tokens_input > 500
    assert len(answer.warnings) == 1


@pytest.mark.parametrize(
    ("job", "kind", "code"),
    [
        (replace(speech(), flac=b"not audio"), BadInput, "INVALID_AUDIO"),
        (texts("hola", " "), BadInput, "EMPTY_INPUT"),
        (texts("palabra " * 500, overflow="error"), BadInput, "TEXT_TOO_LONG"),
        (texts(model="someone/else"), Unsupported, "TARGET_UNSUPPORTED"),
    ],
)
async def test_its_refusals_keep_their_meaning(target, runpod, job, kind, code):
    with pytest.raises(kind) as caught:
        await runpod.call(target, job, WITH_A_DOWNLOAD)
    assert caught.value.code == code


async def test_texts_that_share_a_call_are_answered_as_they_would_be_alone(target, runpod):
    sizes = []

    async def send(target, job, timeouts):
        sizes.append(len(job.texts))
        return await runpod.call(target, job, timeouts)

    async def answers(call, *jobs):
        calls = (call(target, job, WITH_A_DOWNLOAD) for job in jobs)
        return await asyncio.gather(*calls, return_exceptions=True)

    long = "sí no " * 150
    jobs = [texts("hola"), texts(long), texts("A man plays."), texts("hola", normalize=False)]
    together = await answers(SharedCalls(send).call, *jobs)
    assert sizes == [3, 1]
    for shared, alone in zip(together, await answers(runpod.call, *jobs), strict=True):
        assert replace(shared, data=None, load=None) == replace(alone, data=None, load=None)
        assert shared.data.model_dump().keys() == {"embeddings", "dimensions", "space"}
        assert shared.data.embeddings[0] == pytest.approx(alone.data.embeddings[0], abs=0.02)
    assert [len(answer.warnings) for answer in together] == [0, 1, 0, 0]

    strict = [texts(text, overflow="error") for text in ("hola", long)]
    taken, refused = await answers(SharedCalls(send).call, *strict)
    assert taken.tokens_input == together[0].tokens_input
    assert (refused.code, "position 0" in refused.message) == ("TEXT_TOO_LONG", True)


async def test_a_wrong_key_is_refused(target, runpod):
    with pytest.raises(TargetRefused, match="401"):
        await runpod.call(replace(target, key="wrong"), texts(), WITH_A_DOWNLOAD)


async def test_a_job_that_times_out_is_stopped_there(target, runpod, monkeypatch):
    monkeypatch.setattr("providers.runpod.api.WAIT_S", 0)
    job, _ = await asyncio.to_thread(spoken, 200)
    with pytest.raises(TargetTimeout):
        await runpod.call(target, job, Timeouts(run_s=0.01))
    await runpod.close()
    health = httpx.get(
        target.url.replace("runsync", "health"),
        headers={"Authorization": f"Bearer {target.key}"},
        trust_env=False,
    )
    jobs = health.json()["jobs"]
    assert (jobs["inProgress"], jobs["inQueue"]) == (0, 0)
