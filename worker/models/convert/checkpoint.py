"""A model's original files, read without torch wherever their format allows."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from worker.models.convert.restart import require_torch
from worker.models.store import Report

Reader = Callable[[], NDArray[Any]]


class Weights:
    """A checkpoint's arrays by their dotted names. Each is read from disk when it is asked for."""

    def __init__(self, readers: dict[str, Reader], prefix: str = "") -> None:
        self._readers, self._prefix = readers, prefix

    @classmethod
    def read(cls, folder: Path, report: Report) -> Self:
        readers: dict[str, Reader] = {}
        if files := weight_files(folder, "model.safetensors"):
            for path in files:
                with safe_open(path, "numpy") as file:
                    readers |= {name: partial(_stored, path, name) for name in file.keys()}  # noqa: SIM118
        elif files := weight_files(folder, "pytorch_model.bin"):
            require_torch(report)
            import torch

            for path in files:
                tensors = torch.load(path, "cpu", weights_only=True)
                readers |= {name: partial(_pickled, tensor) for name, tensor in tensors.items()}
        else:
            raise ValueError("it has neither model.safetensors nor pytorch_model.bin")
        return cls(readers)

    def part(self, name: str) -> Self:
        return type(self)(self._readers, f"{self._prefix}{name}.")

    def body(self, name: str) -> Self:
        """A model that was saved with a head has all the rest under one name."""
        return self.part(name) if any(self.part(name)) else self

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._readers

    def __iter__(self) -> Iterator[str]:
        start = self._prefix
        return (name.removeprefix(start) for name in self._readers if name.startswith(start))

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise ValueError(f"its weights lack {self._prefix}{name}")
        return self._readers[self._prefix + name]()


def weight_files(folder: Path, name: str) -> list[Path]:
    """The file of that name, or the shards that its index lists."""
    if (folder / name).exists():
        return [folder / name]
    shards = settings(folder, f"{name}.index.json").get("weight_map", {})
    return [folder / shard for shard in sorted(set(shards.values()))]


def settings(folder: Path, name: str) -> Any:
    return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}


def read_tokenizer(folder: Path, report: Report) -> Tokenizer:
    if (folder / "tokenizer.json").exists():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    require_torch(report)
    from transformers import AutoTokenizer

    built: Tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    return built


def _stored(path: Path, name: str) -> NDArray[Any]:
    # Opened anew each time, or every page that was read would stay mapped.
    with safe_open(path, "numpy") as file:
        array: NDArray[Any] = file.get_tensor(name)
    return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


def _pickled(tensor: Any) -> NDArray[Any]:
    # A copy, since tied weights share their memory and quantizing changes it in place.
    return np.array(tensor.float().numpy())
