"""Real handshakes, between a client, DECK and the worker."""

import json
import socket
import ssl
import subprocess
from datetime import timedelta
from pathlib import Path

import httpx
import pytest

from contract.errors import BadInput, Unreachable
from contract.runtime.tls import AUTHORITY, client_context
from deck.admin.certificates import Authority
from deck.client import Client
from tests.deck.sherpa.test_mcp import over_stdio, use
from tests.support.audio import silence, wav
from tests.support.batches import finished, statuses, submit
from tests.support.deck import Caller, contract, embedding, new_deck
from tests.support.worker import COMMAND as WORKER

STRICT = {"encryption_profile": "E2E_STRICT"}
SECRET = {"data_sensitivity": "SECRET"}
OWN_KEY = {"mode": "EXTERNAL", "credentials": {"openai": {"api_key": "sk-brought-4471"}}}


@pytest.fixture(scope="module")
def secured():
    with new_deck() as deck:
        issued = deck.cli("tls", "--worker", "127.0.0.1", "--client", "app", "--json")
        deck.bundles = {name: Path(folder) for name, folder in json.loads(issued.stdout).items()}
        deck.url = deck.url.replace("http", "https")
        deck.owner = Caller(
            deck.url, deck.owner.token, tls=client_context(deck.bundles["client app"])
        )
        deck.env["WORKER_TLS"] = str(deck.bundles["worker 127.0.0.1"])
        deck.start("--mtls")
        yield deck


@pytest.fixture(scope="module")
def worker_port(secured):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*WORKER, "--fd", str(listener.fileno()), "--exit-with-stdin"]
        with subprocess.Popen(
            command, env=secured.env, pass_fds=[listener.fileno()], stdin=subprocess.PIPE
        ):
            yield listener.getsockname()[1]


def test_both_servers_refuse_all_but_tls_1_3_with_a_certificate(secured, worker_port, tmp_path):
    def trusting():
        return ssl.create_default_context(cafile=secured.home.tls / AUTHORITY)

    def presenting(bundle):
        context = trusting()
        context.load_cert_chain(bundle / "identity.pem")
        return context

    old = presenting(secured.home.tls)
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    stranger = presenting(Authority(tmp_path).issue_client("stranger"))
    a_worker = presenting(secured.bundles["worker 127.0.0.1"])
    for url in (f"{secured.url}/health", f"https://127.0.0.1:{worker_port}/ping"):
        how = {"trust_env": False, "timeout": 120}
        assert httpx.get(url, verify=presenting(secured.home.tls), **how).status_code == 200
        for context in (trusting(), old, stranger, a_worker):
            with pytest.raises(httpx.TransportError):
                httpx.get(url, verify=context, **how)


def test_the_console_keeps_its_cookie_to_tls(secured):
    link = json.loads(secured.cli("console", "--json").stdout)["url"]
    with httpx.Client(
        verify=client_context(secured.bundles["client app"]), trust_env=False
    ) as http:
        signed_in = http.get(link)
        assert "Secure" in signed_in.headers["set-cookie"]
        assert http.send(signed_in.next_request).status_code == 200


def test_the_python_client_reaches_a_daemon_behind_mtls_only_with_its_certificate(secured):
    bundle = secured.bundles["client app"]
    with Client(secured.url, secured.owner.token, tls=bundle) as client:
        assert client.run("HASHER", "hola", sensitivity="SECRET").response.status.code == "SUCCESS"
    # The first trusts DECK and has no certificate. The second does not trust DECK.
    for tls in (bundle / "ca.pem", None):
        with (
            Client(secured.url, secured.owner.token, tls=tls) as client,
            pytest.raises(Unreachable),
        ):
            client.traces()


