import asyncio

import pytest

from contract.errors import TargetUnavailable
from providers.base import Timeouts
from providers.local.shared_calls import SharedCalls
from tests.providers.jobs import AMPLE, endpoint, texts

TARGET = endpoint("http://127.0.0.1/runsync")


class Outage:
    """Holds each call until it is released, then fails it."""

    def __init__(self):
        self.calls, self.released = [], asyncio.Event()
        self._shared = SharedCalls(self._send)

    async def ask(self, job, timeouts=AMPLE):
        task = asyncio.create_task(self._shared.call(TARGET, job, timeouts))
        await asyncio.sleep(0.01)
        return task

    async def _send(self, target, job, timeouts):
        self.calls.append(job.texts)
        await self.released.wait()
        raise TargetUnavailable("It is down", unbilled=True)


async def test_a_failure_reaches_each_caller_in_line():
    outage = Outage()
    first, second, left, fourth = [await outage.ask(texts(text)) for text in "abcd"]
    first.cancel()
    left.cancel()
    outage.released.set()
    errors = await asyncio.gather(second, fourth, return_exceptions=True)
    assert [(error.message, error.unbilled) for error in errors] == [("It is down", True)] * 2
    assert [error.is_counted for error in errors] == [False, True]
    with pytest.raises(TargetUnavailable):
        await (await outage.ask(texts("e")))
    assert outage.calls == [["a"], ["e"]]


@pytest.mark.parametrize(
    ("job", "timeouts"),
    [
        (texts("b"), Timeouts(run_s=120, total_s=100)),
        (texts("b"), Timeouts(run_s=1)),
        (texts("b", "c"), AMPLE),
        (texts("b" * 5000), AMPLE),
    ],
    ids=["a deadline", "a short timeout", "a list", "a long text"],
)
async def test_other_jobs_do_not_wait_in_line(job, timeouts):
    outage = Outage()
    asked = [await outage.ask(texts("a")), await outage.ask(job, timeouts)]
    assert outage.calls == [["a"], job.texts]
    outage.released.set()
    await asyncio.gather(*asked, return_exceptions=True)


async def test_one_callers_long_timeout_does_not_become_anothers():
    outage = Outage()
    asked = [await outage.ask(texts("a"), Timeouts(run_s=86_400)), await outage.ask(texts("b"))]
    assert outage.calls == [["a"], ["b"]]
    outage.released.set()
    await asyncio.gather(*asked, return_exceptions=True)
