"""What a converted language model's folder holds, beside its weights."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

RECIPE_FILE = "recipe.json"
TOKENIZER_FILE = "tokenizer.json"
GRAPH_FILE = "model.onnx"
ORIGINAL = "original"
"""The folder of a model that transformers runs."""


class Recipe(BaseModel):
    template: str
    named_tokens: dict[str, str]
    """What the template calls `bos_token` and the like."""
    end_tokens: list[int]
    vocabulary_size: int
    context_tokens: int
    temperature: float
    top_p: float

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / RECIPE_FILE).read_bytes())
