"""A decoder of Llama's family as an ONNX graph, with weights quantized in blocks.

A scale for each block of 32, activations included, keeps an outlier from erasing its neighbours.
Weights go to disk a matrix at a time: ONNX Runtime's own builder holds them all in float32.
"""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from worker.engines.language.recipe import GRAPH_FILE
from worker.models.convert import rotations
from worker.models.convert.checkpoint import Weights

_FAMILY = ("granite", "llama", "mistral", "qwen2", "qwen3", "smollm3")
_WEIGHTS_FILE = "weights.bin"
_RUNTIME = "com.microsoft"
_BLOCK = 32
_ROWS_AT_ONCE = 16
_PAGE = 4096
_INT8_ARITHMETIC = 4
# 4 bits are faster, but cost a smaller model answers that its original gets right.
_LEAST_WEIGHTS_FOR_4_BITS = 3_000_000_000


def is_known(config: Any) -> bool:
    return (
        config.model_type in _FAMILY
        and config.hidden_act == "silu"
        and rotations.is_known(config.rope_parameters)
        and not getattr(config, "sliding_window", None)
        and not getattr(config, "quantization_config", None)
        and config.hidden_size % _BLOCK == config.intermediate_size % _BLOCK == 0
        and _head_size(config) % _BLOCK == 0
    )


def _head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads)


def _weight_count(config: Any) -> int:
    heads = config.num_attention_heads + config.num_key_value_heads
    layer = 2 * heads * _head_size(config) + 3 * config.intermediate_size
    tables = config.vocab_size * (1 if config.tie_word_embeddings else 2)
    return int(config.hidden_size * (config.num_hidden_layers * layer + tables))


def write_decoder(config: Any, original: Weights, context_tokens: int, target: Path) -> None:
    bits = 4 if _weight_count(config) >= _LEAST_WEIGHTS_FOR_4_BITS else 8
    with (target / _WEIGHTS_FILE).open("wb") as weights:
        graph = _Decoder(config, bits, weights).build(original, context_tokens)
    versions = [helper.make_opsetid("", 21), helper.make_opsetid(_RUNTIME, 1)]
    saved = helper.make_model(graph, ir_version=10, opset_imports=versions)
    (target / GRAPH_FILE).write_bytes(saved.SerializeToString())


