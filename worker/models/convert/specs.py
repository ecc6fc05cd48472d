"""Whisper and BERT in CTranslate2's format. Its own converter needs torch to read them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from ctranslate2.specs.common_spec import EmbeddingsMerge
from tokenizers import Tokenizer

from worker.models.convert.checkpoint import Weights


def whisper_spec(config: dict[str, Any], weights: Weights, tokenizer: Tokenizer) -> Any:
    sides = ("encoder", "decoder")
    spec = specs.WhisperSpec(
        *(config[f"{side}_{count}"] for side in sides for count in ("layers", "attention_heads"))
    )
    encoder, decoder = (weights.body("model").part(side) for side in sides)
    _linear(spec.encoder.conv1, encoder.part("conv1"))
    _linear(spec.encoder.conv2, encoder.part("conv2"))
    spec.decoder.embeddings.weight = decoder["embed_tokens.weight"]
    is_tied = "proj_out.weight" not in weights
    _linear(
        spec.decoder.projection,
        decoder.part("embed_tokens") if is_tied else weights.part("proj_out"),
    )
    for side, given in ((spec.encoder, encoder), (spec.decoder, decoder)):
        side.position_encodings.encodings = given["embed_positions.weight"]
        _norm(side.layer_norm, given.part("layer_norm"))
        for index, layer in enumerate(side.layer):
            _whisper_layer(layer, given.part(f"layers.{index}"), hears=side is spec.decoder)
    # An older tokenizer leaves out the timestamps.
    spec.register_vocabulary(
        _vocabulary(tokenizer, config["vocab_size"], lambda index: f"<|{index * 0.02:.2f}|>")
    )
    return spec


def _whisper_layer(layer: Any, weights: Weights, hears: bool) -> None:
    def attention(spec: Any, name: str, *groups: str) -> None:
        for linear, group in zip(spec.linear, groups, strict=True):
            _linear(linear, *(weights.part(f"{name}.{kind}_proj") for kind in group.split()))
        _norm(spec.layer_norm, weights.part(f"{name}_layer_norm"))

    attention(layer.self_attention, "self_attn", "q k v", "out")
    if hears:
        attention(layer.attention, "encoder_attn", "q", "k v", "out")
    _linear(layer.ffn.linear_0, weights.part("fc1"))
    _linear(layer.ffn.linear_1, weights.part("fc2"))
    _norm(layer.ffn.layer_norm, weights.part("final_layer_norm"))


def is_bert(config: dict[str, Any]) -> bool:
    return (
        (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and not config.get("auto_map")
    )


def bert_spec(config: dict[str, Any], weights: Weights, tokenizer: Tokenizer) -> Any:
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    body = weights.body("bert")
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = body["embeddings.word_embeddings.weight"]
    encoder.embeddings[1].weight = body["embeddings.token_type_embeddings.weight"]
    encoder.position_encodings.encodings = body["embeddings.position_embeddings.weight"]
    _norm(encoder.layernorm_embedding, body.part("embeddings.LayerNorm"))
    for index, layer in enumerate(encoder.layer):
        part = body.part(f"encoder.layer.{index}").part
        projections = (part(f"attention.self.{kind}") for kind in ("query", "key", "value"))
        _linear(layer.self_attention.linear[0], *projections)
        _linear(layer.self_attention.linear[1], part("attention.output.dense"))
        _norm(layer.self_attention.layer_norm, part("attention.output.LayerNorm"))
        _linear(layer.ffn.linear_0, part("intermediate.dense"))
        _linear(layer.ffn.linear_1, part("output.dense"))
        _norm(layer.ffn.layer_norm, part("output.LayerNorm"))
    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    tokens = _vocabulary(tokenizer, config["vocab_size"], "<extra_id_{}>".format)
    spec.register_vocabulary(tokens)
    # It is given ids and never looks a token up, but wants one of its own for the unknown.
    spec.config.unk_token = tokens[0]
    return spec


def save(spec: Any, target: Path, precision: str) -> None:
    spec.validate()
    spec.optimize(quantization=precision)
    target.mkdir(exist_ok=True)
    spec.save(str(target))


def _vocabulary(tokenizer: Tokenizer, size: int, filler: Callable[[int], str]) -> list[str]:
    ids = tokenizer.get_vocab()
    return [*sorted(ids, key=ids.__getitem__)[:size], *map(filler, range(size - len(ids)))]


def _linear(spec: Any, *layers: Weights) -> None:
    """Layers that read one input are joined."""
    matrices = [layer["weight"] for layer in layers]
    spec.weight = np.concatenate(matrices)
    if any("bias" in layer for layer in layers):
        spec.bias = np.concatenate(
            [
                layer["bias"] if "bias" in layer else np.zeros(len(matrix), matrix.dtype)
                for layer, matrix in zip(layers, matrices, strict=True)
            ]
        )


def _norm(spec: Any, layer: Weights) -> None:
    spec.gamma, spec.beta = layer["weight"], layer["bias"]
