"""Choosing between GPU and CPU. A GPU that does not work is an error, never a slow CPU run."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from contract.errors import SetupError
from contract.runtime.extras import TORCH_EXTRA
from contract.runtime.gpu import USE_THE_CPU, has_gpu
from worker.settings import PRECISION, Device

_importing_torch = threading.Lock()


def choose_device(wanted: str, device_files: Path = Path("/dev")) -> Device:
    if wanted == "cpu" or not (
        wanted == "cuda" or has_gpu(os.environ, device_files) or _driver_sees_a_gpu()
    ):
        return "cpu"
    return "cuda"


def require_cuda(report: Callable[[str], object]) -> None:
    """Engines call it as they load, when the worker can already say what it is waiting for."""
    with _importing_torch:
        try:
            TORCH_EXTRA.require(report)
        except SetupError as error:
            raise SetupError(f"A GPU needs torch. {USE_THE_CPU} {error.message}") from None
        import_cuda()


def import_cuda() -> None:
    import torch

    if not torch.cuda.is_available():
        cause = (
            f"Check nvidia-smi, that the driver supports CUDA {torch.version.cuda} and, in a "
            "container, --gpus"
            if torch.version.cuda
            else "This build of torch is for CPUs only: install one for CUDA"
        )
        raise SetupError(f"CUDA cannot use a GPU here. {cause}. {USE_THE_CPU}")


def _driver_sees_a_gpu() -> bool:
    """Under WSL a GPU has no file in /dev."""
    import ctranslate2

    try:
        return bool(ctranslate2.get_cuda_device_count())
    except RuntimeError:
        return False


def ctranslate2_options(device: Device) -> dict[str, str]:
    """On a GPU, CTranslate2 runs only the models that came in its format."""
    if device == "cuda":
        load_cublas()
    return {"device": device, "compute_type": PRECISION[device]}


def load_cublas() -> None:
    """CTranslate2 asks for CUDA 12's cuBLAS by name, and pip puts it where the loader never looks.

    Loaded once by its path, it answers to its name. It lives beside the CUDA 13 one of torch.
    """
    from_pip = (Path(folder, "nvidia/cublas/lib/libcublas.so.12") for folder in sys.path)
    library = next((str(path) for path in from_pip if path.exists()), "libcublas.so.12")
    try:
        ctypes.CDLL(library)
    except OSError as error:
        raise SetupError(
            f"A model in CTranslate2's format needs CUDA 12's cuBLAS on a GPU ({error}). Name the "
            "original model, which is also faster, or run `pip install nvidia-cublas-cu12`."
        ) from None
