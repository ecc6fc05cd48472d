"""Converting a speech model. Whisper is for CTranslate2 on a CPU, and for torch on a GPU."""

import json
import shutil
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from worker.engines.speech.gpu import WEIGHTS_FILE
from worker.models.convert.checkpoint import Weights, read_tokenizer, settings
from worker.models.convert.fetch import copy_converted
from worker.models.store import Report, is_ctranslate2
from worker.settings import PRECISION

_LEAST_MULTILINGUAL_TOKENS = 51_865


def convert(source: Path, target: Path, precision: str, report: Report) -> None:
    if is_ctranslate2(source):
        if not (source / "tokenizer.json").exists():
            raise ValueError("a CTranslate2 model needs its tokenizer.json beside model.bin")
        copy_converted(source, target)
        return
    kind = settings(source, "config.json").get("model_type")
    if kind == "whisper":
        _convert_whisper(source, target, precision, report)
    elif kind != "parakeet_tdt":
        raise ValueError("it is not a Whisper model, nor Parakeet TDT")
    elif precision == PRECISION["cuda"]:
        raise ValueError("Parakeet runs only on a CPU: name a Whisper model, or none")
    else:
        from worker.models.convert import parakeet

        parakeet.convert(source, Weights.read(source, report), target)


def _convert_whisper(source: Path, target: Path, precision: str, report: Report) -> None:
    config = settings(source, "config.json")
    advice = settings(source, "generation_config.json") or config
    weights, tokenizer = Weights.read(source, report), read_tokenizer(source, report)
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    later_heads = list(product(range(layers // 2, layers), range(heads)))
    alignment_heads = advice.get("alignment_heads") or later_heads
    if precision == PRECISION["cuda"]:
        target.mkdir()
        save_file(_fused_weights(config, weights), target / WEIGHTS_FILE)
        described = {
            "heads": heads,
            "alignment_heads": alignment_heads,
            "lang_ids": _language_tokens(tokenizer),
        }
        (target / "config.json").write_text(json.dumps(described))
    else:
        from worker.models.convert import specs

        spec = specs.whisper_spec(config, weights, tokenizer)
        spec.config.suppress_ids = advice.get("suppress_tokens") or []
        spec.config.suppress_ids_begin = advice.get("begin_suppress_tokens") or []
        spec.config.alignment_heads = alignment_heads
        is_multilingual = config["vocab_size"] >= _LEAST_MULTILINGUAL_TOKENS
        spec.config.lang_ids = _language_tokens(tokenizer) if is_multilingual else []
        specs.save(spec, target, precision)
    tokenizer.save(str(target / "tokenizer.json"))
    if (source / "preprocessor_config.json").exists():
        shutil.copyfile(source / "preprocessor_config.json", target / "preprocessor_config.json")


def _language_tokens(tokenizer: Tokenizer) -> list[int]:
    ids = tokenizer.get_vocab()
    return list(range(ids["<|startoftranscript|>"] + 1, ids["<|translate|>"]))


def _fused_weights(config: dict[str, Any], original: Weights) -> dict[str, Any]:
    """Projections of one input are joined, so that each input takes one matrix product."""
    body = original.body("model")
    weights = {name: body[name].astype(np.float16, copy=False) for name in body}

    def fuse(name: str, parts: list[str]) -> None:
        matrices = [weights.pop(f"{part}.weight") for part in parts]
        no_bias = np.zeros(len(matrices[0]), np.float16)
        weights[f"{name}.weight"] = np.concatenate(matrices)
        weights[f"{name}.bias"] = np.concatenate([weights.pop(f"{p}.bias", no_bias) for p in parts])

    for name in [name for name in weights if name.endswith("self_attn.q_proj.weight")]:
        attention = name.removesuffix(".q_proj.weight")
        fuse(f"{attention}.qkv", [f"{attention}.{kind}_proj" for kind in "qkv"])
    audio = product(range(config["decoder_layers"]), "kv")
    fuse("decoder.audio", [f"decoder.layers.{n}.encoder_attn.{kind}_proj" for n, kind in audio])
    if "proj_out.weight" in original:
        output = original["proj_out.weight"].astype(np.float16)
        if not np.array_equal(output, weights["decoder.embed_tokens.weight"]):
            weights["output.weight"] = output
    return weights
