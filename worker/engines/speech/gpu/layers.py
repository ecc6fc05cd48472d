"""Whisper's layers, as functions of its weights. The caller decides what attention sees."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional

from worker.engines.speech.gpu import WEIGHTS_FILE
from worker.settings import Device

Attend = Callable[[int, torch.Tensor, torch.Tensor], torch.Tensor]
"""Takes a layer's number, its queries, and its keys followed by its values, all split in heads."""


def attention(
    queries: torch.Tensor, memory: torch.Tensor, mask: torch.Tensor | None = None
) -> torch.Tensor:
    """`memory` holds the heads of the keys, then those of the values."""
    keys, values = memory.chunk(2, dim=1)
    return functional.scaled_dot_product_attention(queries, keys, values, mask)


def attend_to_all(layer: int, queries: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
    return attention(queries, memory)


class Layers:
    def __init__(self, folder: Path, heads: int, device: Device) -> None:
        # Most CPUs have no 16-bit arithmetic.
        self.dtype = torch.float16 if device == "cuda" else torch.float32
        self.device = device
        self.heads = heads
        stored = load_file(folder / WEIGHTS_FILE, device)
        self._weights = {name: weight.to(self.dtype) for name, weight in stored.items()}
        self.output = self._weights.get(
            "output.weight", self._weights["decoder.embed_tokens.weight"]
        )
        """A row for each token."""
        self.mel_bins: int = self._weights["encoder.conv1.weight"].shape[1]
        self.head_size: int = self.output.shape[1] // heads
        self._encoder_layers, self.decoder_layers = (
            sum(name.startswith(side) and name.endswith("fc1.bias") for name in self._weights)
            for side in ("encoder", "decoder")
        )

    def encode(self, features: torch.Tensor) -> torch.Tensor:
        states = features.to(self.dtype)
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            states = functional.gelu(functional.conv1d(states, *self._pair(name), stride, 1))
        states = states.transpose(1, 2).contiguous()
        states += self._weights["encoder.embed_positions.weight"]
        for layer in range(self._encoder_layers):
            name = f"encoder.layers.{layer}"
            states += self._self_attention(name, layer, states, attend_to_all)
            states += self._feed_forward(name, states)
        return self._norm("encoder.layer_norm", states)

    def audio_memory(self, encodings: torch.Tensor) -> torch.Tensor:
        """What the decoder reads of windows: by window, layer, head of keys or values, and tick."""
        heads = self._split(self._linear("decoder.audio", encodings))
        return heads.unflatten(1, (self.decoder_layers, -1))

    def decode(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor,
        audio: torch.Tensor,
        attend_to_text: Attend,
        attend_to_audio: Attend = attend_to_all,
    ) -> torch.Tensor:
        """A state for each token. Its product with `output` is the next token's logits."""
        states = self._weights["decoder.embed_tokens.weight"][tokens]
        states += self._weights["decoder.embed_positions.weight"][positions]
        for layer in range(self.decoder_layers):
            name = f"decoder.layers.{layer}"
            states += self._self_attention(name, layer, states, attend_to_text)
            normed = self._norm(f"{name}.encoder_attn_layer_norm", states)
            queries = self._split(self._linear(f"{name}.encoder_attn.q_proj", normed))
            heard = attend_to_audio(layer, queries, audio[:, layer])
            states += self._linear(f"{name}.encoder_attn.out_proj", _joined(heard))
            states += self._feed_forward(name, states)
        return self._norm("decoder.layer_norm", states)

    def _self_attention(
        self, name: str, layer: int, states: torch.Tensor, attend: Attend
    ) -> torch.Tensor:
        normed = self._norm(f"{name}.self_attn_layer_norm", states)
        heads = self._split(self._linear(f"{name}.self_attn.qkv", normed))
        seen = attend(layer, heads[:, : self.heads], heads[:, self.heads :])
        return self._linear(f"{name}.self_attn.out_proj", _joined(seen))

    def _feed_forward(self, name: str, states: torch.Tensor) -> torch.Tensor:
        wide = self._linear(f"{name}.fc1", self._norm(f"{name}.final_layer_norm", states))
        return self._linear(f"{name}.fc2", functional.gelu(wide))

    def _split(self, states: torch.Tensor) -> torch.Tensor:
        return states.unflatten(2, (-1, self.head_size)).transpose(1, 2)

    def _linear(self, name: str, states: torch.Tensor) -> torch.Tensor:
        return functional.linear(states, *self._pair(name))

    def _norm(self, name: str, states: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(states, states.shape[-1:], *self._pair(name))

    def _pair(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


def _joined(heads: torch.Tensor) -> torch.Tensor:
    return heads.transpose(1, 2).flatten(2)
