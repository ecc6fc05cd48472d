"""Tests run with every extra, so only this shows what a light installation would lack."""

import ast
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[3]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
BASE, EXTRAS = SETTINGS["project"]["dependencies"], SETTINGS["project"]["optional-dependencies"]
OURS = SETTINGS["tool"]["importlinter"]["root_packages"]
# The files that are imported only once an extra has been required.
BEHIND = {
    "anchors": ["deck/notario/timestamps.py"],
    "otlp": ["deck/monitoring/spans.py"],
    "chat": [
        "worker/engines/language/",
        "worker/models/convert/language.py",
    ],
    "documents": ["worker/engines/documents/recogniser.py"],
    "faces": ["worker/engines/faces/engine.py"],
    "images": ["worker/engines/images/pipeline.py"],
    "voice": ["worker/engines/voice/engine.py"],
    "torch": [
        "worker/engines/cuda_streams.py",
        "worker/engines/embeddings/gpu.py",
        "worker/engines/speech/gpu/",
        "worker/models/convert/sentence_models.py",
    ],
    "worker": ["worker/"],
}


@cache
def brought_by(line):
    wanted = Requirement(line)
    names = {canonicalize_name(wanted.name)}
    for each in map(Requirement, requires(wanted.name) or []):
        if not each.marker or any(each.marker.evaluate({"extra": e}) for e in ("", *wanted.extras)):
            names |= brought_by(f"{each.name}[{','.join(each.extras)}]")
    return names


def test_a_first_transcript_brings_no_torch_gpl_voice_or_test_tools():
    installed = set().union(*map(brought_by, BASE + EXTRAS["worker"]))
    assert not installed & {"torch", "transformers", "piper-tts", "pytest", "runpod", "scipy"}


def test_only_the_extras_for_a_gpu_and_for_images_bring_torch():
    brought = {
        name: set().union(*map(brought_by, EXTRAS[name])) for name in EXTRAS.keys() - {"dev"}
    }
    assert {name for name in brought if "torch" in brought[name]} == {"torch", "images"}


def test_each_file_imports_only_what_is_installed_by_then():
    owners, lacking = packages_distributions(), []
    for file in (file for package in OURS for file in (ROOT / package).rglob("*.py")):
        name = str(file.relative_to(ROOT))
        extras = [extra for extra, starts in BEHIND.items() if name.startswith(tuple(starts))]
        installed = set().union(*map(brought_by, BASE + [r for e in extras for r in EXTRAS[e]]))
        for node in ast.parse(file.read_bytes()).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                top = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
                is_foreign = top not in sys.stdlib_module_names and top not in OURS
                if is_foreign and installed.isdisjoint(map(canonicalize_name, owners[top])):
                    lacking.append((name, top))
    assert not lacking
