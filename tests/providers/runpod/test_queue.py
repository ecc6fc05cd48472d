import asyncio
from dataclasses import replace

import pytest
from aiohttp import web

from contract.errors import (
    InvalidOutput,
    RateLimited,
    RouteNotFound,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
    Unsupported,
)
from providers import replies
from providers.base import Timeouts
from providers.runpod import queue
from providers.runpod.deck_worker import job_input
from tests.providers.jobs import AMPLE, KEY, PRIVATE, endpoint, speech, texts
from tests.support.fakes import DEFAULT_TEXT


def routes(pod) -> list[str]:
    return [call.path.split("/")[3] for call in pod.calls]


async def until(condition) -> None:
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture
def hasty(monkeypatch):
    """Asks for a job's id at once, so that short timeouts have room on a slow machine."""
    monkeypatch.setattr("providers.runpod.api.WAIT_S", 0)


async def test_an_unfinished_runsync_is_polled_and_not_sent_again(pod, runpod):
    pod.behaviour = "slow_start"
    answer = await runpod.call(endpoint(pod.url), speech(), AMPLE)
    assert answer.data.text == DEFAULT_TEXT
    assert routes(pod)[:3] == ["runsync", "status", "status"]
    assert (len(pod.jobs), pod.cancelled) == (1, [])
    assert pod.calls[0].query == {"wait": "1000"}
    assert pod.calls[1].headers["Prefer"] == "wait=1"
    assert {call.key for call in pod.calls} == {KEY}


@pytest.mark.parametrize("ending", ["", "/", "/run", "/runsync/", "/runsync?wait=90000"])
async def test_the_address_may_leave_out_runsync(pod, runpod, ending):
    await runpod.call(endpoint(pod.url.removesuffix("/runsync") + ending), texts(), AMPLE)
    assert (pod.calls[0].path, pod.calls[0].query) == ("/v2/fake/runsync", {"wait": "1000"})


@pytest.mark.parametrize("run_s", [2, 1e9])
async def test_the_policy_outlasts_the_timeouts_within_runpods_bounds(pod, runpod, run_s):
    await runpod.call(endpoint(pod.url), texts(), Timeouts(run_s, cold_start_s=60))
    policy, week_ms = pod.calls[0].body["policy"], 7 * 86_400_000
    assert 62_000 < policy["ttl"] <= week_ms
    assert 5_000 <= policy["executionTimeout"] <= week_ms


@pytest.mark.usefixtures("hasty")
@pytest.mark.parametrize(
    ("behaviour", "timeouts", "limit_ms"),
    [
        ("stuck", Timeouts(run_s=0.4, cold_start_s=600), 400),
        ("queued", Timeouts(run_s=0.3, cold_start_s=0.2), 500),
        ("queued", Timeouts(run_s=600, cold_start_s=600, total_s=1.2), 1200),
    ],
)
async def test_a_late_job_is_cancelled_before_the_timeout_is_raised(
    pod, runpod, behaviour, timeouts, limit_ms
):
    pod.behaviour = behaviour
    with pytest.raises(TargetTimeout, match=f"^Timeout after {limit_ms}ms$") as caught:
        await runpod.call(endpoint(pod.url), texts(), timeouts)
    assert len(pod.cancelled) == len(pod.jobs) == 1
    assert routes(pod).count("status") < 15
    assert not caught.value.unbilled


async def test_a_silent_endpoint_gets_no_cold_start(pod, runpod):
    pod.behaviour = "hang"
    with pytest.raises(TargetTimeout, match="after 200ms"):
        await runpod.call(endpoint(pod.url), texts(), Timeouts(0.2, cold_start_s=600))
    pod.stop()


async def test_an_endpoint_that_falls_silent_loses_its_cold_start(pod, runpod, monkeypatch):
    monkeypatch.setattr(queue, "FRESH_S", 0.1)
    pod.behaviour, pod.poll_faults = "slow_start", ["hang"]
    with pytest.raises(TargetTimeout):
        await runpod.call(endpoint(pod.url), texts(), Timeouts(0.5, cold_start_s=600))
    assert len(pod.cancelled) == 1


