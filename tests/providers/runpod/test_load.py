"""Many jobs at one endpoint: what its worker says, what they cost, and how they are timed."""

import asyncio
import time
from uuid import uuid4

import httpx
import pytest

from contract.errors import TargetTimeout
from contract.response import Response
from providers.base import ModuleJob, Timeouts
from providers.runpod import clock, deck_worker
from tests.deck.modules.chat.toys import TOYS, ToyOptions
from tests.providers.jobs import AMPLE, endpoint, provider, texts
from tests.support.worker import WITH_TOYS, running_worker

MODULES = {module.name: module for module in TOYS}
A_DOLLAR_A_SECOND = 3600


@pytest.fixture(scope="module")
def worker():
    with running_worker(WITH_TOYS | {"WORKER_MAX_JOBS": "8"}) as worker:
        yield worker


@pytest.fixture(params=["http", "ws"])
def target(request, worker):
    ws = request.param == "ws"
    url = f"{worker.url.replace('http', 'ws')}/ws/voice" if ws else f"{worker.url}/runsync"
    return endpoint(url, key=worker.key, usd_per_hour=A_DOLLAR_A_SECOND)


def nap(module, seconds, padding=0):
    content = f"{seconds}{' ' * padding}".encode()
    return ModuleJob(uuid4(), MODULES[module], "text", content, ToyOptions())


async def together(transport, target, jobs, timeouts=AMPLE):
    return await asyncio.gather(*(transport.call(target, job, timeouts) for job in jobs))


async def test_the_worker_gives_each_engines_capacity(runpod, target):
    alone, shared = await together(runpod, target, [nap("NAP", 0), nap("NAP_TOGETHER", 0)])
    assert (alone.load.capacity, shared.load.capacity) == (1, 12)
    assert alone.load.worker == shared.load.worker


def test_a_caller_that_does_not_ask_gets_the_bare_response(worker):
    job = deck_worker.job_input(nap("NAP", 0))
    del job["context"]
    headers = {"Authorization": f"Bearer {worker.key}"}
    reply = httpx.post(
        f"{worker.url}/runsync", json={"input": job}, headers=headers, trust_env=False, timeout=60
    )
    assert Response.model_validate(reply.json()["output"]).result


async def test_jobs_that_run_together_share_the_cost(runpod, target):
    began = time.monotonic()
    answers = await together(runpod, target, [nap("NAP_TOGETHER", 1) for _ in range(8)])
    assert 0.99 <= sum(each.cost_usd for each in answers) <= time.monotonic() - began


async def test_calls_to_an_openai_server_share_the_cost_too(commercial, api):
    api.delay_s, began = 0.5, time.monotonic()
    target = provider("ollama", api.url, usd_per_hour=A_DOLLAR_A_SECOND)
    answers = await together(commercial, target, [texts() for _ in range(8)])
    assert 0.49 <= sum(each.cost_usd for each in answers) <= time.monotonic() - began


async def test_a_job_waits_for_room_in_the_workers_full_queue(runpod, target):
    jobs = [nap("NAP_TOGETHER", 1.5, padding=2_000_000) for _ in range(20)]
    assert len(await together(runpod, target, jobs)) == 20


async def test_waiting_in_the_workers_queue_is_not_timed(runpod, target):
    jobs = [nap("NAP", 0.6) for _ in range(8)]
    assert len(await together(runpod, target, jobs, Timeouts(run_s=2.5))) == 8


async def test_a_job_is_timed_by_its_share_of_the_worker(runpod, target):
    timeouts = Timeouts(run_s=2)
    jobs = [nap("NAP_TOGETHER", 3) for _ in range(6)]
    assert len(await together(runpod, target, jobs, timeouts)) == 6
    with pytest.raises(TargetTimeout, match="2000ms"):
        await together(runpod, target, jobs[:1], timeouts)


async def test_jobs_that_share_a_worker_and_all_end_late_keep_their_ttl(runpod, target):
    await together(runpod, target, [nap("NAP_TOGETHER", 0)])
    jobs = [nap("NAP_TOGETHER", 3) for _ in range(6)]
    timeouts = Timeouts(run_s=600, total_s=2, spare_s=600)
    assert len(await together(runpod, target, jobs, timeouts)) == 6


async def test_a_stuck_worker_is_not_taken_for_a_shared_one_for_long(runpod, pod, monkeypatch):
    monkeypatch.setattr(clock, "SHARING_S", 1)
    pod.behaviour = "stuck"
    calls = [runpod.call(endpoint(pod.url), texts(), Timeouts(run_s=2)) for _ in range(100)]
    async with asyncio.timeout(60):
        errors = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(error) for error in errors} == {TargetTimeout}


async def test_the_time_kept_for_a_fallback_gives_way_only_while_jobs_finish(
    runpod, pod, monkeypatch
):
    monkeypatch.setattr(clock, "MOVING_S", 0)
    timeouts = Timeouts(run_s=600, total_s=2, spare_s=600)
    pod.one_at_a_time, pod.delay_s = True, 0.5
    assert len(await together(runpod, endpoint(pod.url), [texts()] * 8, timeouts)) == 8
    pod.behaviour = "stuck"
    calls = [runpod.call(endpoint(pod.url), texts(), timeouts) for _ in range(4)]
    async with asyncio.timeout(60):
        errors = await asyncio.gather(*calls, return_exceptions=True)
    assert {str(error) for error in errors} == {"Timeout after 2000ms"}


async def test_a_rate_limit_that_deck_itself_reached_fails_no_job(runpod, pod):
    target = endpoint(pod.url)
    await runpod.call(target, texts(), AMPLE)
    pod.behaviour = lambda _: 429 if len(pod.jobs) == 2 else "slow_start"
    pod.poll_faults = [429] * 4
    await runpod.call(target, texts(), AMPLE)
    assert (len(pod.jobs), pod.poll_faults, pod.cancelled) == (3, [], [])
