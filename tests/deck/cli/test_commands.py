"""Each command, as a process, against the daemon."""

import json
import os
import pty
import select
import signal
import subprocess
import sys

from deck.cli import reports
from deck.client import Client
from tests.support import audio
from tests.support.deck import COMMAND, KEYS, eventually
from tests.support.fakes import DEFAULT_TEXT, vector_of


def recording(folder, name, seconds=4):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(audio.wav(audio.speech(seconds)[0]))
    return path


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"av", "fastapi", "httpx", "litellm", "numpy", "psycopg", "pydantic"}


def test_a_bad_file_is_named_and_the_others_are_transcribed(deck, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a recording")
    files = [tmp_path / "notes.txt", tmp_path / "missing.ogg", recording(tmp_path, "año 1.wav")]
    done = deck.cli("transcribe", *files, "--format", "srt", status=1)
    assert done.stdout.startswith("==> año 1.wav <==\n1\n00:00:00,000 --> 00:00:04,000\n")
    assert "notes.txt: " in done.stderr
    assert "missing.ogg: Cannot read it" in done.stderr


def test_a_partial_transcript_shows_its_gap_and_exits_with_3(deck, pod, tmp_path):
    deck.configure({"limits": {"piece_seconds": 5}})
    pod.behaviour = lambda _: "failed" if len(pod.jobs) == 2 else "ok"
    done = deck.cli("transcribe", recording(tmp_path, "a.wav", 15), "--mode=self_hosted", status=3)
    assert "s not transcribed]" in done.stdout


def test_a_terminal_shows_progress_and_ctrl_c_cancels_the_remote_work(deck, pod, api, tmp_path):
    deck.configure({"limits": {"piece_seconds": 5}})
    pod.behaviour = lambda _: "ok" if len(pod.jobs) < 4 else "stuck"
    screen, terminal = pty.openpty()
    command = [*COMMAND, "transcribe", recording(tmp_path, "a.wav", 30)]
    # A shell's background job ignores SIGINT, and so would its children.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, env=deck.env | {"TERM": "xterm"}, stderr=terminal)
    signal.signal(signal.SIGINT, inherited)

    def shown():
        return os.read(screen, 65536) if select.select([screen], [], [], 0)[0] else b""

    try:
        eventually(lambda: b"%" in shown())
        eventually(lambda: len(pod.jobs) == 5)
        process.send_signal(signal.SIGINT)
        eventually(lambda: not shown() and process.poll() is not None)
    finally:
        process.kill()
    assert process.returncode == 130
    eventually(lambda: len(pod.cancelled) == 2)
    assert not api.calls


def test_embed_and_run_then_the_reports(deck):
    assert json.loads(deck.cli("embed", "hola").stdout) == vector_of("hola")
    ran = deck.cli("run", "embeddings", "-", "--json", stdin="\ufeffadiós".encode())
    reply = json.loads(ran.stdout)
    assert reply["result"]["data"]["embeddings"] == [vector_of("adiós")]

    trace_id = reply["envelope"]["trace_id"]
    assert trace_id in deck.cli("log").stdout
    assert "TRANSFORM" in deck.cli("trace", trace_id).stdout
    assert "Self-hosted: " in deck.cli("costs").stdout
    assert "ASR_ENGINE" in deck.cli("modules").stdout
    assert deck.cli("token").stdout.strip() == deck.owner.token


def test_route_explains_and_calls_nobody(deck, pod, api):
    plan = deck.cli("route", "ASR_ENGINE", "--sensitivity", "HIGH").stdout
    assert pod.url in plan
    assert "groq may not see HIGH content" in plan
    assert not pod.calls + api.calls


def test_doctor_fails_when_the_worker_is_down(deck, pod):
    pod.stop()
    checks = json.loads(deck.cli("doctor", "--json", status=1).stdout)["checks"]
    failed = [check["name"] for check in checks if check["state"] == "failed"]
    assert failed == ["EMBEDDINGS", "worker"]


def test_the_vault_takes_a_key_from_stdin(deck):
    deck.cli("vault", "set", "OpenRouter", stdin=b"\xef\xbb\xbfsk-or-123\r\n")
    deck.cli("vault", "remove", "groq")
    assert deck.cli("vault", "list").stdout.split() == ["openai", "openrouter", "worker"]
    assert (
        deck.vault.secrets().items()
        >= {"openrouter": "sk-or-123", "worker": KEYS["worker"]}.items()
    )


def test_a_folder_is_submitted_retried_and_exported(deck, pod, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    recording(folder, "a.wav", 6)
    recording(folder, "sub/b.wav", 7)
    (folder / ".DS_Store").write_bytes(b"clutter")
    (folder / "film.mp4").write_bytes(audio.video_without_audio())
    pod.behaviour = "failed"
    submit = ("batch", "submit", "ASR_ENGINE", folder, "--sensitivity", "HIGH", "--wait")
    batch_id, summary, *_ = deck.cli(*submit, status=1).stdout.splitlines()
    assert summary == "FAILED: 3 ERROR"

    pod.behaviour = "ok"
    retried = deck.cli("batch", "retry", batch_id, "--wait", status=1).stdout
    assert retried.startswith("PARTLY FAILED: 1 ERROR, 2 SUCCESS")
    assert "film.mp4" in deck.cli("batch", "export", batch_id, out, status=1).stderr
    assert (out / "sub/b.wav.txt").read_text() == f"{DEFAULT_TEXT}\n"


def test_a_queued_batch_prints_its_id_alone_and_says_what_comes_next(deck, tmp_path):
    recording(tmp_path, "a.wav")
    queued = deck.cli("batch", "submit", "ASR_ENGINE", tmp_path)
    assert "deck batch status ID --wait" in queued.stderr
    assert deck.cli("batch", "status", queued.stdout.strip(), "--wait").stdout.startswith(
        "COMPLETED: 1 SUCCESS"
    )


def test_an_empty_external_log_says_so(deck, user, monkeypatch, capsys):
    # In this process and as a new user, since the owner sees what other tests sent.
    monkeypatch.setattr(reports, "connect", lambda: Client(deck.url, user.token))
    reports.log(external=True)
    assert capsys.readouterr() == ("", "No call to a provider or a webhook is on record.\n")


def test_a_mistyped_batch_is_refused_before_its_files_are_stored(deck, tmp_path):
    recording(tmp_path, "a.wav")
    stored = "SELECT ref FROM blobs WHERE handling IS NULL"
    before = deck.sql(stored)
    deck.cli("batch", "submit", "ASR_ENGINE", tmp_path, "--priority", "urgent", status=2)
    deck.cli(
        "batch", "submit", "ASR_ENGINE", tmp_path, "--priority", "low", "--lang", "xx", status=1
    )
    assert deck.sql(stored) == before


def test_commands_act_as_the_user_whose_token_is_in_the_environment(deck, user, monkeypatch):
    monkeypatch.setitem(deck.env, "DECK_TOKEN", user.token)
    deck.cli("embed", "hola")
    assert len(user.get("/v1/traces").json()["requests"]) == 1
    assert "Only the owner" in deck.cli("user", "list", status=1).stderr


def test_json_on_stdout_holds_its_warnings(deck):
    invoice = b"Acme Ltd\nInvoice 12\nDate: 03/04/2026\nTotal: 10.00"
    printed = json.loads(deck.cli("run", "FIELD_EXTRACTOR", stdin=invoice).stdout)
    assert any("other way" in each["message"] for each in printed["warnings"])
