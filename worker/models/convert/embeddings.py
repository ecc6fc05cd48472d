"""Converting a sentence-transformers model, or keeping it as it is when that would change it."""

import copy
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.converters import TransformersConverter
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, normalizers
from transformers.utils.logging import disable_progress_bar

from worker.engines.embeddings.encoders import ConvertedEncoder, Encoder, unit_length
from worker.engines.embeddings.gpu import HalfEncoder
from worker.engines.embeddings.recipe import ORIGINAL, RECIPE_FILE, WEIGHTS_FILE, Recipe, Role
from worker.engines.embeddings.windows import Splitter
from worker.models.convert.fetch import copy_converted
from worker.models.store import is_ctranslate2
from worker.settings import PRECISION

_LEAST_COSINE = 0.99
_LONGEST_WINDOW = 32_768
_PROBES = [
    "Please move the meeting to Thursday at 10:30.",
    "¿Dónde está la FACTURA de Íñigo?  Llegó el año pasado.",
    "ok",
    "The river rose all night, and by morning the lower fields were under water. " * 60,
]


def convert(source: Path, target: Path, precision: str) -> None:
    disable_progress_bar()
    if is_ctranslate2(source):
        _adopt(source, target)
        return
    model = SentenceTransformer(str(source), device="cpu", local_files_only=True).float()
    tokenizer = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
    if not isinstance(tokenizer, Tokenizer):
        raise ValueError("its tokenizer cannot be saved as tokenizer.json")
    recipe = Recipe(
        max_tokens=min(model.max_seq_length or _LONGEST_WINDOW, _LONGEST_WINDOW),
        prompts=_prompts(model.prompts, model.default_prompt_name),
        normalized=isinstance(model[-1], modules.Normalize),
    )
    try:
        target.mkdir()
        encoder: Encoder
        if precision == PRECISION["cuda"]:
            halved = copy.deepcopy(model).half()
            halved.save(str(target / ORIGINAL), create_model_card=False)
            _write(target, tokenizer, recipe.model_copy(update={"half": True}))
            encoder = HalfEncoder(halved, recipe.max_tokens, "cpu")
        else:
            _convert_encoder(model, target, precision)
            _write(target, tokenizer, _with_layers(recipe, list(model)[1:], target))
            encoder = ConvertedEncoder(target, Recipe.read(target), "cpu", threads=1)
        _verify(model, encoder, target)
    except Exception as error:  # noqa: BLE001 - the original runs, whatever the obstacle was
        print(f"sentence-transformers will run this model: {error!s:.100}", file=sys.stderr)
        shutil.rmtree(target, ignore_errors=True)
        model.save(str(target / ORIGINAL), create_model_card=False)
        _write(target, tokenizer, recipe)


def _convert_encoder(model: Any, target: Path, precision: str) -> None:
    # Saved anew because a repository may keep its transformer in a subfolder.
    with tempfile.TemporaryDirectory(dir=target) as plain:
        model[0].auto_model.save_pretrained(plain)
        model.tokenizer.save_pretrained(plain)
        TransformersConverter(plain).convert(f"{plain}/converted", quantization=precision)
        for file in Path(plain, "converted").iterdir():
            file.rename(target / file.name)


def _prompts(named: dict[str, str], default_name: str | None) -> dict[Role, str]:
    default = named.get(default_name or "") or ""
    document = named.get("document") or named.get("passage") or named.get("corpus")
    return {"default": default, "query": named.get("query") or "", "document": document or ""}


def _with_layers(recipe: Recipe, layers: list[Any], target: Path) -> Recipe:
    """Describe what follows the transformer, for numpy to repeat."""
    pooling, *rest = layers
    steps: list[str] = []
    weights: dict[str, Any] = {}
    for layer in rest:
        if isinstance(layer, modules.Dense) and not layer.use_residual:
            for name, values in layer.linear.named_parameters():
                weights[f"{len(steps)}.{name}"] = values.detach().float().numpy()
            steps += ["Linear", type(layer.activation_function).__name__]
        else:
            steps.append(type(layer).__name__)
    np.savez(target / WEIGHTS_FILE, **weights)
    modes = pooling.pooling_mode
    described = {
        "pooling": [modes] if isinstance(modes, str) else modes,
        "pool_prompt": pooling.include_prompt,
        "steps": steps,
    }
    return Recipe.model_validate(recipe.model_dump() | described)


def _write(target: Path, tokenizer: Any, recipe: Recipe) -> None:
    tokenizer.save(str(target / "tokenizer.json"))
    (target / RECIPE_FILE).write_text(recipe.model_dump_json())


def _verify(model: Any, encoder: Encoder, target: Path) -> None:
    """In the precision that it will run in, since int8 and float16 each ruin some models."""
    recipe = Recipe.read(target)
    splitter = Splitter(target, recipe)
    originals = (model.encode, model.encode_query, model.encode_document)
    for role, original in zip(recipe.prompts, originals, strict=True):
        windows = splitter.split(_PROBES, role, "truncate").windows
        cosines = (unit_length(encoder.encode(windows)) * unit_length(original(_PROBES))).sum(1)
        if not cosines.min() >= _LEAST_COSINE:
            raise ValueError(f"converted, its cosine to the original is {cosines.min():.3f}")


def _adopt(source: Path, target: Path) -> None:
    """A model that is converted already, with sentence-transformers' own files beside it."""

    def settings(name: str) -> Any:
        return json.loads((source / name).read_text()) if (source / name).exists() else {}

    copy_converted(source, target)
    if (source / RECIPE_FILE).exists():
        for name in (RECIPE_FILE, WEIGHTS_FILE):
            shutil.copyfile(source / name, target / name)
        return
    if not settings("modules.json"):
        raise ValueError("a CTranslate2 model needs modules.json, which says how to pool")
    layers = [
        getattr(modules, entry["type"].rpartition(".")[2]).load(
            str(source), subfolder=entry["path"], local_files_only=True
        )
        for entry in settings("modules.json")[1:]
    ]
    text = settings("sentence_bert_config.json")
    general = settings("config_sentence_transformers.json")
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    if text.get("do_lower_case"):
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    limit = text.get("max_seq_length") or settings("tokenizer_config.json").get("model_max_length")
    recipe = Recipe(
        max_tokens=min(limit or 512, _LONGEST_WINDOW),
        prompts=_prompts(general.get("prompts", {}), general.get("default_prompt_name")),
        normalized=isinstance(layers[-1], modules.Normalize),
    )
    _write(target, tokenizer, _with_layers(recipe, layers, target))
