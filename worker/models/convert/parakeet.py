"""Converting Parakeet TDT for ONNX Runtime, one layer at a time.

An export of the whole model takes three times its size in memory, and gives a slower graph. The
same steps are also worked out in float32, which gives the reference that the result must match.
"""

import json
import math
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.typing import NDArray

from media.audio.clips import SAMPLE_RATE
from worker.engines.speech.fitting import stock_speech
from worker.engines.speech.parakeet import network
from worker.models.convert.checkpoint import Weights, settings
from worker.models.convert.graphs import Calculation, Graph, GraphFile, Value
from worker.settings import available_cores

Config = dict[str, Any]

_EPSILON = 1e-5


def convert(source: Path, weights: Weights, target: Path) -> None:
    config = settings(source, "config.json")
    encoder = config["encoder_config"]
    extractor = settings(source, "processor_config.json").get("feature_extractor")
    extractor = extractor or settings(source, "preprocessor_config.json")
    between = encoder.get("subsampler_hidden_act", "relu")
    if (config["hidden_act"], between, encoder["hidden_act"]) != ("relu", "relu", "silu"):
        raise ValueError("its activations are not those of Parakeet TDT")
    state_shape = [2 * config["num_decoder_layers"], config["decoder_hidden_size"]]
    kept = {
        **{name: extractor[name] for name in ("n_fft", "win_length", "hop_length", "preemphasis")},
        **{name: config[name] for name in ("blank_token_id", "vocab_size", "durations")},
        "max_symbols_per_step": config["max_symbols_per_step"],
        "subsampling_factor": encoder["subsampling_factor"],
        "state_shape": state_shape,
    }
    target.mkdir()
    (target / "config.json").write_text(json.dumps(kept))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    bins = extractor["feature_size"]
    filters = FeatureExtractor.get_mel_filters(SAMPLE_RATE, extractor["n_fft"], bins)
    np.save(target / network.FILTERS_FILE, filters.T.astype(np.float32))

    hops = network.LONGEST_S * SAMPLE_RATE / extractor["hop_length"]
    most_frames = math.ceil(hops / encoder["subsampling_factor"]) + 2
    graph = GraphFile(target / network.ENCODER_FILE)
    features = graph.input("features", np.float32, "hops", bins)
    graph.save(_encode(graph, features, weights, encoder, most_frames))
    graph = GraphFile(target / network.DECODER_FILE)
    token, state = graph.input("token", np.int64, 1), graph.input("state", np.float32, *state_shape)
    frame = graph.input("frame", np.float32, 1, state_shape[1])
    graph.save(*_step(graph, token, state, frame, weights, config))

    samples, exact = stock_speech()[::-1].copy(), Calculation()
    frames: Any = _encode(exact, network.Features(target)(samples), weights, encoder, most_frames)
    start = np.array([config["blank_token_id"]]), np.zeros(state_shape, np.float32)
    logits, _ = _step(exact, *start, frames[:1], weights, config)
    np.savez(target / network.REFERENCE_FILE, samples=samples, frames=frames, logits=logits[0])
    network.ParakeetNetwork(target, available_cores())  # which checks itself as it loads


class _Distances:
    """Attention's term for how far a key lies from its query.

    The keys of the distances do not depend on the audio, so they are worked out here, once.
    """

    def __init__(self, graph: Graph, frames: Value, most_frames: int, size: int) -> None:
        distances = np.arange(most_frames - 1, -most_frames, -1)
        angles = np.outer(distances, 10_000 ** -(np.arange(0, size, 2) / size))
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
        self._graph, self._embeddings = graph, waves.reshape(-1, size).astype(np.float32)
        one, middle = np.array([1]), np.array([most_frames - 1])
        self._count = count = graph.node("Shape", frames, end=1)
        # n frames need the 2n - 1 in the middle. One more is taken at the start: see `scores`.
        self._bounds = graph.node("Sub", middle, count), graph.node("Add", middle, count)
        width = graph.node("Sub", graph.node("Add", count, count), one)
        self._rows = graph.node("Concat", -one, count, width, axis=0)

    def scores(self, queries: Value, attention: Weights) -> Value:
        graph, (heads, size) = self._graph, attention["bias_v"].shape
        keys = self._embeddings @ _floats(attention, "relative_k_proj.weight").T
        keys = keys.reshape(-1, heads, size).transpose(1, 2, 0)
        needed = graph.node("Slice", keys, *self._bounds, np.array([2]))
        # Rows of 2n scores, read again as rows of 2n - 1, each start at their query's first key.
        flat = graph.reshape(graph.node("MatMul", queries, needed), heads, -1)
        flat = graph.node("Slice", flat, self._count, np.array([sys.maxsize]), np.array([1]))
        rows = graph.node("Reshape", flat, self._rows)
        return graph.node("Slice", rows, np.array([0]), self._count, np.array([2]))


