"""The optional parts of an installation. Under `./run`, each is installed when first wanted."""

import importlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from contract.errors import SetupError

_PROJECT = "grace-deck"


@dataclass(frozen=True)
class Extra:
    """An extra of pyproject.toml, and the packages that show it is there."""

    name: str
    packages: tuple[str, ...]

    @property
    def is_installed(self) -> bool:
        try:
            return all(map(find_spec, self.packages))
        except ModuleNotFoundError:  # the parent of a dotted name
            return False

    def missing(self) -> str | None:
        """What the owner must do to have it, or None if nothing."""
        from contract.runtime import installer

        if self.is_installed or self.name in installer.pending():
            return None
        return f"The [{self.name}] extra is not installed. {_advice(self.name)}"

    def require(self, report: Callable[[str], object]) -> None:
        """Call it before importing the packages. It may block for minutes."""
        from contract.runtime import installer

        if self.name in installer.pending():
            report(f"Installing the [{self.name}] extra. This happens once")
            try:
                installer.install([self.name])
            except OSError as error:
                raise SetupError(f"Cannot install the [{self.name}] extra: {error}") from None
            importlib.invalidate_caches()
        if problem := self.missing():
            raise SetupError(problem)


def _advice(name: str) -> str:
    """By its source: DECK is on no index, so its name alone could install a stranger's package."""
    from importlib.metadata import distributions

    from contract.runtime import installer

    if installer.is_read_only():
        return f"As a user who can write in your clone of DECK, run: ./run --install {name}"
    records = (each.read_text("direct_url.json") for each in distributions(name=_PROJECT))
    source = json.loads(next(records, None) or "{}")
    if vcs := source.get("vcs_info"):
        url = f"{vcs['vcs']}+{source['url']}@{vcs['commit_id']}"
    elif "archive_info" in source:
        url = source["url"]
    else:
        return f"In your clone of DECK, run: pip install '.[{name}]'"
    return f"Run: pip install '{_PROJECT}[{name}] @ {url}'"


WORKER_EXTRA = Extra("worker", ("ctranslate2", "faster_whisper", "onnx", "safetensors"))
TORCH_EXTRA = Extra("torch", ("sentence_transformers", "torch", "transformers"))
