"""An SDXL or Flux pipeline, with the settings that each was made for."""

import gc
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from PIL import Image

from worker.settings import Device, Settings

_WIDEST = 3
"""The models have seen few pictures of a longer shape."""


class Pipeline:
    def __init__(self, folder: Path, device: Device, settings: Settings) -> None:
        for library in (diffusers, transformers):
            library.logging.set_verbosity_error()  # A warning quotes the end of a long prompt.
            library.logging.disable_progress_bar()
        torch.set_num_threads(settings.threads)
        is_flux = diffusers.DiffusionPipeline.load_config(folder)["_class_name"] == "FluxPipeline"
        half = torch.bfloat16 if is_flux else torch.float16
        self._pipeline: Any = diffusers.DiffusionPipeline.from_pretrained(
            folder,
            dtype=half if device == "cuda" else torch.float32,
            variant="fp16" if any(folder.glob("*/*.fp16.safetensors")) else None,
            use_safetensors=True,
        ).to(device)
        self._pipeline.set_progress_bar_config(disable=True)
        # Flux schnell, which is distilled to four steps, is the one that takes no guidance.
        is_schnell = is_flux and not self._pipeline.transformer.config.guidance_embeds
        self._arguments = {"num_inference_steps": settings.image_steps or (4 if is_schnell else 30)}
        self._tokenizer = self._pipeline.tokenizer_2 if is_flux else self._pipeline.tokenizer
        self.window: int = 256 if is_schnell else self._tokenizer.model_max_length
        if is_flux:
            self._arguments["max_sequence_length"] = self.window

    def draw(self, prompt: str, ratio: float, seed: int, check: Callable[[], None]) -> Image.Image:
        """At the model's own number of pixels: with many more or fewer, its pictures fall apart."""
        scale = self._pipeline.vae_scale_factor
        side, grid = self._pipeline.default_sample_size * scale, 8 * scale
        stretch = math.sqrt(min(max(ratio, 1 / _WIDEST), _WIDEST))

        def after_step(*given: Any) -> dict[str, Any]:
            check()
            return {}

        drawn = self._pipeline(
            prompt=prompt,
            width=round(side * stretch / grid) * grid,
            height=round(side / stretch / grid) * grid,
            # On the CPU, so that a seed gives the same noise on every device.
            generator=torch.Generator().manual_seed(seed),
            callback_on_step_end=after_step,
            **self._arguments,
        )
        image: Image.Image = drawn.images[0]
        return image

    def reads_all_of(self, prompt: str) -> bool:
        return len(self._tokenizer(prompt).input_ids) <= self.window

    def release(self) -> None:
        """torch would keep the GPU's memory from the other engines."""
        del self._pipeline
        gc.collect()
        torch.cuda.empty_cache()
