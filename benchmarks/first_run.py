"""From a new clone to the first transcript, with every cache empty, and then a replay's CPU time.

Downloads are all that the machine received meanwhile, so keep its network otherwise quiet. Give
pip no local wheels that a new user would lack.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
TRANSCRIBE = ["./run", "deck", "transcribe", "examples/note.ogg"]


def received_mb() -> float:
    cards = psutil.net_io_counters(pernic=True)
    return sum(card.bytes_recv for name, card in cards.items() if name != "lo") / 1e6


def disk_mb(folder: Path) -> int:
    return round(int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024 / 1e6)


def children_cpu_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(place: Path, commit: str) -> dict:
    clone = place / "clone"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
    folders = {name: place / name.lower() for name in ("DECK_HOME", "DECK_CACHE", "HF_HOME")}
    own = ("PYTHON", "DECK", "WORKER", "HF_HUB_CACHE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    env |= {name: str(folder) for name, folder in folders.items()}
    # The worst case: what was not compiled at the installation is compiled by every command.
    env |= {"PIP_NO_CACHE_DIR": "1", "PYTHONDONTWRITEBYTECODE": "1"}

    def step(*command: str) -> dict:
        began, before, cpu_s = time.perf_counter(), received_mb(), children_cpu_s()
        said = subprocess.check_output(command, cwd=clone, env=env, text=True)
        return {
            "said": said.strip(),
            "seconds": round(time.perf_counter() - began, 1),
            "downloaded_mb": round(received_mb() - before),
            "command_cpu_s": round(children_cpu_s() - cpu_s, 2),
        }

    installation = step("./run", "true")
    try:
        transcript = step(*TRANSCRIBE)
        assert "meeting has moved" in transcript["said"]
        replay_s = statistics.median(step(*TRANSCRIBE)["command_cpu_s"] for _ in range(5))
    finally:
        step("./run", "deck", "stop")
    on_disk = {"environment": clone / ".venv"} | folders
    return {
        "installation": installation,
        "first_transcript": transcript,
        "on_disk_mb": {name: disk_mb(folder) for name, folder in on_disk.items()},
        "replay_cpu_s": replay_s,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="HEAD")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # Root's Postgres runs as another user.
        print(json.dumps(measure(Path(folder), parser.parse_args().commit), indent=2))
