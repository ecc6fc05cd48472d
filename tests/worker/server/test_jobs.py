import asyncio
import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from contract.errors import NotFound, QueueFull, SetupError
from contract.runtime.logs import _JsonLines
from tests.worker.client import text_job
from worker.engines.loading import Lazy
from worker.server.handler import Handler, JobResult
from worker.server.jobs import Jobs, Limits, Policy


async def echo(job_input, begin, emit):
    begin()
    return JobResult(json.dumps(job_input).encode())


async def finished(jobs, job_input):
    job = jobs.submit(job_input, 1, Policy())
    await job.final.wait()
    return job


@pytest.mark.parametrize("bound", [{"results": 2}, {"result_bytes": 25}])
async def test_results_are_bounded_and_read_ones_go_first(bound):
    jobs = Jobs(echo, Limits(jobs=5, keep_results_s=60, **bound))
    unread, read = await finished(jobs, "x" * 10), await finished(jobs, "y" * 10)
    jobs.mark_delivered(read)
    newest = await finished(jobs, "z" * 10)
    assert (jobs.find(unread.id), jobs.find(newest.id)) == (unread, newest)
    with pytest.raises(NotFound):
        jobs.find(read.id)


async def test_a_result_that_was_read_is_not_kept():
    jobs = Jobs(echo, Limits(jobs=5, keep_results_s=60, keep_read_s=0))
    unread, read = await finished(jobs, "x"), await finished(jobs, "y")
    jobs.mark_delivered(read)
    await asyncio.sleep(0.01)
    assert jobs.find(unread.id) is unread
    with pytest.raises(NotFound):
        jobs.find(read.id)


async def test_the_queue_is_bounded_in_bytes_too():
    jobs = Jobs(echo, Limits(jobs=5, keep_results_s=60, input_bytes=100))
    first = jobs.submit("a", 80, Policy())
    with pytest.raises(QueueFull):
        jobs.submit("b", 80, Policy())
    jobs.cancel(first)
    await jobs.submit("b", 80, Policy()).final.wait()


async def test_an_engines_failure_fails_the_job_without_quoting_content(caplog):
    async def answer(task, control):
        raise ValueError(task.content)

    embeddings = Lazy("broken", lambda report: SimpleNamespace(answer=answer))
    handler = Handler(SimpleNamespace(using=lambda module: nullcontext(embeddings)))
    caplog.handler.setFormatter(_JsonLines())
    job = await finished(Jobs(handler, Limits(5, 60)), given := text_job("Zanzibar"))
    reply = json.loads(job.as_json())
    assert (reply["status"], reply["error"]) == ("FAILED", "The engine failed: ValueError")
    assert reply["output"]["errors"][0]["code"] == "ENGINE_FAILED"
    assert "ValueError" in caplog.text
    assert json.loads(caplog.text)["trace_id"] == given["envelope"]["trace_id"]
    assert "Zanzibar" not in caplog.text + str(reply)


async def test_a_failed_load_is_reported_once_and_then_tried_again():
    attempts = []

    def load(report):
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError("the disk is full")
        return "engine"

    lazy = Lazy("model", load)
    with pytest.raises(SetupError, match="the disk is full"):
        await lazy.is_ready(within_s=60)
    assert await asyncio.gather(lazy.get(), lazy.get()) == ["engine", "engine"]
    assert len(attempts) == 2