def _encode(
    graph: Graph, features: Value, weights: Weights, config: Config, most_frames: int
) -> Value:
    size = config["hidden_size"]
    value = _subsample(graph, features, weights.part("encoder.subsampling"), config)
    value = graph.node("Mul", value, np.array(size**0.5 if config["scale_input"] else 1, "f"))
    distances = _Distances(graph, value, most_frames, size)
    for index in range(config["num_hidden_layers"]):
        value = _conformer(graph, value, weights.part(f"encoder.layers.{index}"), distances)
    return graph.node("Gemm", value, *_weights(weights.part("encoder_projector")), transB=1)


def _subsample(graph: Graph, features: Value, part: Weights, config: Config) -> Value:
    """After the first, each halving is a convolution within each channel and then one across."""
    stride, pad = config["subsampling_conv_stride"], config["subsampling_conv_kernel_size"] // 2
    halving = {"strides": [stride] * 2, "pads": [pad] * 4}

    def convolve(index: int, **shape: Any) -> Value:
        return graph.node("Conv", value, *_weights(part.part(f"layers.{index}")), **shape)

    value = graph.node("Unsqueeze", features, np.array([0, 1]))
    value = graph.node("Relu", convolve(0, **halving))
    for step in range(1, int(math.log2(config["subsampling_factor"]))):
        value = convolve(3 * step - 1, **halving, group=config["subsampling_conv_channels"])
        value = graph.node("Relu", convolve(3 * step))
    weight, bias = _weights(part.part("linear"))
    value = graph.reshape(graph.transpose(value, 0, 2, 1, 3), -1, weight.shape[1])
    return graph.node("Gemm", value, weight, bias, transB=1)


def _conformer(graph: Graph, value: Value, block: Weights, distances: _Distances) -> Value:
    def first_product(norm: str, part: Weights, *layers: str) -> Value:
        return _after_norm(graph, value, block.part(f"norm_{norm}"), *map(part.part, layers))

    def feed_forward(name: str) -> Value:
        """A conformer adds half of its result."""
        inner = first_product(name, block.part(name), "linear1")
        return _after_silu(graph, inner, block.part(f"{name}.linear2"), times=0.5)

    attention, conv = block.part("self_attn"), block.part("conv")
    value = graph.node("Add", value, feed_forward("feed_forward1"))
    joined = first_product("self_att", attention, "q_proj", "k_proj", "v_proj")
    value = graph.node("Add", value, _attend(graph, joined, attention, distances))
    widened = first_product("conv", conv, "pointwise_conv1")
    value = graph.node("Add", value, _convolve(graph, widened, conv))
    value = graph.node("Add", value, feed_forward("feed_forward2"))
    last = _weights(block.part("norm_out"))
    return graph.node("LayerNormalization", value, *last, epsilon=_EPSILON)


def _attend(graph: Graph, joined: Value, part: Weights, distances: _Distances) -> Value:
    heads, size = part["bias_u"].shape
    by_head = graph.transpose(graph.reshape(joined, -1, 3 * heads, size), 1, 0, 2)
    queries, keys, values = graph.split(by_head, 3, axis=0)
    by_content, by_distance = (
        graph.node("Add", queries, _floats(part, bias)[:, None]) for bias in ("bias_u", "bias_v")
    )
    scores = graph.node(
        "Add",
        graph.node("MatMul", by_content, graph.transpose(keys, 0, 2, 1)),
        distances.scores(by_distance, part),
    )
    shares = graph.node("Softmax", graph.node("Mul", scores, np.array(size**-0.5, "f")))
    seen = graph.transpose(graph.node("MatMul", shares, values), 1, 0, 2)
    return _linear(graph, graph.reshape(seen, -1, heads * size), part.part("o_proj"))


