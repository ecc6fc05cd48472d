"""Converting Parakeet TDT for ONNX Runtime, one layer at a time.

An export of the whole model takes three times its size in memory, and gives a slower graph. Each
layer is also run in float32 as it passes, which gives the reference that the result must match.
"""

import json
import math
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from transformers import AutoConfig, AutoFeatureExtractor, ParakeetForTDT

from media.audio.clips import SAMPLE_RATE
from worker.engines.speech.fitting import stock_speech
from worker.engines.speech.parakeet import network
from worker.models.convert.graphs import Graph


def convert(source: Path, target: Path) -> None:
    config, extractor = (
        AutoConfig.from_pretrained(source),
        AutoFeatureExtractor.from_pretrained(source),
    )
    encoder = config.encoder_config
    if (config.hidden_act, encoder.hidden_act) != ("relu", "silu"):
        raise ValueError("its activations are not those of Parakeet TDT")
    settings = {
        **{name: getattr(extractor, name) for name in ("n_fft", "win_length", "hop_length")},
        **{name: getattr(config, name) for name in ("blank_token_id", "vocab_size", "durations")},
        "preemphasis": extractor.preemphasis,
        "max_symbols_per_step": config.max_symbols_per_step,
        "subsampling_factor": encoder.subsampling_factor,
        "state_shape": [2 * config.num_decoder_layers, config.decoder_hidden_size],
    }
    target.mkdir()
    (target / "config.json").write_text(json.dumps(settings))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    np.save(target / network.FILTERS_FILE, _array(extractor.mel_filters).T)

    samples = stock_speech()[::-1].copy()
    features = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    heard = features.input_features[:, : int(features.attention_mask.sum())]
    hops = network.LONGEST_S * SAMPLE_RATE / extractor.hop_length
    most_frames = math.ceil(hops / encoder.subsampling_factor) + 2
    with torch.no_grad():
        original = _Original(source, config)
        frames = _write_encoder(Graph(target / network.ENCODER_FILE), original, heard, most_frames)
        logits = _write_decoder(Graph(target / network.DECODER_FILE), original, frames[:, :1])
    np.savez(
        target / network.REFERENCE_FILE, samples=samples, frames=frames[0], logits=logits[0, 0]
    )
    network.ParakeetNetwork(target, torch.get_num_threads())  # which checks itself as it loads


class _Original:
    """The checkpoint as transformers runs it, with weights only in the part last asked for."""

    def __init__(self, source: Path, config: Any) -> None:
        self.config = config
        self._files = list(source.glob("*.safetensors"))
        self._part: Any = None
        with torch.device("meta"):
            self._model = ParakeetForTDT(config).eval()
        encoder = self._model.encoder
        self.positions = type(encoder.encode_positions)(config.encoder_config)
        self.input_scale: float = encoder.input_scale

    def part(self, name: str) -> Any:
        if self._part is not None:
            self._part.to("meta")
        weights: dict[str, Any] = {}
        for path in self._files:
            with safe_open(path, "pt") as file:
                own = [key for key in file.keys() if key.startswith(f"{name}.")]  # noqa: SIM118
                weights |= {key[len(name) + 1 :]: file.get_tensor(key) for key in own}
        self._part = self._model.get_submodule(name)
        self._part.load_state_dict(weights, assign=True)
        return self._part.float()


