"""Metrics, spans and logs of a real daemon, with a loopback collector."""

import json
import subprocess
import sys

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from deck.monitoring.monitor import _configured_spans
from tests.support import audio
from tests.support.deck import KEYS, Caller, contract, embedding, eventually, running_deck, speech
from tests.support.fake_server import FakeServer

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
MARKER = "zq7marker"


class Collector(FakeServer):
    async def _handle(self, request):
        self.calls.append((request.path, await request.read()))
        return web.Response(content_type="application/x-protobuf")

    def spans(self, trace_id):
        """Of a request that has been exported: its own span, then its steps'."""
        bodies = [ExportTraceServiceRequest.FromString(body) for _, body in self.calls]
        scopes = [s for body in bodies for each in body.resource_spans for s in each.scope_spans]
        found = [s for scope in scopes for s in scope.spans if facts(s)["trace_id"] == trace_id]
        is_whole = found and found[-1].kind == found[-1].SPAN_KIND_SERVER
        return found[-1:] + found[:-1] if is_whole else []


def facts(span):
    return {
        each.key.removeprefix("deck."): getattr(each.value, each.value.WhichOneof("value"))
        for each in span.attributes
    }


@pytest.fixture(scope="module")
def watched():
    with Collector() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.origin, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        with running_deck({}, env | {"OTEL_SERVICE_NAME": "office"}) as deck:
            deck.collector = collector
            yield deck


@pytest.fixture
def deck(watched, pod, api):
    watched.drop_chores()
    watched.point_at(pod.url, api.url)
    return watched


def scrape(deck):
    text = deck.owner.get("/metrics").raise_for_status().text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def total(name, **labels):
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    return total


def logged(deck, trace_id):
    return [
        each for each in map(json.loads, deck.log.splitlines()) if each.get("trace_id") == trace_id
    ]


def test_a_fallback_shows_in_the_metrics_the_spans_and_the_log(deck, pod):
    deck.configure({"breaker": {"failures": 1, "cooldown_ms": 600_000}})
    pod.behaviour, before = 503, scrape(deck)
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
    request = speech(audio.wav(audio.speech(3)[0]))
    reply = deck.owner.post("/v1/execute", json=request, headers=headers).raise_for_status().json()
    trace_id, cost = reply["envelope"]["trace_id"], reply["metadata"]["cost_units"]
    steps = deck.owner.steps(reply)
    failed = sum(step["step_type"] == "TRANSFORM" for step in steps) - 1

    after = scrape(deck)

    def gained(name, **labels):
        return after(f"deck_{name}", **labels) - before(f"deck_{name}", **labels)

    assert gained("requests_total", module="ASR_ENGINE", status="FALLBACK", tier="EXTERNAL") == 1
    assert gained("request_duration_seconds_count") == 1
    assert gained("attempts_total", target="worker", status="ERROR") == failed > 0
    assert gained("attempts_total", target="groq", status="SUCCESS") == 1
    assert (
        gained("fallbacks_total", reason=reply["status"]["deployment_used"]["fallback_reason"]) == 1
    )
    assert gained("spend_usd_total", tier="EXTERNAL") == pytest.approx(cost)
    assert cost > 0
    assert gained("http_requests_total", route="/v1/traces/{trace_id}", status="200") == 1
    assert after("deck_target_breaker_open", target="worker") == 1
    assert after("process_resident_memory_bytes") > 0

    whole, *parts = eventually(lambda: deck.collector.spans(trace_id))
    assert (whole.name, whole.parent_span_id.hex()) == ("ASR_ENGINE", PARENT)
    assert {span.trace_id.hex() for span in (whole, *parts)} == {TRACE}
    assert [facts(span)["step_id"] for span in parts] == [step["step_id"] for step in steps[:-1]]
    for span in parts:
        assert span.parent_span_id == whole.span_id
        assert whole.start_time_unix_nano <= span.start_time_unix_nano
        assert span.start_time_unix_nano <= span.end_time_unix_nano <= whole.end_time_unix_nano
    attempts = [span for span in parts if span.name == "TRANSFORM"]
    assert [facts(span)["target"] for span in attempts] == ["worker"] * failed + ["groq"]
    assert attempts[0].status.code == attempts[0].status.STATUS_CODE_ERROR
    path, body = deck.collector.calls[-1]
    assert path == "/v1/traces"
    assert b"office" in body

    (line,) = logged(deck, trace_id)
    assert (line["status"], line["otel_trace_id"]) == ("FALLBACK", TRACE)


def test_the_callers_sampling_holds_and_a_bad_traceparent_starts_a_new_trace(deck):
    def sent(traceparent):
        request = contract("HASHER", {"type": "text", "content": "a"})
        headers = {"traceparent": traceparent}
        assert deck.owner.post("/v1/execute", json=request, headers=headers).is_success
        return request["envelope"]["trace_id"]

    unsampled, rootless = sent(f"00-{TRACE}-{PARENT}-00"), sent("nonsense")
    whole, *_ = eventually(lambda: deck.collector.spans(rootless))
    assert not whole.parent_span_id
    assert whole.trace_id.hex() != TRACE
    assert not deck.collector.spans(unsampled)


