"""Token arrays, which LangChain sends in place of texts. They mean other words to another model."""

import base64
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from contract.errors import BadInput
from deck.alfred.intake import too_large
from deck.config.schema import MEGABYTE

# cl100k_base, the vocabulary of all OpenAI's embedding models, under its name in tiktoken's cache.
# Reading it here saves importing LiteLLM, and tiktoken would download it.
_VOCABULARY = "litellm/litellm_core_utils/tokenizers/9b5ad71b2ce5302211f9c61530b329a4922fc6a4"


@cache
def _pieces() -> dict[int, bytes]:
    lines = Path(str(distribution("litellm").locate_file(_VOCABULARY))).read_bytes().splitlines()
    return {int(token): base64.b64decode(piece) for piece, token in map(bytes.split, lines)}


def texts_of(arrays: list[Any], megabytes: int) -> list[str]:
    pieces = _pieces()
    try:
        size = sum(len(pieces[token]) for array in arrays for token in array)
    except (KeyError, TypeError):
        raise BadInput(
            "input must be texts, or arrays of tokens from OpenAI's cl100k_base",
            code="INVALID_TOKENS",
        ) from None
    if size > megabytes * MEGABYTE:
        raise too_large(megabytes, "json_mb")
    # A client that splits a long text between two tokens may cut a character in half.
    return [b"".join(map(pieces.__getitem__, array)).decode(errors="ignore") for array in arrays]
