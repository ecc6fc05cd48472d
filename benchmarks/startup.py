"""Starting from nothing: the worker against both stock libraries, and `deck --help`."""

import argparse
import json
import resource
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers import peer_variables, stock_python
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from tests.support import audio
from tests.support.deck import COMMAND
from tests.support.worker import worker_environment
from tests.worker.client import worker_client
from worker.models.store import converted_model
from worker.settings import CPU_WHISPER, available_cores

CLIP = Path(audio.__file__).parents[1] / "audio" / "question.ogg"
SPEECH_MODEL = CPU_WHISPER
# As in any installation. A first, uncounted round writes the bytecode and fills the disk's cache.
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


def start_worker() -> dict[str, float]:
    began = time.perf_counter()
    with (
        worker_client(WORKER_ASR_MODEL=SPEECH_MODEL, **KEEP_BYTECODE) as client,
        ThreadPoolExecutor() as threads,
    ):
        assert all(
            each.is_success for each in threads.map(client.load, ["ASR_ENGINE", "EMBEDDINGS"])
        )
        loaded = time.perf_counter()
        assert client.transcribe(CLIP.read_bytes()).text
        client.embed("Hello.")
        return {"loaded_s": loaded - began, "answered_s": time.perf_counter() - began}


def start_peer() -> dict[str, float]:
    command = [stock_python(), "-P", Path(__file__).with_name("stock_start.py")]
    command += [converted_model("speech", SPEECH_MODEL).folder, DEFAULT_EMBEDDING_MODEL]
    command += [str(available_cores()), CLIP]
    variables = peer_variables(HF_HUB_DISABLE_PROGRESS_BARS="1", ORT_DISABLE_TELEMETRY="1")
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as peer:
        return {f"{line.strip()}_s": time.perf_counter() - began for line in peer.stdout}


def ask_for_help() -> dict[str, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variables = worker_environment(KEEP_BYTECODE)
    subprocess.run([*COMMAND, "--help"], env=variables, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"cpu_s": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}


def run(data: Path | None = None, rounds: int = 3) -> dict:
    sides = {"worker": start_worker, "peer": start_peer, "help": ask_for_help}
    _, *counted = [{side: start() for side, start in sides.items()} for _ in range(rounds + 1)]
    figures = {
        side: {
            name: round(statistics.median(each[side][name] for each in counted), 2)
            for name in counted[0][side]
        }
        for side in sides
    }
    worker, peer = figures["worker"], figures["peer"]
    return figures | {
        "loaded_sooner": round(peer["loaded_s"] / worker["loaded_s"], 2),
        "answered_sooner": round(peer["answered_s"] / worker["answered_s"], 2),
        "answered_sooner_than_peer_loaded": round(peer["loaded_s"] / worker["answered_s"], 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
