import json
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support import audio
from tests.worker.client import eventually, request, speech_job, text_job, worker_client

CLIP = audio.SENTENCES[0].path.read_bytes()


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """Minutes of work, which no test lets finish."""
    path = tmp_path_factory.mktemp("long") / "long.ogg"
    audio.write_long_opus(path, 600)
    return speech_job(path.read_bytes())


def test_runpods_own_client(client, long_job, monkeypatch):
    import runpod  # Every process collects this file, and the import takes a second.

    monkeypatch.setattr(runpod, "endpoint_url_base", f"{client.worker.url}/v2")
    endpoint = runpod.Endpoint("any-id", api_key=client.worker.key)
    before = endpoint.health()["jobs"]["completed"]
    assert endpoint.run_sync(text_job("Hola"))["result"]["data"]["dimensions"] == 384
    job = endpoint.run(speech_job(CLIP))
    assert "weather" in job.output(timeout=600)["result"]["data"]["text"]
    assert job.status() == "COMPLETED"
    assert endpoint.run(long_job).cancel(timeout=60)["status"] == "CANCELLED"
    assert endpoint.health()["jobs"]["completed"] == before + 2


@pytest.mark.parametrize("prefix", ["", "/v2/any-id"])
@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic {key}", "Bearer {key}x"])
def test_every_route_but_ping_needs_the_key(client, prefix, header):
    headers = {"Authorization": header.format(key=client.worker.key)}
    for route in ("run", "runsync", "status/1", "cancel/1", "load/EMBEDDINGS"):
        assert client.post(f"{prefix}/{route}", headers=headers).status_code == 401
    assert client.get(f"{prefix}/health", headers=headers).status_code == 401
    assert client.get(f"{prefix}/ping", headers=headers).status_code == 200


def test_a_job_waits_its_turn_and_cancelling_frees_the_engine(client, long_job):
    first = client.post("/runsync?wait=1", json={"input": long_job}).json()
    assert "output" not in first
    eventually(lambda: client.status(first["id"]) == "IN_PROGRESS")
    others = [client.submit(long_job) for _ in range(3)]
    eventually(lambda: {*map(client.status, others)} == {"IN_PROGRESS"})
    assert client.transcribe(CLIP).text  # A clip has a place of its own, and shares their batches.
    second = client.submit(speech_job(audio.speech(20)[0]))
    assert client.embed("Texts do not wait for speech.").shape == (1, 384)
    assert client.status(second) == "IN_QUEUE"
    assert client.post(f"/cancel/{first['id']}").json()["status"] == "CANCELLED"
    reply = client.finish(second)
    assert reply["status"] == "COMPLETED"
    assert reply["delayTime"] > 0
    assert reply["executionTime"] > 0
    assert client.post(f"/cancel/{second}").json()["status"] == "COMPLETED"
    assert "output" not in client.finish(first["id"])
    for job in others:
        assert client.post(f"/cancel/{job}").json()["status"] == "CANCELLED"


def test_a_long_poll_returns_the_final_status(client):
    job = client.submit(speech_job(CLIP))
    reply = client.get(f"/status/{job}", headers={"Prefer": "wait=300"})
    assert reply.json()["status"] == "COMPLETED"


def test_a_caller_that_hangs_up_cancels_its_job(client, long_job):
    completed = client.get("/health").json()["jobs"]["completed"]
    with pytest.raises(httpx.ReadTimeout):
        client.post("/runsync", json={"input": long_job}, timeout=httpx.Timeout(60, read=1))
    idle = {"inProgress": 0, "inQueue": 0}.items()
    eventually(lambda: idle <= client.get("/health").json()["jobs"].items())
    assert client.get("/health").json()["jobs"]["completed"] == completed


def test_policy_times_a_job_out_or_deletes_it(client, long_job):
    assert client.finish(client.submit(long_job, executionTimeout=50))["status"] == "TIMED_OUT"
    job = client.submit(long_job, ttl=50)
    eventually(lambda: client.get(f"/status/{job}").status_code == 404)
    assert client.get("/health").json()["jobs"]["inProgress"] == 0


