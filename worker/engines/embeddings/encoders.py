"""Windows in, one vector each out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import ctranslate2
import numpy as np
from numpy.typing import NDArray

from worker.device import ctranslate2_options
from worker.engines.embeddings.recipe import ORIGINAL, WEIGHTS_FILE, Recipe
from worker.engines.embeddings.windows import Window
from worker.settings import Device

Matrix = NDArray[np.float32]


class Encoder(Protocol):
    def encode(self, windows: list[Window]) -> Matrix: ...


def unit_length(vectors: Matrix) -> Matrix:
    scaled: Matrix = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled


_POOLING: dict[str, Callable[[Matrix], Matrix]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.sum(axis=0) / len(states),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
}
_STEPS: dict[str, Callable[[Matrix], Matrix]] = {
    "Tanh": np.tanh,
    "ReLU": lambda vectors: np.maximum(vectors, 0),
    "Normalize": unit_length,
}


class ConvertedEncoder:
    """The transformer on CTranslate2, and the few layers after it in numpy."""

    def __init__(
        self, folder: Path, recipe: Recipe, device: Device, threads: int, lanes: int = 1
    ) -> None:
        self._recipe = recipe
        self._weights = dict(np.load(folder / WEIGHTS_FILE))
        options = {"compute_type": "float32"} if recipe.float32 else ctranslate2_options(device)
        self._model = ctranslate2.Encoder(
            str(folder),
            inter_threads=lanes,
            intra_threads=threads // lanes,
            **options,
        )

    def encode(self, windows: list[Window]) -> Matrix:
        output = self._model.forward_batch([window.tokens for window in windows])
        states = output.last_hidden_state
        if states.device != "cpu":
            states = states.to_device(ctranslate2.Device.cpu)
        rows = np.asarray(states).astype(np.float32, copy=False)
        vectors = np.stack([self._pool(*pair) for pair in zip(rows, windows, strict=True)])
        for index, step in enumerate(self._recipe.steps):
            if step == "Linear":
                vectors = vectors @ self._weights[f"{index}.weight"].T
                vectors += self._weights.get(f"{index}.bias", 0)
            elif step in _STEPS:
                vectors = _STEPS[step](vectors)
        return vectors

    def _pool(self, padded: Matrix, window: Window) -> Matrix:
        size = len(window.tokens)
        skipped = 0 if self._recipe.pool_prompt else min(window.prompt_tokens, size - 1)
        states = padded[skipped:size]
        return np.concatenate([_POOLING[mode](states) for mode in self._recipe.pooling])


def load_original(folder: Path, device: Device, threads: int) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    torch.set_num_threads(threads)
    return SentenceTransformer(str(folder / ORIGINAL), device=device, local_files_only=True)


class OriginalEncoder:
    """sentence-transformers itself, for the models that a faster way would change."""

    def __init__(self, model: Any, recipe: Recipe) -> None:
        self._model = model
        self._prompts = recipe.prompts

    def encode(self, windows: list[Window]) -> Matrix:
        vectors: dict[int, Matrix] = {}
        for role in {window.role for window in windows}:
            rows = [row for row, window in enumerate(windows) if window.role == role]
            encode = self._model.encode
            if role != "default":
                encode = getattr(self._model, f"encode_{role}")
            texts = [windows[row].text for row in rows]
            found = encode(texts, prompt=self._prompts[role], show_progress_bar=False)
            vectors.update(zip(rows, found, strict=True))
        return np.stack([vectors[row] for row in range(len(windows))])
