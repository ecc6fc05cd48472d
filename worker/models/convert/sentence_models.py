"""Converting a model through sentence-transformers, or keeping it if that would change it."""

import copy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.converters import TransformersConverter
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer
from transformers.utils.logging import disable_progress_bar

from worker.engines.embeddings.encoders import ConvertedEncoder, Encoder
from worker.engines.embeddings.gpu import HalfEncoder
from worker.engines.embeddings.recipe import ORIGINAL, WEIGHTS_FILE, Recipe
from worker.engines.embeddings.windows import Splitter
from worker.models.convert import recipes
from worker.models.convert.checkpoint import settings
from worker.models.convert.fetch import copy_converted
from worker.models.store import is_ctranslate2
from worker.settings import PRECISION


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
        max_tokens=min(model.max_seq_length or recipes.LONGEST_WINDOW, recipes.LONGEST_WINDOW),
        prompts=recipes.prompts(model.prompts, model.default_prompt_name),
        normalized=isinstance(model[-1], modules.Normalize),
    )
    try:
        target.mkdir()
        encoder: Encoder
        if precision == PRECISION["cuda"]:
            halved = copy.deepcopy(model).half()
            halved.save(str(target / ORIGINAL), create_model_card=False)
            recipes.write(target, tokenizer, recipe.model_copy(update={"half": True}))
            encoder = HalfEncoder(halved, recipe.max_tokens, "cpu")
        else:
            _convert_encoder(model, target, precision)
            recipes.write(target, tokenizer, _with_layers(recipe, list(model)[1:], target))
            encoder = ConvertedEncoder(target, Recipe.read(target), "cpu", threads=1)
        _verify(model, encoder, target)
    except Exception as error:  # noqa: BLE001 - the original runs, whatever the obstacle was
        print(f"sentence-transformers will run this model: {error!s:.100}", file=sys.stderr)
        shutil.rmtree(target, ignore_errors=True)
        model.save(str(target / ORIGINAL), create_model_card=False)
        recipes.write(target, tokenizer, recipe)


def _convert_encoder(model: Any, target: Path, precision: str) -> None:
    # Saved anew because a repository may keep its transformer in a subfolder.
    with tempfile.TemporaryDirectory(dir=target) as plain:
        model[0].auto_model.save_pretrained(plain)
        model.tokenizer.save_pretrained(plain)
        TransformersConverter(plain).convert(f"{plain}/converted", quantization=precision)
        for file in Path(plain, "converted").iterdir():
            file.rename(target / file.name)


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


def _verify(model: Any, encoder: Encoder, target: Path) -> None:
    recipe = Recipe.read(target)
    splitter = Splitter(target, recipe)
    originals = (model.encode, model.encode_query, model.encode_document)
    for role, original in zip(recipe.prompts, originals, strict=True):
        windows = splitter.split(recipes.PROBES, role, "truncate").windows
        recipes.verify(encoder.encode(windows), original(recipes.PROBES))


def _adopt(source: Path, target: Path) -> None:
    """A model that is converted already, with sentence-transformers' own files beside it."""
    if not (entries := settings(source, "modules.json")):
        raise ValueError("a CTranslate2 model needs modules.json, which says how to pool")
    copy_converted(source, target)
    layers = [
        getattr(modules, entry["type"].rpartition(".")[2]).load(
            str(source), subfolder=entry["path"], local_files_only=True
        )
        for entry in entries[1:]
    ]
    tokenizer, recipe = recipes.read_original(source, isinstance(layers[-1], modules.Normalize))
    recipes.write(target, tokenizer, _with_layers(recipe, layers, target))