def test_waiting_work_shows_in_the_gauges(deck, pod):
    deck.grace(self_hosted={"max_in_flight": 1})
    pod.behaviour = "stuck"
    requests = [embedding(f"text {number}") for number in range(3)]
    batch = deck.owner.post("/v1/batches", json={"requests": requests}).json()
    eventually(lambda: scrape(deck)("deck_target_waiting", target="worker") == 2)
    total = scrape(deck)
    assert total("deck_target_in_flight") == total("deck_ledger_up") == 1
    assert total("deck_requests_in_progress") == total("deck_queue_depth", queue="batch") == 3

    deck.owner.post(f"/v1/batches/{batch['batch_id']}/cancel")
    eventually(lambda: scrape(deck)("deck_requests_total", status="CANCELLED") == 3)
    assert scrape(deck)("deck_target_in_flight") == 0


def test_a_scrape_outlasts_a_stalled_ledger(deck):
    postmaster = deck.child("postgres")
    processes = [postmaster, *postmaster.children()]
    try:
        for process in processes:
            process.suspend()
        assert "\ndeck_ledger_up 0.0" in deck.owner.get("/metrics").text
    finally:
        for process in processes:
            process.resume()


def test_metrics_are_for_the_owner_and_services(deck):
    service = deck.owner.post("/v1/users", json={"email": "s@example.com", "service": True}).json()
    assert Caller(deck.url, service["token"]).get("/metrics").status_code == 200
    assert deck.add_user().get("/metrics").status_code == 403


def test_nothing_that_a_caller_wrote_is_told(deck, pod, api):
    user = deck.add_user(f"{MARKER}@example.com")
    named = {"context": {"human_readable": f"{MARKER}.ogg"}}
    user.execute(embedding(MARKER, routing={"provider_preference": [MARKER]}, **named))
    user.post("/v1/embeddings", json={"input": MARKER, "model": MARKER})
    user.execute(contract(MARKER, {"type": "text", "content": MARKER}), 404)
    user.execute(speech(MARKER.encode(), {"language": MARKER}), 400)
    user.execute(embedding(MARKER, {MARKER: 1}), 400)
    user.get(f"/{MARKER}")
    user.get(f"/v1/models/{MARKER}", params={MARKER: MARKER}, headers={"tracestate": f"a={MARKER}"})
    user.post("/v1/execute", content=MARKER)
    user.post("/v1/audio/transcriptions", files={"file": (f"{MARKER}.wav", MARKER)})
    for call in ({"method": MARKER}, {"method": "tools/call", "params": {"name": MARKER}}):
        user.post("/mcp", json={"jsonrpc": "2.0", "id": 1} | call)
    # These stand-ins repeat the key and the input in their errors.
    pod.behaviour, api.behaviour = "failed", 401
    last = user.execute(speech(audio.wav(audio.speech(3)[0]), {"prompt": MARKER}, **named), 502)
    assert api.calls

    eventually(lambda: deck.collector.spans(last["envelope"]["trace_id"]))
    spans = b"".join(body for _, body in deck.collector.calls).decode("latin-1")
    metrics = deck.owner.get("/metrics").text
    assert 'module="UNKNOWN"' in metrics
    assert logged(deck, last["envelope"]["trace_id"])[-1]["error_code"] == last["errors"][0]["code"]
    for secret in (MARKER, user.token, deck.owner.token, *KEYS.values()):
        assert secret not in (spans + metrics + deck.log).lower()


@pytest.mark.parametrize(
    "env", [{}, {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_SDK_DISABLED": "true"}]
)
def test_spans_are_off_unless_configured(env, monkeypatch):
    monkeypatch.setattr("os.environ", env)
    assert _configured_spans() is None


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_fault_is_logged_by_type_and_place_alone(is_terminal):
    script = f"""
import asyncio, logging, sys
from contract.runtime.logs import configure_logging
sys.stderr.isatty = lambda: {is_terminal}
configure_logging("deck")
async def fail():
    raise ValueError(sys.argv[1])
async def main():
    asyncio.create_task(fail())
    await asyncio.sleep(0)
asyncio.run(main())
logging.getLogger("library").warning("Cannot read %s", sys.argv[1])
"""
    log = subprocess.run(
        [sys.executable, "-c", script, MARKER], capture_output=True, text=True
    ).stderr
    assert MARKER not in log
    if is_terminal:
        assert " ERROR Task exception was never retrieved\n" in log
    else:
        fault, _ = map(json.loads, log.splitlines())
        assert fault["exception"].endswith("in fail\nValueError")