def quantize(matrix: NDArray[Any], bits: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """MatMulNBits's layout. A block's largest weight takes the lowest level, whatever its sign."""
    middle = 2 ** (bits - 1)
    levels, scales = [], []
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = matrix[start : start + _ROWS_AT_ONCE].astype(np.float32, copy=False)
        blocks = rows.reshape(len(rows), -1, _BLOCK)
        # numpy is several times faster along the first axis than along a short last one.
        across = np.ascontiguousarray(blocks.transpose(2, 0, 1))
        low, high = across.min(0), across.max(0)
        scale = np.where(high > -low, high, low) / -middle
        steps = blocks / np.where(scale == 0, 1, scale)[..., None]
        steps += middle + 0.5
        level = steps.clip(0, 2 * middle - 1, out=steps).astype(np.uint8)
        levels.append(level[..., ::2] | level[..., 1::2] << 4 if bits == 4 else level)
        scales.append(scale)
    return np.concatenate(levels), np.concatenate(scales)


class _Decoder:
    """Takes `tokens`, the `length` that they bring the text to, and each layer's past."""

    def __init__(self, config: Any, bits: int, weights: BinaryIO) -> None:
        self._config = config
        self._bits = bits
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs = [
            helper.make_tensor_value_info("tokens", TensorProto.INT64, [1, "count"]),
            helper.make_tensor_value_info("length", TensorProto.INT32, [1]),
        ]
        self._outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)]

    def build(self, original: Weights, context_tokens: int) -> onnx.GraphProto:
        body = original.body("model")
        last = self._node("Sub", "length", self._small(np.array([1], np.int32)))
        turns = rotations.tables(self._config, _head_size(self._config), context_tokens)
        position = [last, "length", *map(self._stored, turns)]

        table = self._stored(body["embed_tokens.weight"].astype(np.float16))
        state = self._node("Cast", self._node("Gather", table, "tokens"), to=TensorProto.FLOAT)
        state = self._scaled(state, getattr(self._config, "embedding_multiplier", 1))
        share = getattr(self._config, "residual_multiplier", 1)
        for index in range(self._config.num_hidden_layers):
            part = body.part(f"layers.{index}").part
            normed = self._norm(state, part("input_layernorm"))
            seen = self._attend(normed, part("self_attn"), index, position)
            state = self._node("Add", state, self._scaled(seen, share))
            fed = self._feed(self._norm(state, part("post_attention_layernorm")), part("mlp"))
            state = self._node("Add", state, self._scaled(fed, share))

        state = self._node("Gather", state, self._small(np.array([-1], np.int64)), axis=1)
        is_tied = self._config.tie_word_embeddings and "lm_head.weight" not in original
        head = body.part("embed_tokens") if is_tied else original.part("lm_head")
        logits = self._linear(self._norm(state, body.part("norm")), head, bits=8)
        logits = self._scaled(logits, 1 / getattr(self._config, "logits_scaling", 1))
        self._nodes.append(helper.make_node("Identity", [logits], ["logits"]))
        nodes, constants = self._nodes, self._constants
        return helper.make_graph(nodes, "decoder", self._inputs, self._outputs, constants)

    def _attend(self, state: str, attention: Weights, index: int, position: list[str]) -> str:
        query = self._linear(state, attention.part("q_proj"), self._bits)
        # These two are small, and their errors stay in the cache.
        key = self._linear(state, attention.part("k_proj"), bits=8)
        value = self._linear(state, attention.part("v_proj"), bits=8)
        if "q_norm.weight" in attention:
            query = self._norm_heads(query, attention.part("q_norm"))
            key = self._norm_heads(key, attention.part("k_norm"))
        heads = self._config.num_key_value_heads
        shape = [1, heads, "capacity", _head_size(self._config)]
        past, present = (
            [f"{time}.{index}.{part}" for part in ("key", "value")] for time in ("past", "present")
        )
        self._inputs += [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in past]
        self._outputs += [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in present
        ]
        # SmolLM3 lists the layers that do rotate under this name.
        rotating = getattr(self._config, "no_rope_layers", None)
        seen = f"seen.{index}"
        node = helper.make_node(
            "GroupQueryAttention",
            [query, key, value, *past, *position],
            [seen, *present],
            domain=_RUNTIME,
            num_heads=self._config.num_attention_heads,
            kv_num_heads=heads,
            scale=float(
                getattr(self._config, "attention_multiplier", _head_size(self._config) ** -0.5)
            ),
            do_rotary=int(rotating[index]) if rotating else 1,
        )
        self._nodes.append(node)
        return self._linear(seen, attention.part("o_proj"), self._bits)

    def _feed(self, state: str, mlp: Weights) -> str:
        gate = self._linear(state, mlp.part("gate_proj"), self._bits)
        gate = self._node("Mul", gate, self._node("Sigmoid", gate))
        inner = self._node("Mul", gate, self._linear(state, mlp.part("up_proj"), self._bits))
        return self._linear(inner, mlp.part("down_proj"), self._bits)

    def _linear(self, state: str, linear: Weights, bits: int) -> str:
        levels, scales = quantize(linear["weight"], bits)
        product = self._node(
            "MatMulNBits",
            state,
            self._stored(levels),
            self._stored(scales),
            domain=_RUNTIME,
            K=levels.shape[1] * _BLOCK,
            N=len(levels),
            bits=bits,
            block_size=_BLOCK,
            accuracy_level=_INT8_ARITHMETIC,
        )
        if "bias" not in linear:
            return product
        return self._node("Add", product, self._small(linear["bias"].astype(np.float32)))

    def _norm(self, state: str, norm: Weights) -> str:
        weight = self._small(norm["weight"].astype(np.float32))
        epsilon = float(self._config.rms_norm_eps)
        return self._node("SimplifiedLayerNormalization", state, weight, axis=-1, epsilon=epsilon)

    def _norm_heads(self, state: str, norm: Weights) -> str:
        apart = self._small(np.array([0, 0, -1, _head_size(self._config)], np.int64))
        together = self._small(np.array([0, 0, -1], np.int64))
        normed = self._norm(self._node("Reshape", state, apart), norm)
        return self._node("Reshape", normed, together)

    def _scaled(self, state: str, factor: float) -> str:
        if factor == 1:
            return state
        return self._node("Mul", state, self._small(np.array(factor, np.float32)))

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}.{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _small(self, values: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(values, f"small.{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _stored(self, values: NDArray[Any]) -> str:
        self._weights.write(bytes(-self._weights.tell() % _PAGE))
        tensor = TensorProto(
            name=f"stored.{len(self._constants)}",
            data_type=helper.np_dtype_to_tensor_dtype(values.dtype),
            dims=values.shape,
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": _WEIGHTS_FILE, "offset": self._weights.tell(), "length": values.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(np.ascontiguousarray(values).data)
        self._constants.append(tensor)
        return str(tensor.name)