def _convolve(graph: Graph, widened: Value, part: Weights) -> Value:
    signal, gate = graph.split(widened, 2, axis=1)
    gated = graph.node("Mul", signal, graph.node("Sigmoid", gate))
    conv, norm = part.part("depthwise_conv"), part.part("norm")
    gain = _floats(norm, "weight") / np.sqrt(_floats(norm, "running_var") + _EPSILON)
    shift = (_floats(conv, "bias") if "bias" in conv else 0) - _floats(norm, "running_mean")
    bias = _floats(norm, "bias") + gain * shift
    kernel = (_floats(conv, "weight") * gain[:, None, None])[:, :, None]
    channels, pad = len(kernel), kernel.shape[-1] // 2
    # As a picture one row high, since only that shape has a fast kernel.
    picture = graph.transpose(graph.reshape(gated, 1, 1, -1, channels), 0, 3, 1, 2)
    picture = graph.node("Conv", picture, kernel, bias, pads=[0, pad] * 2, group=channels)
    rows = graph.reshape(graph.transpose(picture, 0, 2, 3, 1), -1, channels)
    return _after_silu(graph, rows, part.part("pointwise_conv2"))


def _step(
    graph: Graph, token: Value, state: Value, frame: Value, weights: Weights, config: Config
) -> tuple[Value, Value]:
    """The LSTM reads the last token, and the joint network adds a frame: logits, and a state."""
    layers, part = config["num_decoder_layers"], weights.part("decoder")
    value = graph.node("Gather", _floats(part, "embedding.weight"), token)
    before, after = graph.split(state, 2 * layers, axis=0), []
    for layer in range(layers):
        hidden, cell = before[2 * layer : 2 * layer + 2]
        terms = (
            graph.int8_linear(
                given, *(_floats(part, f"lstm.{kind}_{of}_l{layer}") for kind in ("weight", "bias"))
            )
            for given, of in ((value, "ih"), (hidden, "hh"))
        )
        admit, keep, new, show = (
            graph.node("Tanh" if index == 2 else "Sigmoid", gate)
            for index, gate in enumerate(graph.split(graph.node("Add", *terms), 4, axis=1))
        )
        cell = graph.node("Add", graph.node("Mul", keep, cell), graph.node("Mul", admit, new))
        value = graph.node("Mul", show, graph.node("Tanh", cell))
        after += [value, cell]
    value = graph.node("Gemm", value, *_weights(part.part("decoder_projector")), transB=1)
    value = graph.node("Relu", graph.node("Add", value, frame))
    return _linear(graph, value, weights.part("joint.head")), graph.node("Concat", *after, axis=0)


def _linear(graph: Graph, value: Value, layer: Weights) -> Value:
    return graph.int8_linear(value, *_joined([layer]))


def _after_norm(graph: Graph, value: Value, norm: Weights, *layers: Weights) -> Value:
    """A few channels are far larger than the rest, and would set the int8 scale for all.

    So part of their size moves into the weights, as in SmoothQuant (Xiao et al., 2023).
    """
    (gain, shift), (weight, bias) = _weights(norm), _joined(layers)
    peaks = 3 * np.abs(gain) + np.abs(shift)
    columns = np.maximum(np.abs(weight).max(axis=0), _EPSILON)
    moved = np.maximum(peaks, np.median(peaks)) ** 0.75 / columns**0.25
    value = graph.node("LayerNormalization", value, gain / moved, shift / moved, epsilon=_EPSILON)
    return graph.int8_linear(value, weight * moved, bias)


def _after_silu(graph: Graph, value: Value, layer: Weights, times: float = 1) -> Value:
    silu = graph.node("QuickGelu", value, alpha=1.0)
    return graph.int8_linear_by_row(silu, *_joined([layer], times))


def _joined(layers: Sequence[Weights], times: float = 1) -> tuple[Any, Any]:
    """Layers that read one input take one product. A pointwise convolution is such a layer too."""
    weight = np.concatenate([_floats(layer, "weight") for layer in layers])
    weight *= times
    biases = [times * _floats(layer, "bias") for layer in layers if "bias" in layer]
    return weight.reshape(len(weight), -1), np.concatenate(biases) if biases else None


def _weights(layer: Weights) -> tuple[Any, Any]:
    return _floats(layer, "weight"), _floats(layer, "bias")


def _floats(layer: Weights, name: str) -> NDArray[np.float32]:
    return layer[name].astype(np.float32, copy=False)
