"""ONNX Runtime, as every engine runs it."""

from pathlib import Path
from typing import Any

import onnxruntime

from contract.errors import SetupError
from worker.settings import Device

_FATAL_ONLY = 4
_CUDA = "CUDAExecutionProvider"
# The default times every algorithm on every new size of input.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}


def onnx_device(wanted: Device) -> Device:
    """Only the `onnxruntime-gpu` package can use a GPU."""
    return wanted if _CUDA in onnxruntime.get_available_providers() else "cpu"


def onnx_session(
    graph: Path | bytes, threads: int, keep_buffers: bool = True, device: Device = "cpu"
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = keep_buffers
    options.log_severity_level = _FATAL_ONLY
    # Spinning threads take the cores from the worker's other engines.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    provider = (_CUDA, _CUDA_OPTIONS) if device == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(graph, options, providers=[provider])
    if device == "cuda" and _CUDA not in session.get_providers():
        raise SetupError("onnxruntime-gpu cannot use the GPU. It must be built for torch's CUDA.")
    return session
