import socket
import subprocess
import sys

import ctranslate2
import pytest

from contract.errors import SetupError
from contract.modules.asr_engine import ASR
from tests.support import audio
from tests.support.worker import COMMAND, FACE_MODELS, running_worker, worker_environment
from tests.worker.client import worker_client
from worker import __main__ as command
from worker.device import choose_device, ctranslate2_options, require_cuda
from worker.engines.base import Host
from worker.engines.speech.detector import detector_file
from worker.settings import Settings, available_cores

without_gpu = pytest.mark.skipif(ctranslate2.get_cuda_device_count() > 0, reason="has a GPU")


def failure(*arguments, pass_fds=(), **env):
    done = subprocess.run(
        [*COMMAND, *arguments],
        env=worker_environment(env),
        pass_fds=pass_fds,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_beyond_loopback_needs_a_key():
    assert "WORKER_API_KEY" in failure("--host", "0.0.0.0", "--port", "0", WORKER_API_KEY=" ")
    with socket.socket() as unbound:  # whose address is 0.0.0.0
        fd = unbound.fileno()
        assert "WORKER_API_KEY" in failure("--fd", str(fd), pass_fds=[fd])


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Cannot listen on 127.0.0.1:{port}" in failure("--port", port)


def test_a_wrong_setting_is_named():
    assert "WORKER_DEVICE" in failure(WORKER_DEVICE="tpu")


def test_preload_exits_when_a_model_cannot_load(tmp_path):
    missing = str(tmp_path / "missing")
    assert missing in failure("--preload", "--port", "0", WORKER_ASR_MODEL=missing)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(SetupError, match=r"pip install '\.\[worker\]'"):
        command._run(None)


def test_speech_and_embeddings_import_no_heavy_library():
    detector_file()
    with worker_client(PYTHONPROFILEIMPORTTIME=1) as client:
        assert client.transcribe(audio.SENTENCES[0].path.read_bytes()).text
        client.embed("Hola")
        imports = client.worker.log.read_text()
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "ctranslate2" in loaded
    assert not loaded & {"litellm", "onnx", "runpod", "scipy", "torch", "transformers"}
    assert not loaded & {"cv2", "kaldi_native_fbank", "llguidance", "piper", "rapidocr"}


def test_it_exits_when_stdin_closes():
    with running_worker() as worker:
        worker.process.stdin.close()
        assert worker.process.wait(timeout=600) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU OpenMP")
def test_waiting_threads_soon_give_up_their_core(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with worker_client(OMP_DISPLAY_ENV="verbose", WORKER_THREADS=3) as client:
        client.load("EMBEDDINGS")
        assert "GOMP_SPINCOUNT = '1000'" in client.worker.log.read_text()
        assert "OMP_NUM_THREADS = '3'" in client.worker.log.read_text()


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        (
            "2:cpu,cpuacct:/docker/1\n0::/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
    ids=["container", "no quota", "a slice above", "version 1", "version 1 without a quota"],
)
def test_a_cpu_quota_limits_the_threads(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    limits = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (limits | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert available_cores(tmp_path) == cores


@without_gpu
def test_a_gpu_that_cuda_cannot_use_is_an_error(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert choose_device("auto", tmp_path) == "cpu"
    (tmp_path / "nvidia0").touch()
    assert choose_device("auto", tmp_path) == "cuda"
    assert choose_device("cpu", tmp_path) == "cpu"
    said = failure("--port", "0", WORKER_DEVICE="cuda")
    assert "cannot use a GPU" in said
    assert "WORKER_DEVICE=cpu" in said


def test_a_gpu_without_torch_is_told_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setenv("WORKER_DEVICE", "cpu")
    assert ASR.missing_for_worker() is None
    monkeypatch.setenv("WORKER_DEVICE", "cuda")
    with pytest.raises(SetupError) as raised:
        require_cuda(print)
    assert raised.value.message == ASR.missing_for_worker()
    assert raised.value.message.endswith("pip install '.[torch]'")


def test_a_broken_cublas_is_an_error(tmp_path, monkeypatch):
    library = tmp_path / "nvidia/cublas/lib/libcublas.so.12"
    library.parent.mkdir(parents=True)
    library.touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SetupError, match="nvidia-cublas-cu12"):
        ctranslate2_options("cuda")


def test_an_engine_that_cannot_use_the_gpu_says_that_it_runs_on_the_cpu():
    from worker.engines.documents.reading import OcrEngine
    from worker.engines.faces.engine import FaceFinder

    host = Host(Settings(WORKER_FACE_MODEL=str(FACE_MODELS)), "cuda", print)
    assert OcrEngine(host).device == FaceFinder(host).device == "cpu"