@pytest.mark.usefixtures("hasty")
async def test_a_cold_start_has_its_own_timeouts(pod, runpod):
    pod.behaviour = "queued"
    timeouts = Timeouts(run_s=0.2, cold_start_s=600)
    call = asyncio.create_task(runpod.call(endpoint(pod.url), texts(), timeouts))
    await until(lambda: call.done() or routes(pod).count("status") >= 5)
    assert not call.done()
    call.cancel()
    await asyncio.wait([call])
    assert len(pod.cancelled) == 1


@pytest.mark.usefixtures("hasty")
async def test_waiting_behind_our_own_work_is_not_counted(pod, runpod):
    pod.one_at_a_time, pod.delay_s = True, 0.3
    calls = [runpod.call(endpoint(pod.url), texts(), Timeouts(run_s=1.8)) for _ in range(11)]
    assert len(await asyncio.gather(*calls)) == pod.most_at_once == 11
    lifetimes = sorted(call.body["policy"]["ttl"] for call in pod.calls if call.body)
    assert lifetimes[-1] - lifetimes[0] >= 10 * 1800


async def test_a_job_is_cancelled_even_before_its_id_is_known(pod, runpod):
    pod.behaviour = "stuck"
    call = asyncio.create_task(runpod.call(endpoint(pod.url), texts(), AMPLE))
    await until(lambda: pod.jobs)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await runpod.close()
    assert routes(pod) == ["runsync", "cancel"]


async def test_a_few_failed_polls_are_tolerated(pod, runpod):
    pod.behaviour, pod.poll_faults = "slow_start", [503, web.Response(text="<html>")]
    answer = await runpod.call(endpoint(pod.url), speech(), AMPLE)
    assert (answer.data.text, len(pod.jobs), pod.poll_faults) == (DEFAULT_TEXT, 1, [])


@pytest.mark.parametrize(
    ("faults", "kind"), [([404], TargetFailure), ([503] * 9, TargetUnavailable)]
)
async def test_a_job_that_cannot_be_followed_is_cancelled(pod, runpod, faults, kind):
    pod.behaviour, pod.poll_faults = "slow_start", list(faults)
    with pytest.raises(TargetFailure) as caught:
        await runpod.call(endpoint(pod.url), texts(), AMPLE)
    assert (type(caught.value), caught.value.unbilled, len(pod.cancelled)) == (kind, False, 1)


@pytest.mark.parametrize(
    ("behaviour", "kind", "unbilled"),
    [
        (401, TargetRefused, True),
        (403, TargetRefused, True),
        (404, RouteNotFound, True),
        (413, Unsupported, True),
        (429, RateLimited, True),
        (500, TargetFailure, False),
        (503, TargetUnavailable, False),
        ("drop", TargetUnavailable, False),
        ("failed", TargetFailure, False),
        ("no_output", InvalidOutput, False),
        ("rubbish", InvalidOutput, False),
        (web.Response(text="<html>"), InvalidOutput, False),
        (web.json_response([KEY]), InvalidOutput, False),
        (web.json_response({"status": "IN_QUEUE"}), InvalidOutput, False),
        (web.json_response({"id": "../purge-queue", "status": "IN_QUEUE"}), InvalidOutput, False),
        (web.json_response({"id": "1", "status": "TIMED_OUT"}), TargetTimeout, False),
        (web.json_response({"id": "1", "status": "CANCELLED"}), TargetFailure, False),
    ],
)
async def test_each_fault_is_one_request_and_quotes_nothing(pod, runpod, behaviour, kind, unbilled):
    pod.behaviour = behaviour
    with pytest.raises(TargetFailure) as caught:
        await runpod.call(endpoint(pod.url), texts(), AMPLE)
    error = caught.value
    assert (type(error), error.unbilled, len(pod.calls)) == (kind, unbilled, 1)
    assert KEY not in error.message
    assert PRIVATE not in error.message
    assert error.retry_after_s == (1 if behaviour == 429 else None)


