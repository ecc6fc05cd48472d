import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from faster_whisper import WhisperModel
from filelock import FileLock

from contract.errors import SetupError
from tests.support.audio import SENTENCES, SPANISH, samples, words
from tests.worker.client import eventually, speech_job, worker_client
from worker.__main__ import _prepare
from worker.models.store import converted_model
from worker.settings import Settings

CLIP = SENTENCES[0]


@pytest.fixture
def ready_model(tmp_path):
    """A CTranslate2 Whisper in a folder of the owner's."""
    return shutil.copytree(converted_model("speech", "tiny").folder, tmp_path / "ready")


def test_faster_whisper_loads_the_converted_folder():
    folder = converted_model("speech", "openai/whisper-tiny").folder
    assert len(json.loads((folder / "config.json").read_text())["alignment_heads"]) == 6
    assert (folder / "preprocessor_config.json").exists()
    segments, _ = WhisperModel(str(folder)).transcribe(samples(CLIP.path), language="en")
    assert words(next(segments).text) == words(CLIP.text)


def test_a_cached_model_needs_no_hub(tmp_path):
    converted_model("speech", "openai/whisper-tiny")
    with worker_client(HF_HUB_OFFLINE=1, HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path) as client:
        assert client.load("ASR_ENGINE").status_code == 200


def test_preparing_without_parakeet_gives_whisper_unless_parakeet_was_named(monkeypatch, capsys):
    whisper = converted_model("speech", "openai/whisper-tiny")

    def only_whisper(kind, name, device):
        if "parakeet" in name:
            raise SetupError("Cannot prepare Parakeet")
        return whisper

    monkeypatch.setattr("worker.models.store.converted_model", only_whisper)
    monkeypatch.setattr("worker.engines.speakers.models.model_files", lambda folder: [])
    _prepare(Settings.model_validate({"WORKER_DEVICE": "cpu"}))
    assert "Preparing openai/whisper-small alone" in capsys.readouterr().err
    with pytest.raises(SetupError):
        _prepare(Settings.model_validate({"WORKER_DEVICE": "cpu", "WORKER_ASR_MODEL": "parakeet"}))


@pytest.mark.slow
def test_a_model_that_cannot_load_fails_jobs_until_it_is_mended(tmp_path, ready_model):
    tokenizer = (ready_model / "tokenizer.json").rename(tmp_path / "tokenizer.json")
    with worker_client(WORKER_ASR_MODEL=ready_model, DECK_CACHE=tmp_path / "cache") as client:
        reply = client.load("ASR_ENGINE")
        assert reply.status_code == 500
        assert "tokenizer.json" in reply.json()["error"]
        job = client.finish(client.submit(speech_job(CLIP.path.read_bytes())))
        assert (job["status"], job["output"]["errors"][0]["code"]) == ("FAILED", "SETUP_ERROR")
        tokenizer.rename(ready_model / "tokenizer.json")
        assert words(client.transcribe(CLIP.path.read_bytes()).text) == words(CLIP.text)


@pytest.mark.slow
def test_a_killed_conversion_leaves_no_orphan_and_the_next_ones_agree(
    tmp_path, ready_model, monkeypatch
):
    monkeypatch.setenv("DECK_CACHE", str(tmp_path / "cache"))
    first = converted_model("speech", str(ready_model))
    first.folder.rename(f"{first.folder}.draft")
    with FileLock(f"{first.folder}.lock"), worker_client(WORKER_ASR_MODEL=ready_model) as client:
        job = client.submit(speech_job(CLIP.path.read_bytes()))
        worker = psutil.Process(client.worker.process.pid)
        eventually(worker.children)
        assert client.post("/load/ASR_ENGINE").status_code == 202
        assert client.status(job) == "IN_QUEUE"
        [converter] = worker.children()
        worker.kill()
        eventually(lambda: has_ended(converter))
    assert not first.folder.exists()
    with ThreadPoolExecutor() as pool:
        twins = list(pool.map(converted_model, ["speech"] * 2, [str(ready_model)] * 2))
    assert twins == [first, first]
    assert [path for path in first.folder.parent.iterdir() if path.is_dir()] == [first.folder]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_folders_name_follows_its_weights(tmp_path, ready_model, monkeypatch):
    monkeypatch.setenv("DECK_CACHE", str(tmp_path / "cache"))
    name = converted_model("speech", str(ready_model)).name
    moved = ready_model.rename(tmp_path / "moved")
    assert converted_model("speech", str(moved)).name == name
    (moved / "model.bin").write_bytes(b"other weights")
    assert converted_model("speech", str(moved)).name != name


@pytest.mark.slow
def test_a_turbo_model_leaves_translation_to_another(tmp_path, ready_model):
    turbo = shutil.copytree(ready_model, tmp_path / "turbo")
    config = json.loads((turbo / "config.json").read_text())
    config["lang_ids"].append(config["lang_ids"][-1])  # four layers, and now 100 languages
    (turbo / "config.json").write_text(json.dumps(config))
    models = {"WORKER_ASR_MODEL": turbo, "WORKER_TRANSLATION_MODEL": ready_model}
    with worker_client(**models, DECK_CACHE=tmp_path / "cache") as client:
        clip = SPANISH[0].path.read_bytes()
        transcribed = client.answer(speech_job(clip))
        assert str(ready_model) not in client.worker.log.read_text()
        translated = client.answer(speech_job(clip, task="translate"))
        assert translated.metadata.model_id != transcribed.metadata.model_id
