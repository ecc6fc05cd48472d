"""What a prepared embedding model needs besides its transformer and tokenizer."""

from pathlib import Path
from typing import Literal, Self

from contract.base import Block

RECIPE_FILE = "recipe.json"
WEIGHTS_FILE = "layers.npz"
ORIGINAL = "original"
"""The subfolder of a model that is kept in sentence-transformers' format."""

Role = Literal["default", "query", "document"]


class Recipe(Block):
    max_tokens: int
    prompts: dict[Role, str]
    normalized: bool
    pooling: list[Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "lasttoken"]] = []
    """Empty unless CTranslate2 runs the model."""
    float32: bool = False
    """Whether CTranslate2 runs it in float32, on a CPU, since int8 would change its vectors."""
    half: bool = False
    """Whether the original, given tokens and in float16, still gives its own vectors."""
    pool_prompt: bool = True
    steps: list[Literal["Linear", "Tanh", "ReLU", "Identity", "Dropout", "Normalize"]] = []

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / RECIPE_FILE).read_bytes())
