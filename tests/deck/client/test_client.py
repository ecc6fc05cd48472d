"""The Python client, against the daemon."""

import hashlib
import io
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from contract import errors
from contract.request import Request
from deck.client import Client
from deck.client.result import Result
from tests.support import audio
from tests.support.fakes import DEFAULT_TEXT, vector_of

ROOT = Path(__file__).parents[3]


@pytest.fixture
def client(deck, user):
    with Client(deck.url, user.token) as client:
        yield client


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("hola", "text"),
        ({"a": [1]}, "structured"),
        (b"%PDF-1.7", "document"),
        (io.BytesIO(b"\x89PNG\r\n"), "image"),
        (ROOT / "examples/note.ogg", "audio"),
    ],
)
def test_any_content_makes_a_valid_request(client, content, kind):
    built = client.request("HASHER", content, mode="self_hosted", sensitivity="high", lang="es")
    request = Request.model_validate(built)
    assert request.payload.type == kind
    assert (request.deployment.mode, request.security.data_sensitivity) == ("SELF_HOSTED", "HIGH")
    assert client.execute(built).response.status.code == "SUCCESS"


def test_results_are_typed(client):
    assert client.embed("hola").data.embeddings == [vector_of("hola")]
    heard = client.transcribe(audio.wav(audio.speech(4)[0]), name="visita")
    assert (heard.data.segments[0].text, heard.is_partial) == (DEFAULT_TEXT, False)
    assert client.traces(1)[0]["human_readable"] == "visita"
    assert DEFAULT_TEXT.encode() in b"".join(client.download(heard.response.storage.output_ref))


def test_a_large_file_is_never_whole_in_memory(client, tmp_path):
    (path := tmp_path / "large.bin").write_bytes(content := bytes(range(256)) * 125_000)
    tracemalloc.start()
    request = client.request("HASHER", path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(content) / 3
    assert request["payload"]["content_hash"] == hashlib.sha256(content).hexdigest()


def test_failures_raise_decks_own_errors(client, deck, pod, api):
    def error_of(call, *arguments, **terms):
        with pytest.raises(errors.DeckError) as caught:
            call(*arguments, **terms)
        return caught.value

    assert type(error_of(client.run, "NO_SUCH", "x")) is errors.NotFound
    assert type(error_of(client.trace, "../users")) is errors.NotFound
    assert type(error_of(client.get, "/v1/users")) is errors.PolicyRefusal
    assert type(error_of(client.transcribe, "missing.ogg")) is errors.BadInput
    assert type(error_of(Client(deck.url, "wrong").traces)) is errors.Unauthorized
    assert type(error_of(Client(api.origin, "token").traces)) is errors.Unreachable
    deck.configure({"limits": {"upload_mb": 1}})
    assert type(error_of(client.transcribe, bytes(2_000_000))) is errors.LimitExceeded

    pod.stop()
    assert type(error_of(Client(pod.origin, "token").traces)) is errors.Unreachable
    outage = error_of(client.embed, "hola", sensitivity="HIGH")
    assert type(outage) is errors.TargetUnavailable
    assert client.trace(outage.response["envelope"]["trace_id"])[-1]["error_code"] == outage.code


def test_a_misspelt_term_sends_nothing(client, user, deck):
    for call, content in ((client.embed, "hola"), (client.transcribe, b"RIFF")):
        with pytest.raises(TypeError, match="sensitivty"):
            call(content, sensitivty="HIGH")
    assert not client.traces()
    assert not deck.sql("SELECT ref FROM blobs WHERE user_id = %s", user.user_id)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"url": "http://deck.invalid", "token": "t"}, "Plain HTTP"),
        ({"url": "deck.invalid:8400", "token": "t"}, "must be like"),
        ({"url": "https://deck.invalid"}, "needs a token"),
        ({"url": "http://127.0.0.1:1", "token": "t", "tls": "ca.pem"}, "https"),
        ({"url": "https://deck.invalid", "token": "t", "tls": "missing.pem"}, "Cannot load"),
        ({"token": "t", "tls": "ca.pem"}, "needs a URL"),
    ],
)
def test_unsafe_settings_are_refused_before_any_connection(arguments, problem):
    with pytest.raises(errors.SetupError, match=problem):
        Client(**arguments)


def test_memories_are_filtered_and_edited(client):
    memory = client.remember("El contrato vence en mayo", memory_type="identity")
    edited = client.edit_memory(memory["memory_id"], "El contrato vence en junio")
    yesterday = datetime.now() - timedelta(days=1)
    assert client.memories(since=yesterday, memory_type="identity")["memories"] == [edited]
    assert not client.memories(until=yesterday)["memories"]


def test_a_result_may_have_fields_that_only_a_newer_daemon_knows():
    data = {"text": "Hola", "language": "es", "duration_s": 1, "segments": [], "mood": "calm"}
    assert Result("ASR_ENGINE", {"result": {"data": data}}).data.text == "Hola"
