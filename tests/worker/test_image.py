"""The image's own steps, run outside Docker, and then the worker that they leave."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

import pytest

from tests.support import worker as support
from tests.support.audio import SENTENCES, words
from tests.worker.client import request, worker_client

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent.parent


def build(folder, **arguments):
    """Gives the image's variables. `folder` stands for its /opt/deck."""
    source = folder / "source"
    source.mkdir()
    for name in re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text()):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    text = (ROOT / "Dockerfile.worker").read_text().replace("\\\n", "")
    building, _ = text.replace("/opt/deck", str(folder)).split("\nFROM base\n")
    given, kept = {}, {"PATH": f"{Path(sys.base_prefix, 'bin')}:{os.environ['PATH']}"}
    for kind, rest in re.findall(r"(?m)^(ARG|ENV|RUN) (.+)", building):
        pairs = (pair.split("=") for pair in rest.split())
        if kind == "ARG":
            given |= {name: arguments.pop(name, default) for name, default in pairs}
        elif kind == "ENV":
            kept |= {name: Template(value).substitute(given | kept) for name, value in pairs}
        else:
            subprocess.run(rest, shell=True, cwd=source, env=os.environ | given | kept, check=True)
    assert not arguments, "the Dockerfile has no such argument"
    shutil.rmtree(source)
    return kept


def started(folder, monkeypatch, variables, **changed):
    monkeypatch.setattr(support, "COMMAND", [folder / "venv/bin/deck-worker"])
    return worker_client(**variables | changed)


def chat(client):
    return client.answer(request("CHAT", type="text", content="Hello", options={"max_tokens": 5}))


def test_a_gpu_image_runs_on_a_cpu_and_takes_another_model_at_run_time(tmp_path, monkeypatch):
    variables = build(tmp_path, WORKER_ASR_MODEL="tiny")
    assert len(list(tmp_path.glob("cache/models/*float16*/origin.json"))) == 2
    changed = {"WORKER_DEVICE": "cpu", "WORKER_ASR_MODEL": "base"}
    with started(tmp_path, monkeypatch, variables, **changed) as client:
        clip = SENTENCES[0]
        assert words(client.transcribe(clip.path.read_bytes()).text) == words(clip.text)
        assert client.embed("Hola").shape == (1, 384)
        for module in ("OCR_CORE", "TTS_ENGINE"):
            assert client.load(module).json()["device"] == "cpu"
        assert "no chat model" in chat(client).errors[0].message


def test_a_cpu_image_with_every_extra_and_model_needs_no_hub(tmp_path, monkeypatch):
    from tests.deck.modules.image_gen.tiny import save_sdxl

    save_sdxl(tmp_path / "painter")
    variables = build(
        tmp_path,
        WORKER_DEVICE="cpu",
        WORKER_ASR_MODEL="tiny",
        WORKER_EMBEDDING_MODEL="all-MiniLM-L6-v2",
        WORKER_CHAT_MODEL="HuggingFaceTB/SmolLM2-135M-Instruct",
        WORKER_IMAGE_MODEL=str(tmp_path / "painter"),
        EXTRAS="worker,documents,voice,faces,images",
    )
    no_hub = {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path / "none", "HF_HUB_CACHE": tmp_path / "none"}
    with started(tmp_path, monkeypatch, variables, **no_hub) as client:
        assert client.transcribe(SENTENCES[0].path.read_bytes()).text
        assert client.load("EMBEDDINGS").json()["model"].endswith("all-MiniLM-L6-v2")
        assert chat(client).result.data
        for module in ("IMAGE_GEN", "FACE_VECTOR"):
            assert client.load(module).status_code == 200