def test_secret_content_goes_to_a_worker_only_over_mtls(secured, worker_port, api):
    secured.point_at(f"https://127.0.0.1:{worker_port}/runsync", api.url)
    request = embedding("hola", security=SECRET)
    assert "needs mTLS" in secured.owner.execute(request, 403)["errors"][0]["message"]
    # The system's authorities do not vouch for it.
    assert "certificate" in secured.owner.execute(embedding("a"), 503)["errors"][0]["message"]

    secured.grace(self_hosted={"mtls": True, "cold_start_ms": 300_000, "timeout_ms": 300_000})
    assert secured.owner.execute(request)["result"]["data"]["dimensions"] == 384
    assert "EMBEDDINGS" in secured.cli("log").stdout

    secured.grace(self_hosted={"endpoint": f"wss://127.0.0.1:{worker_port}/ws/voice"})
    assert secured.owner.execute(embedding("sí", security=SECRET))["status"]["code"] == "SUCCESS"

    # Its certificate names one host.
    secured.grace(self_hosted={"endpoint": f"https://localhost:{worker_port}/runsync"})
    secured.owner.execute(embedding("adiós", security=SECRET), 503)


def test_deck_talk_reaches_a_daemon_behind_mtls(secured, pod, api, tmp_path):
    secured.point_at(pod.url, api.url)
    (quiet := tmp_path / "quiet.wav").write_bytes(wav(silence(1)))
    done = secured.cli("talk", "--input", quiet, "--output", tmp_path / "a.wav", "--json", status=1)
    assert "session_ended" in done.stdout
    assert "No speech was heard" in done.stdout + done.stderr


def test_a_brought_key_needs_e2e_strict_and_is_never_stored(secured, pod, api):
    secured.point_at(pod.url, api.url)
    owner = secured.owner
    owner.execute(embedding("a", deployment=OWN_KEY), 403)
    owner.execute(embedding("a", deployment=OWN_KEY, security=STRICT | SECRET), 403)
    blank = OWN_KEY | {"credentials": {"openai": {"api_key": ""}}}
    owner.execute(embedding("a", deployment=blank, security=STRICT), 400)
    request = embedding("a", deployment=OWN_KEY, security=STRICT)
    assert statuses(finished(owner, submit(owner, [request]))) == ["ERROR"]
    assert not api.calls

    owner.execute(request)
    assert [call.key for call in api.calls] == ["sk-brought-4471"]
    assert b"sk-brought-4471" not in secured.readable()
    owner.execute(embedding("b", deployment={"mode": "EXTERNAL"}, security=STRICT), 403)


def test_the_local_worker_ignores_the_tls_of_another_on_its_machine(secured, api):
    secured.point_at("local", api.url)
    assert secured.owner.execute(embedding("aquí"))["status"]["provider_used"] == "local"


def test_doctor_warns_of_any_certificate_near_its_end(secured, pod, api, monkeypatch):
    secured.point_at(pod.url, api.url)
    monkeypatch.setattr("deck.admin.certificates.IDENTITY_LIFE", timedelta(days=10))
    Authority(secured.home.tls).issue_worker("old.example.com")
    checks = secured.owner.get("/v1/doctor").json()["checks"]
    (warned,) = (c for c in checks if (c["name"], c["state"]) == ("certificate", "warning"))
    assert "old.example.com" in warned["detail"]


async def test_deck_mcp_reaches_a_daemon_behind_mtls(secured):
    async with over_stdio(secured, secured.owner) as client:
        assert (await use(client, "list_recent_memories"))["memories"] == []


def test_without_mtls_strict_content_passes_only_over_loopback(deck, user, api):
    request = contract("HASHER", {"type": "text", "content": "hola"}, security=SECRET)
    ref = user.execute(request)["storage"]["output_ref"]
    user.execute(embedding("a", deployment=OWN_KEY, security=STRICT), 403)

    user.headers["X-Forwarded-For"] = "192.0.2.1"
    assert user.execute(request, 403)["errors"][0]["code"] == "MTLS_REQUIRED"
    assert user.get("/v1/content", params={"ref": ref}).status_code == 403
    assert statuses(finished(user, submit(user, [request]))) == ["ERROR"]
    user.execute(embedding("hola"))


@pytest.mark.parametrize("name", ["../a", "https://a", "a b", ""])
def test_a_name_that_is_no_host_is_refused(tmp_path, name):
    for issue in (Authority(tmp_path).issue_worker, Authority(tmp_path).issue_client):
        with pytest.raises(BadInput):
            issue(name)
