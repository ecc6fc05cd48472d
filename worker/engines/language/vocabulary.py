"""A model's tokens, and keeping a user's text from being read as the ones that mark turns."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from llguidance import LLTokenizer
from numpy.typing import NDArray
from tokenizers import Tokenizer

from worker.engines.language.recipe import TOKENIZER_FILE, Recipe

Allowed = NDArray[np.bool_]
"""For each token, whether it may come next."""

OPEN_CALL, CLOSE_CALL = "<tool_call>", "</tool_call>"

# Printable, so that a template's `repr` keeps it, and in no one's text.
_GUARD = "\U0001d0f5\U0001d0f4"


class Vocabulary:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        saved = (folder / TOKENIZER_FILE).read_text(encoding="utf-8")
        described = json.loads(saved)
        added = described["added_tokens"]
        markers = [each for each in added if each["special"] or each["content"][0] in "<["]
        # Templates also look for switches in the text, such as SmolLM3's `/think`.
        starts = "".join({"/", *(marker["content"][0] for marker in markers)})
        self._marker_start = re.compile(f"[{re.escape(starts)}]")
        # Markers are looked for first, and only then is the guard taken out.
        for marker in markers:
            marker["normalized"] = False
        unguard = {"type": "Replace", "pattern": {"String": _GUARD}, "content": ""}
        steps = [step for step in (unguard, described["normalizer"]) if step]
        described["normalizer"] = {"type": "Sequence", "normalizers": steps}
        self._tokenizer = Tokenizer.from_str(json.dumps(described))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

        self.ends = recipe.end_tokens
        self.open_call: int | None = self._tokenizer.token_to_id(OPEN_CALL)
        self.longest_token = max(map(len, self._tokenizer.get_vocab()))
        self.for_grammars = LLTokenizer(saved, recipe.vocabulary_size, self.ends)
        self.prose: Allowed = np.arange(recipe.vocabulary_size) < self._tokenizer.get_vocab_size()
        self.prose[[each["id"] for each in added if each["special"]]] = False
        self.prose[self.ends] = True
        if self.open_call is not None:
            self.prose[self.open_call] = False

    def guarded(self, value: Any) -> Any:
        """JSON whose strings cannot give a marker, however a template cuts and joins them."""
        if isinstance(value, str):
            return self._marker_start.sub(rf"\g<0>{_GUARD}", value)
        if isinstance(value, list):
            return [self.guarded(item) for item in value]
        if isinstance(value, dict):
            return {self.guarded(key): self.guarded(item) for key, item in value.items()}
        return value

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def bytes_of(self, token: int) -> bytes:
        return self.for_grammars.decode_bytes([token])

    def as_text(self, token: int) -> list[int]:
        """A marker is spelt out in ordinary tokens."""
        if not self.for_grammars.is_special_token(token):
            return [token]
        return self.for_grammars.greedy_tokenize(self.for_grammars.decode_str([token]))

    def only(self, tokens: list[int]) -> Allowed:
        allowed = np.zeros_like(self.prose)
        allowed[tokens] = True
        return allowed
