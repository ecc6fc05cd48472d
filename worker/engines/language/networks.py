"""Tokens in, the next token's logits out."""

from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from worker.engines.language.recipe import GRAPH_FILE, ORIGINAL
from worker.engines.onnx_sessions import onnx_session
from worker.settings import Device

Logits = NDArray[np.float32]
Read = Callable[[list[int]], Logits]
"""Adds tokens to one text. It alone holds that text's cache, which goes when it does."""


class Network(Protocol):
    def begin(self, capacity: int) -> Read: ...


def load_network(folder: Path, device: Device, threads: int) -> Network:
    if (folder / GRAPH_FILE).exists():
        return QuantizedNetwork(folder, threads)
    return OriginalNetwork(folder, device, threads)


class QuantizedNetwork:
    """ONNX Runtime on the CPU."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._session = onnx_session(folder / GRAPH_FILE, threads)

    def begin(self, capacity: int) -> Read:
        return QuantizedText(self._session, capacity)


class QuantizedText:
    def __init__(self, session: onnxruntime.InferenceSession, capacity: int) -> None:
        self.tokens: list[int] = []
        self._session = session
        self._binding = session.io_binding()
        self._caches = {
            past.name: np.zeros((1, past.shape[1], capacity, past.shape[3]), np.float32)
            for past in session.get_inputs()
            if past.name.startswith("past.")
        }

    def copy_start(self, other: Self, wanted: list[int]) -> None:
        """Begin with as much of `wanted` as `other` began with, without reading it."""
        pairs = zip(other.tokens, wanted, strict=False)
        self.tokens = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        length = len(self.tokens)
        for name, cache in self._caches.items():
            cache[:, :, :length] = other._caches[name][:, :, :length]

    def __call__(self, tokens: list[int]) -> Logits:
        binding = self._binding
        inputs = {
            "tokens": np.array([tokens], np.int64),
            "length": np.array([len(self.tokens) + len(tokens)], np.int32),
        }
        for name, values in inputs.items():
            binding.bind_cpu_input(name, values)
        binding.bind_output("logits")
        # Given one buffer for past and present, attention appends to it and copies nothing.
        for name, cache in self._caches.items():
            shared = onnxruntime.OrtValue.ortvalue_from_numpy(cache)
            binding.bind_ortvalue_input(name, shared)
            binding.bind_ortvalue_output(name.replace("past", "present"), shared)
        self._session.run_with_iobinding(binding)
        self.tokens += tokens
        logits: Logits = binding.get_outputs()[0].numpy().flatten()
        return logits


class OriginalNetwork:
    """transformers itself, on a GPU and for the models that do not convert."""

    def __init__(self, folder: Path, device: Device, threads: int) -> None:
        import torch
        from transformers import AutoModelForCausalLM
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        torch.set_num_threads(threads)
        # Most CPUs have no 16-bit arithmetic.
        dtype = "auto" if device == "cuda" else "float32"
        self._model = AutoModelForCausalLM.from_pretrained(folder / ORIGINAL, dtype=dtype).to(
            device
        )

    def begin(self, capacity: int) -> Read:
        import torch

        cache = None

        def read(tokens: list[int]) -> Logits:
            nonlocal cache
            with torch.inference_mode():
                ids = torch.tensor([tokens], device=self._model.device)
                output = self._model(ids, cache=cache, use_cache=True, logits_to_keep=1)
            cache = output.cache
            logits: Logits = output.logits[0, -1].float().cpu().numpy()
            return logits

        return read