class _Distances:
    """Attention's term for how far a key lies from its query.

    The keys of the distances do not depend on the audio, so they are worked out here, once.
    """

    def __init__(self, graph: Graph, frames: str, embeddings: Any) -> None:
        """`embeddings` run from the greatest distance down to its negative."""
        self._graph, self._embeddings = graph, embeddings
        one, middle = np.array([1]), np.array([len(embeddings) // 2])
        self._count = count = graph.node("Shape", frames, end=1)
        # n frames need the 2n - 1 in the middle. One more is taken at the start: see `scores`.
        self._bounds = graph.node("Sub", middle, count), graph.node("Add", middle, count)
        width = graph.node("Sub", graph.node("Add", count, count), one)
        self._rows = graph.node("Concat", -one, count, width, axis=0)

    def scores(self, queries: str, attention: Any) -> str:
        graph, (heads, size) = self._graph, attention.bias_v.shape
        keys = _array(attention.relative_k_proj(self._embeddings)).reshape(-1, heads, size)
        needed = graph.node("Slice", keys.transpose(1, 2, 0), *self._bounds, np.array([2]))
        # Rows of 2n scores, read again as rows of 2n - 1, each start at their query's first key.
        flat = graph.reshape(graph.node("MatMul", queries, needed), heads, -1)
        flat = graph.node("Slice", flat, self._count, np.array([sys.maxsize]), np.array([1]))
        rows = graph.node("Reshape", flat, self._rows)
        return graph.node("Slice", rows, np.array([0]), self._count, np.array([2]))


def _write_encoder(graph: Graph, original: _Original, features: Any, most_frames: int) -> Any:
    part = original.part("encoder.subsampling")
    states = part(features) * original.input_scale
    given = graph.input("features", np.float32, "hops", features.shape[2])
    value = graph.node("Mul", _subsample(graph, given, part), np.array(original.input_scale, "f"))

    distances = _Distances(graph, value, original.positions(torch.empty(1, most_frames, 1))[0])
    for index in range(original.config.encoder_config.num_hidden_layers):
        part = original.part(f"encoder.layers.{index}")
        states = part(states, position_embeddings=original.positions(states))
        value = _conformer(graph, value, part, distances)

    part = original.part("encoder_projector")
    graph.save(graph.node("Gemm", value, *_weights(part), transB=1))
    return part(states)


def _subsample(graph: Graph, features: str, part: Any) -> str:
    value = graph.node("Unsqueeze", features, np.array([0, 1]))
    for layer in part.layers:
        if isinstance(layer, torch.nn.Conv2d):
            shape = {"strides": layer.stride, "pads": 2 * layer.padding, "group": layer.groups}
            value = graph.node("Conv", value, *_weights(layer), **shape)
        else:
            value = graph.node("Relu", value)
    value = graph.reshape(graph.transpose(value, 0, 2, 1, 3), -1, part.linear.in_features)
    return graph.node("Gemm", value, *_weights(part.linear), transB=1)


def _conformer(graph: Graph, value: str, block: Any, distances: _Distances) -> str:
    def norm(layer: Any) -> str:
        return graph.node("LayerNormalization", value, *_weights(layer), epsilon=layer.eps)

    change = _feed_forward(graph, norm(block.norm_feed_forward1), block.feed_forward1)
    value = graph.node("Add", value, change)
    change = _attend(graph, norm(block.norm_self_att), block.self_attn, distances)
    value = graph.node("Add", value, change)
    value = graph.node("Add", value, _convolve(graph, norm(block.norm_conv), block.conv))
    change = _feed_forward(graph, norm(block.norm_feed_forward2), block.feed_forward2)
    value = graph.node("Add", value, change)
    return norm(block.norm_out)


def _feed_forward(graph: Graph, value: str, part: Any) -> str:
    """A conformer adds half of its result."""
    return _after_silu(graph, _linear(graph, value, part.linear1), part.linear2, times=0.5)


def _attend(graph: Graph, value: str, part: Any, distances: _Distances) -> str:
    heads, size = part.bias_u.shape
    joined = _linear(graph, value, part.q_proj, part.k_proj, part.v_proj)
    by_head = graph.transpose(graph.reshape(joined, -1, 3 * heads, size), 1, 0, 2)
    queries, keys, values = graph.split(by_head, 3, axis=0)
    by_content, by_distance = (
        graph.node("Add", queries, _array(bias)[:, None]) for bias in (part.bias_u, part.bias_v)
    )
    scores = graph.node(
        "Add",
        graph.node("MatMul", by_content, graph.transpose(keys, 0, 2, 1)),
        distances.scores(by_distance, part),
    )
    shares = graph.node("Softmax", graph.node("Mul", scores, np.array(part.scaling, "f")))
    seen = graph.transpose(graph.node("MatMul", shares, values), 1, 0, 2)
    return _linear(graph, graph.reshape(seen, -1, heads * size), part.o_proj)


def _convolve(graph: Graph, value: str, part: Any) -> str:
    signal, gate = graph.split(_linear(graph, value, part.pointwise_conv1), 2, axis=1)
    gated = graph.node("Mul", signal, graph.node("Sigmoid", gate))
    conv, norm = part.depthwise_conv, part.norm
    gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    bias = norm.bias + gain * ((0 if conv.bias is None else conv.bias) - norm.running_mean)
    kernel = _array(conv.weight * gain[:, None, None])[:, :, None]
    # As a picture one row high, since only that shape has a fast kernel.
    picture = graph.transpose(graph.reshape(gated, 1, 1, -1, conv.groups), 0, 3, 1, 2)
    pads = [0, part.padding] * 2
    picture = graph.node("Conv", picture, kernel, _array(bias), pads=pads, group=conv.groups)
    rows = graph.reshape(graph.transpose(picture, 0, 2, 3, 1), -1, conv.groups)
    return _after_silu(graph, rows, part.pointwise_conv2)


def _write_decoder(graph: Graph, original: _Original, frame: Any) -> Any:
    """One step: the LSTM reads the last token, and the joint network adds a frame to it."""
    config = original.config
    layers, size = config.num_decoder_layers, config.decoder_hidden_size
    part = original.part("decoder")
    predicted = part(torch.tensor([[config.blank_token_id]]))
    value = graph.node("Gather", _array(part.embedding.weight), graph.input("token", np.int64, 1))
    before = graph.split(graph.input("state", np.float32, 2 * layers, size), 2 * layers, axis=0)
    after = []
    for layer, weights in enumerate(part.lstm.all_weights):
        of_input, of_hidden, *biases = map(_array, weights)
        hidden, cell = before[2 * layer : 2 * layer + 2]
        gates = graph.node(
            "Add",
            graph.int8_linear(value, of_input, biases[0]),
            graph.int8_linear(hidden, of_hidden, biases[1]),
        )
        admit, keep, new, show = (
            graph.node("Tanh" if index == 2 else "Sigmoid", gate)
            for index, gate in enumerate(graph.split(gates, 4, axis=1))
        )
        cell = graph.node("Add", graph.node("Mul", keep, cell), graph.node("Mul", admit, new))
        value = graph.node("Mul", show, graph.node("Tanh", cell))
        after += [value, cell]
    value = graph.node("Gemm", value, *_weights(part.decoder_projector), transB=1)
    value = graph.node("Add", value, graph.input("frame", np.float32, 1, size))
    part = original.part("joint")
    logits = _linear(graph, graph.node("Relu", value), part.head)
    graph.save(logits, graph.node("Concat", *after, axis=0))
    return part(predicted, frame)


def _linear(graph: Graph, value: str, *layers: Any) -> str:
    return graph.int8_linear(value, *_joined(layers))


def _after_silu(graph: Graph, value: str, layer: Any, times: float = 1) -> str:
    silu = graph.node("QuickGelu", value, alpha=1.0)
    return graph.int8_linear_by_row(silu, *_joined([layer], times))


def _joined(layers: Sequence[Any], times: float = 1) -> tuple[Any, Any]:
    """Layers that read one input take one product. A pointwise convolution is such a layer too."""
    weight = times * torch.cat([layer.weight.flatten(1) for layer in layers])
    biases = [times * layer.bias for layer in layers if layer.bias is not None]
    return _array(weight), _array(torch.cat(biases)) if biases else None


def _weights(layer: Any) -> tuple[Any, Any]:
    return _array(layer.weight), _array(layer.bias)


def _array(tensor: Any) -> Any:
    return tensor.detach().numpy()