async def test_an_endpoint_that_is_down_costs_nothing_and_can_return(pod, runpod):
    pod.stop()
    with pytest.raises(TargetUnavailable) as caught:
        await runpod.call(endpoint(pod.url), texts(), AMPLE)
    assert caught.value.unbilled
    pod.start()
    assert (await runpod.call(endpoint(pod.url), texts(), AMPLE)).data.dimensions == 384


async def test_neither_a_redirect_nor_a_proxy_gets_the_key(pod, api, runpod, monkeypatch):
    monkeypatch.setenv("http_proxy", api.origin)
    monkeypatch.setenv("no_proxy", "")
    pod.behaviour = web.Response(status=307, headers={"Location": api.url})
    with pytest.raises(TargetRefused, match="redirect"):
        await runpod.call(endpoint(pod.url), texts(), AMPLE)
    assert api.calls == []


@pytest.mark.parametrize("changes", [{"key": "two\nlines"}, {"url": "127.0.0.1"}, {"url": None}])
async def test_a_malformed_key_or_address_is_named(pod, runpod, changes):
    with pytest.raises(TargetRefused, match=r"key|address"):
        await runpod.call(replace(endpoint(pod.url), **changes), texts(), AMPLE)


async def test_the_encoded_size_is_checked_before_sending_except_locally(pod, runpod):
    job = replace(speech(), flac=bytes(16_000_000))
    with pytest.raises(Unsupported, match="20,000,000") as caught:
        await runpod.call(endpoint(pod.url), job, AMPLE)
    assert (caught.value.unbilled, pod.calls) == (True, [])
    # The stand-in refuses it, as RunPod would.
    with pytest.raises(TargetFailure, match="HTTP 400"):
        await runpod.call(endpoint(pod.url, protocol="local"), job, AMPLE)
    assert len(pod.calls) == 1


async def test_a_reply_is_bounded(pod, runpod, monkeypatch):
    monkeypatch.setattr(replies, "MAX_REPLY_BYTES", 1000)
    with pytest.raises(InvalidOutput, match="larger than 1,000"):
        await runpod.call(endpoint(pod.url), texts(), AMPLE)


@pytest.mark.parametrize(("rate", "cost"), [(None, None), (0, 0), (3.6, pytest.approx(0.00005))])
async def test_cost_is_execution_time_at_the_owners_rate(pod, runpod, rate, cost):
    pod.delay_s = 0.05
    answer = await runpod.call(endpoint(pod.url, usd_per_hour=rate), texts(), AMPLE)
    assert answer.cost_usd == cost


@pytest.mark.parametrize(
    ("gap", "paid_ms"),
    [({}, 1), ({"idle_ms": 700}, 701), ({"idle_ms": 90_000}, 5001), ({"startup_ms": 8000}, 13_001)],
)
async def test_cost_includes_the_idle_time_that_runpod_bills(pod, runpod, gap, paid_ms):
    job, target = texts(), endpoint(pod.url, usd_per_hour=3600, idle_timeout_s=5)
    output = pod._outcome(job_input(job), "ok")["output"]
    pod.behaviour = output | {"load": {"worker": "a", "capacity": 1, "share_ms": 1, **gap}}
    assert (await runpod.call(target, job, AMPLE)).cost_usd == pytest.approx(paid_ms / 1000)


async def test_probe_checks_health_without_a_job(pod, runpod):
    await runpod.probe(endpoint(pod.url))
    assert routes(pod) == ["health"]
    pod.behaviour = 401
    with pytest.raises(TargetRefused):
        await runpod.probe(endpoint(pod.url))
    pod.stop()
    with pytest.raises(TargetUnavailable):
        await runpod.probe(endpoint(pod.url))
