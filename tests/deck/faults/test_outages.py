"""A read-only database, a killed worker, and parts of the daemon that fail by themselves."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from contract.errors import SetupError
from deck.api import mcp
from tests.support.batches import finished, statuses, submit
from tests.support.deck import embedding, eventually
from tests.support.faults import read_only


def test_a_read_only_database_is_named_and_work_goes_on_after_it(deck, pod):
    pod.behaviour = "stuck"
    batch_id = submit(deck.owner, [embedding("held")])
    eventually(lambda: pod.jobs)
    with read_only(deck):
        for path, body in (("/v1/execute", embedding("hola")), ("/memories", {"content": "a"})):
            reply = deck.owner.post(path, json=body)
            assert (reply.status_code, "read-only" in reply.text) == (503, True)
        assert "read-only" in deck.cli("doctor", status=1).stdout
        eventually(lambda: "Cannot renew" in deck.log)
    assert len(pod.jobs) == 1

    ((lease,),) = (row.values() for row in deck.sql("SELECT lease_until FROM runs"))
    eventually(lambda: deck.sql("SELECT 1 FROM runs WHERE lease_until > %s", lease))
    deck.owner.post(f"/v1/batches/{batch_id}/cancel").raise_for_status()
    pod.behaviour = "ok"
    assert statuses(finished(deck.owner, submit(deck.owner, [embedding("after")]))) == ["SUCCESS"]


def test_requests_outlive_the_local_workers_death_and_stay_on_it(deck, api):
    deck.point_at("local", api.url)
    deck.owner.execute(embedding("loads the model"))
    worker = deck.child("worker")
    worker.suspend()
    requests = [embedding([f"text {index}", "another"]) for index in range(5)]
    with ThreadPoolExecutor(5) as pool:
        replies = pool.map(deck.owner.execute, requests)
        running = "SELECT FROM steps WHERE step_type = 'TRANSFORM' AND status_code = 'RUNNING'"
        eventually(lambda: len(deck.sql(running)) == 5)
        worker.kill()
        for reply in replies:
            assert (reply["status"]["code"], reply["metadata"]["retries"]) == ("SUCCESS", 1)


async def test_a_failed_start_of_mcp_is_reported_and_tried_again(monkeypatch, caplog):
    def fail(*_, **__):
        raise ImportError("No module named 'mcp'")

    app = SimpleNamespace(state=SimpleNamespace())
    caller = SimpleNamespace(
        http=SimpleNamespace(headers={"content-type": "application/json"}, app=app),
        config=SimpleNamespace(limits=SimpleNamespace(json_mb=1)),
    )
    with monkeypatch.context() as broken:
        broken.setattr("deck.api.mcp_tools.build_server", fail)
        with pytest.raises(SetupError, match="No module named 'mcp'"):
            await mcp.mcp(caller)
    assert "MCP could not start" in caplog.text
    assert (await mcp.mcp(caller)).status_code == 200
    app.state.mcp_task.cancel()
    await asyncio.wait([app.state.mcp_task])
