"""ONNX Runtime on the CPU, as every engine runs it."""

from pathlib import Path
from typing import Any

import onnxruntime

_FATAL_ONLY = 4


def onnx_session(graph: Path, threads: int, keep_buffers: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = keep_buffers
    options.log_severity_level = _FATAL_ONLY
    # Spinning threads take the cores from the worker's other engines.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
