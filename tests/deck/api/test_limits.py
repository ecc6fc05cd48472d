"""Limits are refused at once, and size costs no memory, in a daemon whose memory is capped."""

import http.client
import resource
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import audio
from tests.support.deck import embedding, eventually, running_deck, speech

MEGABYTE = 1024 * 1024


@pytest.fixture(scope="module")
def capped_deck():
    with running_deck({"replay": False}) as deck:
        daemon = psutil.Process(deck.process.pid)
        # Threads' stacks count too. Four hours of samples alone would take 920 MB.
        cap = daemon.memory_info().data + 400 * MEGABYTE
        daemon.rlimit(resource.RLIMIT_DATA, (cap, cap))
        yield deck


@pytest.fixture
def deck(capped_deck, pod, api):
    capped_deck.point_at(pod.url, api.url)
    return capped_deck


def stored(deck, path):
    with path.open("rb") as file:
        ref = deck.owner.post("/v1/content", content=file).raise_for_status().json()["ref"]
    return speech(b"", storage={"input_ref": ref})


@pytest.mark.parametrize(
    ("path", "size_mb", "setting"),
    [
        ("/v1/execute", 65, "json_mb"),
        ("/v1/embeddings", 65, "json_mb"),
        ("/v1/batches", 65, "json_mb"),
        ("/v1/content", 2049, "upload_mb"),
        ("/v1/audio/transcriptions", 2049, "upload_mb"),
    ],
)
def test_a_declared_size_is_refused_before_any_of_the_body(deck, path, size_mb, setting):
    connection = http.client.HTTPConnection("127.0.0.1", deck.port, timeout=60)
    headers = {
        "Authorization": f"Bearer {deck.owner.token}",
        "Content-Length": size_mb * MEGABYTE,
        "Content-Type": "multipart/form-data; boundary=b",
    }
    connection.request("POST", path, headers=headers)
    reply = connection.getresponse()
    assert (reply.status, setting in reply.read().decode()) == (413, True)
    connection.close()


def test_an_undeclared_size_streams_to_disk_until_the_limit_and_leaves_no_file(deck):
    deck.configure({"limits": {"upload_mb": 450}})
    files = set(deck.home.data.rglob("original/*/*/*/*"))
    reply = deck.owner.post("/v1/content", content=(bytes(MEGABYTE) for _ in range(451)))
    assert reply.status_code == 413
    assert set(deck.home.data.rglob("original/*/*/*/*")) == files


def test_a_small_file_of_too_many_hours_is_refused(deck, pod, tmp_path):
    deck.configure({"limits": {"recording_hours": 0.5}})
    audio.write_long_opus(tmp_path / "long.ogg", 3600)
    error = deck.owner.execute(stored(deck, tmp_path / "long.ogg"), 413)["errors"][0]
    assert "recording_hours" in error["message"]
    assert not pod.calls


def test_too_many_batch_items_are_refused(deck):
    reply = deck.owner.post("/v1/batches", json={"requests": [{}] * 100_001})
    assert (reply.status_code, "100000" in reply.text) == (413, True)


def test_a_json_body_of_tiny_values_within_the_limit_is_no_way_round_it(deck):
    reply = deck.owner.post("/v1/execute", content=b"[" + b"{}," * (21 * MEGABYTE) + b"{}]")
    assert reply.status_code == 413


def test_a_full_queue_says_when_to_come_back(deck, pod):
    deck.configure({"limits": {"requests_in_progress": 1}})
    pod.delay_s = 3
    with ThreadPoolExecutor() as pool:
        first = pool.submit(deck.owner.execute, embedding("uno"))
        eventually(lambda: pod.jobs)
        refused = deck.owner.post("/v1/execute", json=embedding("dos"))
        first.result()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")


@pytest.mark.parametrize("hours", [0.5, pytest.param(4, marks=pytest.mark.slow)])
def test_hours_of_audio_keep_continuous_times(deck, tmp_path, hours):
    audio.write_long_opus(tmp_path / "long.ogg", hours * 3600)
    segments = deck.owner.execute(stored(deck, tmp_path / "long.ogg"))["result"]["data"]["segments"]
    covered = sum(segment["end"] - segment["start"] for segment in segments)
    assert covered == pytest.approx(hours * 3600, abs=0.5)
    assert segments[-1]["end"] == pytest.approx(hours * 3600, abs=0.5)
