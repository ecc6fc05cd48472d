"""Rotary position embeddings, for the kinds that do not change with the text's length."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_known(rope: dict[str, Any]) -> bool:
    return rope["rope_type"] in ("default", "linear", "llama3", "yarn")


def tables(config: Any, head_size: int, positions: int) -> list[NDArray[np.float32]]:
    """The cosines and the sines, with a row for each position."""
    rope = config.rope_parameters
    kind = rope["rope_type"]
    speeds = rope["rope_theta"] ** (-np.arange(0, head_size, 2) / head_size)
    gain = 1.0
    if kind != "default":
        trained = rope.get("original_max_position_embeddings")
        factor = rope["factor"] or config.max_position_embeddings / trained
        # To stretch the context, each pair of dimensions keeps this share of its speed.
        kept: Any = 0
        if kind == "llama3":
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            kept = ((speeds * trained / math.tau - low) / (high - low)).clip(0, 1)
        elif kind == "yarn":
            kept, gain = 1 - _yarn_ramp(rope, head_size, trained), _yarn_gain(rope, factor)
        speeds *= kept + (1 - kept) / factor
    angles = np.outer(np.arange(positions), speeds)
    return [(wave(angles) * gain).astype(np.float32) for wave in (np.cos, np.sin)]


def _yarn_ramp(rope: dict[str, Any], head_size: int, trained: int) -> NDArray[Any]:
    def pair_that_makes(turns: float) -> float:
        return head_size / 2 * math.log(trained / turns / math.tau, rope["rope_theta"])

    first = pair_that_makes(rope.get("beta_fast") or 32)
    last = pair_that_makes(rope.get("beta_slow") or 1)
    if rope.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, head_size - 1)
    return np.clip((np.arange(head_size // 2) - first) / (last - first or 0.001), 0, 1)


def _yarn_gain(rope: dict[str, Any], factor: float) -> float:
    def gain(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    if rope.get("attention_factor") is not None:
        return float(rope["attention_factor"])
    if rope.get("mscale") and rope.get("mscale_all_dim"):
        return gain(rope["mscale"]) / gain(rope["mscale_all_dim"])
    return gain(1)
