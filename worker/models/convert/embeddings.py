"""Converting an embedding model. A plain BERT needs no torch."""

import shutil
import sys
from pathlib import Path

import numpy as np

from worker.engines.embeddings.encoders import ConvertedEncoder, Matrix
from worker.engines.embeddings.recipe import RECIPE_FILE, WEIGHTS_FILE, Recipe
from worker.engines.embeddings.windows import Splitter
from worker.models.convert import recipes, specs
from worker.models.convert.checkpoint import Weights, settings, weight_files
from worker.models.convert.fetch import copy_converted
from worker.models.convert.restart import require_torch
from worker.models.store import Report, is_ctranslate2
from worker.settings import PRECISION

# In the order in which sentence-transformers joins them.
_POOLING = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


def convert(source: Path, target: Path, precision: str, report: Report) -> None:
    if is_ctranslate2(source) and (source / RECIPE_FILE).exists():
        copy_converted(source, target)
        for name in (RECIPE_FILE, WEIGHTS_FILE):
            shutil.copyfile(source / name, target / name)
        return
    if precision == PRECISION["cpu"] and _is_plain(source):
        try:
            _convert_plain(source, target, precision, report)
            return
        except (ValueError, KeyError) as error:
            print(f"sentence-transformers will read this model: {error!s:.100}", file=sys.stderr)
            shutil.rmtree(target, ignore_errors=True)
    require_torch(report)
    from worker.models.convert import sentence_models

    sentence_models.convert(source, target, precision)


def _is_plain(source: Path) -> bool:
    """BERT, pooling and perhaps a unit length, with no setting that this file does not read."""
    modules = settings(source, "modules.json")
    kinds = [entry["type"].removeprefix("sentence_transformers.models.") for entry in modules]
    text = settings(source, "sentence_bert_config.json")
    return (
        kinds in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        and not modules[0]["path"]
        and text.keys() - {"do_lower_case"} == {"max_seq_length"}
        and specs.is_bert(settings(source, "config.json"))
        and bool(weight_files(source, "model.safetensors"))
        and (source / "tokenizer.json").exists()
    )


def _convert_plain(source: Path, target: Path, precision: str, report: Report) -> None:
    _, pooling, *rest = settings(source, "modules.json")
    pooling = settings(source / pooling["path"], "config.json")
    tokenizer, recipe = recipes.read_original(source, normalized=bool(rest))
    # transformers builds a BERT's tokenizer anew, and follows this setting where the two differ.
    is_uncased = settings(source, "tokenizer_config.json").get("do_lower_case", True)
    if getattr(tokenizer.normalizer, "lowercase", is_uncased) != is_uncased:
        raise ValueError("its tokenizer's files disagree")
    modes = [mode for setting, mode in _POOLING.items() if pooling.get(setting)]
    if not modes:
        raise ValueError("its pooling is not known")
    layers = {
        "pooling": modes,
        "pool_prompt": pooling.get("include_prompt", True),
        "steps": ["Normalize"] * len(rest),
    }
    recipe = Recipe.model_validate(recipe.model_dump() | layers)
    config, weights = settings(source, "config.json"), Weights.read(source, report)

    target.mkdir()
    np.savez(target / WEIGHTS_FILE)
    recipes.write(target, tokenizer, recipe)
    probes = Splitter(target, recipe).split(recipes.PROBES, "default", "truncate").windows

    def vectors(recipe: Recipe, precision: str) -> Matrix:
        specs.save(specs.bert_spec(config, weights, tokenizer), target, precision)
        (target / RECIPE_FILE).write_text(recipe.model_dump_json())
        return ConvertedEncoder(target, recipe, "cpu", threads=1).encode(probes)

    exact = recipe.model_copy(update={"float32": True})
    expected = vectors(exact, "float32")
    try:
        recipes.verify(vectors(recipe, precision), expected)
    except ValueError as error:
        print(f"This model will run in float32: {error}", file=sys.stderr)
        vectors(exact, "float32")
