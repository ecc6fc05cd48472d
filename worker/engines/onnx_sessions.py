"""ONNX Runtime, as every engine runs it."""

from pathlib import Path
from typing import Any

import onnxruntime

from worker.settings import Device

_FATAL_ONLY = 4
_CUDA = "CUDAExecutionProvider"


def onnx_session(
    graph: Path, threads: int, keep_buffers: bool = True, device: Device = "cpu"
) -> Any:
    """It runs on a GPU only where onnxruntime-gpu is installed. Its `get_providers` tells."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = keep_buffers
    options.log_severity_level = _FATAL_ONLY
    # Spinning threads take the cores from the worker's other engines.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = ["CPUExecutionProvider"]
    if device == "cuda" and _CUDA in onnxruntime.get_available_providers():
        providers.insert(0, _CUDA)
    return onnxruntime.InferenceSession(graph, options, providers=providers)
