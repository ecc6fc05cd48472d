"""What every way of converting an embedding model shares: its recipe, and the check."""

from pathlib import Path

from tokenizers import Tokenizer, normalizers

from worker.engines.embeddings.encoders import Matrix, unit_length
from worker.engines.embeddings.recipe import RECIPE_FILE, Recipe, Role
from worker.models.convert.checkpoint import settings

LONGEST_WINDOW = 32_768
PROBES = [
    "Please move the meeting to Thursday at 10:30.",
    "¿Dónde está la FACTURA de Íñigo?  Llegó el año pasado.",
    "ok",
    "The river rose all night, and by morning the lower fields were under water. " * 60,
]

_LEAST_COSINE = 0.99


def read_original(source: Path, normalized: bool) -> tuple[Tokenizer, Recipe]:
    """From sentence-transformers' own files. The recipe still lacks the layers."""
    text = settings(source, "sentence_bert_config.json")
    general = settings(source, "config_sentence_transformers.json")
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    if text.get("do_lower_case"):
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    limit = text.get("max_seq_length")
    limit = limit or settings(source, "tokenizer_config.json").get("model_max_length")
    return tokenizer, Recipe(
        max_tokens=min(limit or 512, LONGEST_WINDOW),
        prompts=prompts(general.get("prompts", {}), general.get("default_prompt_name")),
        normalized=normalized,
    )


def prompts(named: dict[str, str], default_name: str | None) -> dict[Role, str]:
    default = named.get(default_name or "") or ""
    document = named.get("document") or named.get("passage") or named.get("corpus")
    return {"default": default, "query": named.get("query") or "", "document": document or ""}


def write(target: Path, tokenizer: Tokenizer, recipe: Recipe) -> None:
    tokenizer.save(str(target / "tokenizer.json"))
    (target / RECIPE_FILE).write_text(recipe.model_dump_json())


def verify(converted: Matrix, original: Matrix) -> None:
    """Give it vectors in the precision that will run, since int8 and float16 ruin some models."""
    least = (unit_length(converted) * unit_length(original)).sum(1).min()
    if not least >= _LEAST_COSINE:
        raise ValueError(f"converted, its cosine to the original is {least:.3f}")
