"""sentence-transformers' own layers in float16, given tokens. Only pooled vectors leave the GPU."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from worker.engines.cuda_streams import Stream
from worker.engines.embeddings.encoders import Matrix
from worker.engines.embeddings.windows import Window
from worker.settings import Device

# A call is padded to one of these lengths, and to one of these numbers of tokens in all.
_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 256, 512)
_CALL_TOKENS = (512, 4096, 16_384)
# The architectures that are known to work as CUDA graphs. One whose code reads values back to the
# CPU cannot be recorded.
_RECORDED_MODELS = ("bert",)

_Shape = tuple[int, int]
"""Texts, and tokens in each."""


class HalfEncoder:
    def __init__(self, model: Any, max_tokens: int, device: Device) -> None:
        self._model = model.half().eval().requires_grad_(False)
        self._device = device
        self._padding = model.tokenizer.pad_token_id or 0
        self._stream = Stream(device)
        self._recorded: dict[_Shape, tuple[torch.Tensor, Callable[[], torch.Tensor]]] = {}
        if device == "cuda" and model[0].auto_model.config.model_type in _RECORDED_MODELS:
            lengths = {min(length, max_tokens) for length in _LENGTHS}
            # Largest first, so that the others fit in the memory that it took.
            for tokens in reversed(_CALL_TOKENS):
                for length in lengths:
                    self._record((tokens // length, length))

    def encode(self, windows: list[Window]) -> Matrix:
        """Longest first, so that each call has texts of like length."""
        lengths = np.array([len(window.tokens) for window in windows])
        order, parts = np.argsort(-lengths, kind="stable"), []
        with self._stream.current():
            left = order
            while len(left):
                shape = self._shape(len(left), int(lengths[left[0]]))
                taken, left = np.split(left, [shape[0]])
                parts.append(self._call([windows[at].tokens for at in taken.tolist()], shape))
            vectors = torch.cat(parts)
            self._stream.wait(len(windows))
            found: Matrix = vectors.cpu().numpy()[order.argsort()]
        return found

    def _record(self, shape: _Shape) -> None:
        with self._stream.current():
            inputs = torch.ones(2, *shape, dtype=torch.int64, device=self._device)
        self._recorded[shape] = inputs, self._stream.record(partial(self._pooled, inputs))

    def _shape(self, texts: int, longest: int) -> _Shape:
        length = min((each for _, each in self._recorded if each >= longest), default=0)
        if not length:
            return min(texts, max(1, _CALL_TOKENS[-1] // longest)), longest
        counts = sorted(count for count, each in self._recorded if each == length)
        return next((count for count in counts if count >= texts), counts[-1]), length

    def _call(self, texts: list[list[int]], shape: _Shape) -> torch.Tensor:
        lengths = np.pad(list(map(len, texts)), (0, shape[0] - len(texts)))
        mask = np.arange(shape[1]) < lengths[:, None]
        tokens = np.full(shape, self._padding)
        tokens[mask] = np.fromiter(chain.from_iterable(texts), np.int64)
        inputs = torch.from_numpy(np.stack([tokens, mask]))
        if shape not in self._recorded:
            return self._pooled(inputs.to(self._device))
        in_place, replay = self._recorded[shape]
        in_place.copy_(inputs)
        return replay()[: len(texts)].clone()

    def _pooled(self, inputs: torch.Tensor) -> torch.Tensor:
        features = {"input_ids": inputs[0], "attention_mask": inputs[1]}
        return self._model(features)["sentence_embedding"].float()
