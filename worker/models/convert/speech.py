"""Converting a speech model. Whisper is for CTranslate2 on a CPU, and for torch on a GPU."""

import json
import shutil
from itertools import product
from pathlib import Path
from typing import Any

from worker.engines.speech.gpu import WEIGHTS_FILE
from worker.models.convert.fetch import copy_converted
from worker.models.store import is_ctranslate2
from worker.settings import PRECISION


def convert(source: Path, target: Path, precision: str) -> None:
    if is_ctranslate2(source):
        if not (source / "tokenizer.json").exists():
            raise ValueError("a CTranslate2 model needs its tokenizer.json beside model.bin")
        copy_converted(source, target)
        return

    from ctranslate2.converters import TransformersConverter
    from transformers import AutoConfig, AutoTokenizer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    kind = AutoConfig.from_pretrained(source).model_type
    if kind == "parakeet_tdt":
        if precision == PRECISION["cuda"]:
            raise ValueError("Parakeet runs only on a CPU: name a Whisper model, or none")
        from worker.models.convert import parakeet

        parakeet.convert(source, target)
        return
    if kind != "whisper":
        raise ValueError("it is not a Whisper model, nor Parakeet TDT")
    tokenizer = AutoTokenizer.from_pretrained(source).backend_tokenizer
    if precision == PRECISION["cuda"]:
        _write_for_torch(source, target, tokenizer)
    else:
        # The converter takes the alignment heads from generation_config.json.
        TransformersConverter(str(source)).convert(str(target), quantization=precision)
    tokenizer.save(str(target / "tokenizer.json"))
    if (source / "preprocessor_config.json").exists():
        shutil.copyfile(source / "preprocessor_config.json", target / "preprocessor_config.json")


def _write_for_torch(source: Path, target: Path, tokenizer: Any) -> None:
    from safetensors.torch import save_file
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(source, dtype="float16")
    layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
    later_heads = list(product(range(layers // 2, layers), range(heads)))
    start, translate = map(tokenizer.token_to_id, ("<|startoftranscript|>", "<|translate|>"))
    config = {
        "heads": heads,
        "alignment_heads": getattr(model.generation_config, "alignment_heads", None) or later_heads,
        "lang_ids": list(range(start + 1, translate)),
    }
    target.mkdir()
    (target / "config.json").write_text(json.dumps(config))
    save_file(_fused_weights(model), target / WEIGHTS_FILE)


def _fused_weights(model: Any) -> dict[str, Any]:
    """Projections of one input are joined, so that each input takes one matrix product."""
    import torch

    weights: dict[str, Any] = model.model.state_dict()

    def fuse(name: str, parts: list[str]) -> None:
        matrices = [weights.pop(f"{part}.weight") for part in parts]
        no_bias = matrices[0].new_zeros(len(matrices[0]))
        weights[f"{name}.weight"] = torch.cat(matrices)
        weights[f"{name}.bias"] = torch.cat([weights.pop(f"{p}.bias", no_bias) for p in parts])

    for name in [name for name in weights if name.endswith("self_attn.q_proj.weight")]:
        attention = name.removesuffix(".q_proj.weight")
        fuse(f"{attention}.qkv", [f"{attention}.{kind}_proj" for kind in "qkv"])
    audio = product(range(model.config.decoder_layers), "kv")
    fuse("decoder.audio", [f"decoder.layers.{n}.encoder_attn.{kind}_proj" for n, kind in audio])
    if not torch.equal(model.proj_out.weight, weights["decoder.embed_tokens.weight"]):
        weights["output.weight"] = model.proj_out.weight.detach()
    return weights
