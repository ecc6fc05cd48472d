"""Whether this machine has a GPU, told without loading a library."""

from collections.abc import Mapping
from pathlib import Path


def has_gpu(environment: Mapping[str, str], device_files: Path = Path("/dev")) -> bool:
    hidden = environment.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(device_files.glob("nvidia[0-9]*"))
