"""The manual's examples, on a daemon of their own with the real local worker.

The language model and the providers are loopback stand-ins.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.docs.manual import PAGES, ROOT, Block
from tests.docs.reader import Reader
from tests.docs.samples import RENT, write_samples
from tests.support.deck import contract, merged, policy, running_deck
from tests.support.fakes import DEFAULT_ANSWER, FakeProvider
from tests.support.voices import write_spanish_voice

PROGRAMS = Path(sys.executable).parent
PRINTED = {
    "api.md": ['"dimensions":384', "SUCCESS"],
    "client.md": ["INVALID_AUDIO", "note.ogg SUCCESS", "serviced every October"],
    "invoices.md": ["1234.56", RENT],
    "documents.md": ["1.234,56"],
    "memory.md": ["cacahuetes"],
    "sherpa.md": ["Open a second shop"],
}


def language_model(call):
    """It fits no other schema, so modules that have a method of their own come to use that."""
    rent = {"rent": {"source": RENT, "value": 950}}
    return json.dumps(rent) if RENT in str(call.body) else DEFAULT_ANSWER


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    write_spanish_voice(folder, "spanish")
    (folder / ".curlrc").write_text('fail\nsilent\nshow-error\nnoproxy = "*"\n')
    env = {
        "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
        "CURL_HOME": str(folder),
        "WORKER_TTS_MODEL": str(folder),
        "DECK_BACKUP_PASSPHRASE": "what the reader would type",
        "NO_PROXY": "127.0.0.1",
        **dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"), ""),
    }
    with FakeProvider() as api:
        api.chat = language_model
        # With a model configured, nothing goes to the worker's own, which is 6 GB.
        chat = {"name": "chat", "protocol": "openai", "endpoint": api.url, "models": {"CHAT": "m"}}
        grace = {
            "self_hosted": {"endpoints": [chat]},
            "external": {"providers_allowed": ["groq", "openrouter"]},
        }
        default = yaml.safe_load((ROOT / "deployment.yaml").read_text())
        settings = merged(merged(default, policy("local", api.url)), {"services": {"grace": grace}})
        settings["security"]["background_providers"] = ["openrouter"]
        with running_deck(settings, env) as deck:
            for provider in ("openrouter", "replicate"):
                deck.vault.set(provider, "a-key")
            yield deck


@pytest.fixture(scope="module")
def trace_id(daemon):
    request = contract("HASHER", {"type": "text", "content": "hola"}) | {"profile": "FULL"}
    return daemon.owner.execute(request)["envelope"]["trace_id"]


@pytest.fixture
def reader(daemon, trace_id, tmp_path, monkeypatch):
    write_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - daemon.env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in daemon.env.items():
        monkeypatch.setenv(name, value)
    with tempfile.TemporaryDirectory(prefix="deck-") as new_home:
        placeholders = {
            "127.0.0.1:8400": f"127.0.0.1:{daemon.port}",
            "TOKEN": daemon.owner.token,
            "TRACE": trace_id,
            "/path/to/deck": str(PROGRAMS / "deck"),
            "/mnt/safe": str(tmp_path),
            "/srv/new": new_home,
        }
        yield Reader(daemon, placeholders)


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks], ids=lambda p: p.path.name)
def test_a_pages_examples_work(page, reader, capfd):
    for block in page.blocks:
        try:
            reader.try_out(block)
        except Exception as error:
            error.add_note(f"In the example at {block.place}")
            raise
    printed = capfd.readouterr().out
    for expected in PRINTED.get(page.path.name, []):
        assert expected in printed


@pytest.mark.parametrize(
    ("kind", "text", "exemption", "complaint"),
    [
        ("toml", "a = 1", "", "Nothing checks"),
        ("json", '{"a": 1}', "", "Nothing checks"),
        ("json", '{"type": "session_start", "plans": {}}', "", "plans"),
        ("yaml", "budget: {}", "", "unknown key"),
        ("sql", "SELECT price FROM sys_log", "", "price"),
        ("sh", "false && true\ntrue", "", "exit status 1"),
        ("sh", "curl http://127.0.0.1:8400/v1/costs", "", "exit status 22"),
        ("sh", "true", "`deck talk` needs a microphone", "not in list"),
        ("sh", "true | A=b deck serve --prot 1", "it stays", "--prot"),
        ("python", "client.models", "", "client"),
        ("python", "# deck/home.py\nclass House:\n", "", "no longer says"),
    ],
)
def test_a_faulty_example_fails(reader, kind, text, exemption, complaint):
    with pytest.raises(Exception, match=complaint):
        reader.try_out(Block("a.md:1", kind, text, exemption))
