"""Whether this machine has a GPU, told without loading a library."""

from collections.abc import Mapping
from pathlib import Path

from contract.runtime.extras import TORCH_EXTRA

USE_THE_CPU = "To run on the CPU, set WORKER_DEVICE=cpu."


def has_gpu(environment: Mapping[str, str], device_files: Path = Path("/dev")) -> bool:
    hidden = environment.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(device_files.glob("nvidia[0-9]*"))


def worker_uses_gpu(environment: Mapping[str, str]) -> bool:
    device = environment.get("WORKER_DEVICE", "").strip()
    return device == "cuda" or (device != "cpu" and has_gpu(environment))


def missing_for_gpu(environment: Mapping[str, str]) -> str | None:
    if worker_uses_gpu(environment) and (problem := TORCH_EXTRA.missing()):
        return f"A GPU needs torch. {USE_THE_CPU} {problem}"
    return None
