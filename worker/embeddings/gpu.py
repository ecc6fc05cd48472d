"""sentence-transformers' own layers in float16, given tokens. Only pooled vectors leave the GPU."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from worker.embeddings.encoders import Matrix
from worker.embeddings.windows import Window
from worker.settings import Device
from worker.streams import Stream

# Texts and tokens of the batches that are too small to hide the time that Python takes.
_RECORDED_SHAPES = ((4, 32), (32, 32), (4, 128), (32, 128), (4, 512))
# Those that are known to ask the CPU nothing on their way. Recording any other could fail.
_RECORDED_MODELS = ("bert", "xlm-roberta")


class HalfEncoder:
    def __init__(self, model: Any, max_tokens: int, device: Device) -> None:
        self._model = model.half().eval().requires_grad_(False)
        self._device = device
        self._padding = model.tokenizer.pad_token_id or 0
        self._stream = Stream(device)
        self._recorded: dict[tuple[int, ...], tuple[torch.Tensor, Callable[[], torch.Tensor]]] = {}
        if device == "cuda" and model[0].auto_model.config.model_type in _RECORDED_MODELS:
            for shape in (shape for shape in _RECORDED_SHAPES if shape[1] <= max_tokens):
                with self._stream.current():
                    inputs = torch.ones(2, *shape, dtype=torch.int64, device=device)
                self._recorded[shape] = inputs, self._stream.record(partial(self._pooled, inputs))

    def encode(self, windows: list[Window]) -> Matrix:
        lengths = [len(window) for window in windows]
        needed = len(windows), max(lengths)
        holding = (each for each in self._recorded if np.greater_equal(each, needed).all())
        rows, columns = shape = next(holding, needed)
        mask = np.arange(columns) < np.pad(lengths, (0, rows - len(windows)))[:, None]
        tokens = np.full(shape, self._padding)
        tokens[mask] = np.fromiter(chain.from_iterable(each.tokens for each in windows), np.int64)
        inputs = torch.from_numpy(np.stack([tokens, mask]))
        with self._stream.current():
            if shape in self._recorded:
                in_place, replay = self._recorded[shape]
                in_place.copy_(inputs)
                vectors = replay()
            else:
                vectors = self._pooled(inputs.to(self._device))
            self._stream.wait()
            found: Matrix = vectors[: len(windows)].cpu().numpy()
        return found

    def _pooled(self, inputs: torch.Tensor) -> torch.Tensor:
        features = {"input_ids": inputs[0], "attention_mask": inputs[1]}
        return self._model(features)["sentence_embedding"].float()