@pytest.mark.parametrize(
    ("job", "code"),
    [
        (speech_job(b"not audio at all" * 100), None),
        (speech_job(b""), "EMPTY_INPUT"),
        (speech_job(CLIP, speed=2), "INVALID_REQUEST"),
        (request("ASR_ENGINE", type="audio", encoding="base64", content="@@"), "INVALID_BASE64"),
        (request("ASR_ENGINE", type="text", content="Hola"), "WRONG_PAYLOAD_TYPE"),
        (request("NOPE", type="text", content="Hola"), "UNKNOWN_MODULE"),
        (request("EMBEDDINGS", type="text", content="a", content_hash="0" * 64), "HASH_MISMATCH"),
        (text_job([[15339, 1917]]), "INVALID_REQUEST"),
        (text_job("a\0b"), "INVALID_TEXT"),
        (text_job("a", nested={"a\0b": 1}), "INVALID_TEXT"),
    ],
)
def test_bad_input_completes_with_an_error(client, job, code):
    found, message = client.refusal(job)
    assert found == code if code else "audio" in message


def test_only_inline_content_is_taken(client):
    by_url = request("ASR_ENGINE", type="audio", encoding="url", content=client.worker.url)
    by_reference = request("ASR_ENGINE", type="audio") | {"storage": {"input_ref": "hostinger://a"}}
    for job in (by_url, by_reference):
        assert "inline" in client.refusal(job)[1]


@pytest.mark.parametrize(
    "job", [text_job("a\ud800"), text_job("a") | {"\ud800": 1}, None, [], {"envelope": 1}]
)
def test_input_without_unicode_or_an_envelope_is_still_answered(client, job):
    reply = client.post("/runsync", content=json.dumps({"input": job})).json()
    assert (reply["status"], reply["output"]["status"]["code"]) == ("COMPLETED", "ERROR")
    assert reply["output"]["errors"][0]["message"]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/run", b"{", 400),
        ("/run", b"\xff", 400),
        ("/run", b"{}", 400),
        pytest.param("/run", b"[" * 100_000, 413, id="deep"),
        ("/run", b'{"input": 1, "policy": {"ttl": -1}}', 400),
        ("/runsync?wait=soon", b'{"input": 1}', 400),
        ("/status/unknown", b"", 404),
        ("/load/NOPE", b"", 404),
    ],
)
def test_a_malformed_call_names_its_fault(client, path, body, status):
    reply = client.post(path, content=body)
    assert reply.status_code == status
    assert reply.json()["error"]


def test_limits_and_expiry(long_job):
    limits = {"MAX_BODY_MB": 3, "MAX_JOBS": 1, "KEEP_RESULTS_S": 2, "MAX_TEXTS": 2}
    with worker_client(**{f"WORKER_{name}": value for name, value in limits.items()}) as client:
        assert client.post("/run", content=b" " * 3_000_001).status_code == 413
        assert client.post("/run", content=iter([b" " * 1_000_001] * 3)).status_code == 413
        reply = client.post("/runsync", json={"input": text_job(["a", "b", "c"])}).json()
        assert reply["output"]["errors"][0]["code"] == "LIMIT_EXCEEDED"
        client.submit(long_job)
        full = client.post("/run", json={"input": text_job("Hola")})
        assert (full.status_code, full.headers["Retry-After"]) == (429, "5")
        eventually(lambda: client.get(f"/status/{reply['id']}").status_code == 404)


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
def test_content_reaches_no_file_or_log_and_torch_is_not_loaded(client):
    process = psutil.Process(client.worker.process.pid)
    written = process.io_counters().write_bytes
    client.transcribe(CLIP, prompt="Zanzibar")
    client.embed("Zanzibar " * 500)
    refusals = [client.refusal(text_job(content)) for content in ("Zanzibar\0", [["Zanzibar"]])]
    assert process.io_counters().write_bytes == written
    for secret in ("Zanzibar", "weather", client.worker.key):
        assert secret not in client.worker.log.read_text() + str(refusals)
    assert {Path(file.path) for file in process.open_files()} == {client.worker.log}
    libraries = [mapped.path for mapped in process.memory_maps()]
    assert any("ctranslate2" in library for library in libraries)
    assert not any("libtorch" in library for library in libraries)
