"""Tokenizing texts, and cutting those that the model cannot read at once."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tokenizers import Tokenizer

from contract.errors import BadInput
from worker.engines.embeddings.recipe import Recipe, Role

# Parts are cut by characters, so their token counts vary. The slack saves cutting most again.
_FILL = 0.85


@dataclass(slots=True)
class Window:
    position: int
    """Which of the request's texts this is, or is a part of."""
    text: str
    role: Role
    tokens: list[int]
    prompt_tokens: int
    """How many of `tokens` come before the text, where there is a prompt."""
    weight: int

    def __len__(self) -> int:
        return len(self.tokens)


@dataclass
class Split:
    windows: list[Window] = field(default_factory=list)
    too_long: list[int] = field(default_factory=list)


class Splitter:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._recipe = recipe
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        sample = self._tokenizer.encode("a")
        inside = [index for index, added in enumerate(sample.special_tokens_mask) if not added]
        self._opening, self._closing = sample.ids[: inside[0]], sample.ids[inside[-1] + 1 :]
        self._room = recipe.max_tokens - len(self._opening) - len(self._closing)
        # The tokenizer takes a hundred times its input in memory, and cannot be interrupted.
        self._most_characters = max(100_000, 20 * recipe.max_tokens)
        self._prompt_sizes = {
            role: len(self._tokenize(prompt)) for role, prompt in recipe.prompts.items()
        }

    def split(
        self,
        texts: list[str],
        role: Role,
        overflow: str,
        check: Callable[[], None] = lambda: None,
        first_position: int = 0,
    ) -> Split:
        split = Split()
        cuts = [_cut(text, math.ceil(len(text) / self._most_characters)) for text in texts]
        starts = self._tokenize_all(self._recipe.prompts[role] + parts[0] for parts in cuts)
        pairs = zip(cuts, starts, strict=True)
        for position, ((first, *others), tokens) in enumerate(pairs, first_position):
            check()
            if others or len(tokens) > self._room:
                if overflow == "error":
                    raise BadInput(
                        f"The text at position {position} is longer than the model's "
                        f"{self._recipe.max_tokens} tokens",
                        code="TEXT_TOO_LONG",
                    )
                split.too_long.append(position)
                if overflow == "average":
                    for part in (first, *others):
                        check()
                        split.windows += self._windows(position, part, role)
                    continue
            split.windows.append(self._window(position, first, role, tokens))
        return split

    def _windows(self, position: int, text: str, role: Role) -> Iterator[Window]:
        tokens = self._tokenize(self._recipe.prompts[role] + text)
        if len(tokens) <= self._room or len(text) == 1:
            yield self._window(position, text, role, tokens)
            return
        room = max(1, self._room - self._prompt_sizes[role])
        for part in _cut(text, math.ceil(len(tokens) / (room * _FILL))):
            yield from self._windows(position, part, role)

    def _window(self, position: int, text: str, role: Role, tokens: list[int]) -> Window:
        kept, prompt = tokens[: self._room], self._prompt_sizes[role]
        return Window(
            position=position,
            text=text,
            role=role,
            tokens=self._opening + kept + self._closing or [0],
            prompt_tokens=len(self._opening) + prompt if prompt else 0,
            weight=max(1, len(kept) - prompt),
        )

    def _tokenize(self, text: str) -> list[int]:
        return next(self._tokenize_all([text]))

    def _tokenize_all(self, texts: Iterable[str]) -> Iterator[list[int]]:
        for group in _groups(texts, self._most_characters):
            for encoding in self._tokenizer.encode_batch_fast(group, add_special_tokens=False):
                yield encoding.ids


def _groups(texts: Iterable[str], most_characters: int) -> Iterator[list[str]]:
    group: list[str] = []
    size = 0
    for text in texts:
        if group and size + len(text) > most_characters:
            yield group
            group, size = [], 0
        group.append(text)
        size += len(text)
    yield group


def _cut(text: str, count: int) -> list[str]:
    """`count` parts of about one length, cut between words where the text has spaces."""
    if count == 1:
        return [text]
    size = math.ceil(len(text) / count)
    cuts = [0]
    for even in range(size, len(text), size):
        space = max(text.rfind(blank, even - size // 4, even + 1) for blank in " \n")
        cuts.append(space if space > cuts[-1] else even)
    parts = (text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True))
    return [part.strip() for part in parts if part.strip()]
