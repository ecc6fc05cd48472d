"""Infinity's server, on each of its CPU engines."""

import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.peers import peer_programs, peer_server, peer_variables
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL

PEER = (
    "infinity-emb[server,torch,optimum,ct2]==0.0.78",
    "ctranslate2==4.9.5",
    "onnxruntime==1.32.0",
    "optimum==2.1.0",
    "sentence-transformers==3.4.1",
    "torch==2.13.0",
    "transformers==4.57.6",
)
ENGINES = (
    "torch-float32",
    "torch-bfloat16",
    "torch-int8",
    "ctranslate2-float32",
    "optimum-float32",
    "optimum-int8",
)
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


def _onnx_folder(programs: Path) -> Path:
    folder = programs.parent / "onnx"
    if not folder.exists():
        draft, script = f"{folder}.draft", Path(__file__).with_name("onnx_export.py")
        command = [programs / "python", "-P", script, DEFAULT_EMBEDDING_MODEL, draft]
        subprocess.run(command, env=peer_variables(**_NO_TELEMETRY), stdout=2, check=True)
        Path(draft).rename(folder)
    return folder


def infinity(engine: str) -> AbstractContextManager[str]:
    """Its address. It writes no access log."""
    programs = peer_programs("infinity", *PEER)
    library, precision = engine.split("-")
    folder = programs.parent
    variables = _NO_TELEMETRY | {"INFINITY_HOME": str(folder)}
    model = ["--model-id", DEFAULT_EMBEDDING_MODEL, "--dtype", precision]
    if library == "optimum":
        # It finds a local ONNX file only in its working folder, and caches its rewrite by name.
        folder = _onnx_folder(programs) / precision
        variables["HUGGINGFACE_HUB_CACHE"] = f"{folder}-cache"
        model = ["--model-id", ".", "--pooling-method", "mean"]
    command = [programs / "infinity_emb", "v2", *model, "--engine", library, "--device", "cpu"]
    command += ["--served-model-name", DEFAULT_EMBEDDING_MODEL, "--no-model-warmup"]
    command += ["--url-prefix", "/v1", "--log-level", "warning"]
    return peer_server(command, folder, "/v1/models", **variables)
