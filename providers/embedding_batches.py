"""How many texts one call may embed, within what the targets take and give back."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from providers.base import Target


class _Limit(NamedTuple):
    texts: int
    size_bytes: int


# RunPod takes and gives 20 MB. That is 512 packed vectors of 7,000 numbers, or 3 MB of text even
# if JSON must escape all of it.
_AT_A_REMOTE_WORKER = _Limit(512, 3_000_000)
# OpenAI takes 2,048 texts and 300,000 tokens, and hardly a text has fewer than two bytes a token.
_AT_A_PROVIDER = _Limit(2048, 600_000)
_BY_PROVIDER = {
    "bedrock": _AT_A_PROVIDER._replace(texts=96),
    "cohere": _AT_A_PROVIDER._replace(texts=96),
    "gemini": _AT_A_PROVIDER._replace(texts=100),
    "mistral": _Limit(128, 32_000),  # 16,384 tokens.
    "voyage": _Limit(1000, 240_000),  # 120,000 tokens, with its largest models.
}


def batches(texts: list[str], targets: Iterable[Target]) -> Iterator[slice]:
    """Runs of the texts, each of which any of the targets can take. A long text goes alone."""
    limits = list(filter(None, map(_limit, targets)))
    start = 0
    if limits and len(texts) > 1:
        most, size = _Limit(*map(min, zip(*limits, strict=True))), 0
        for place, length in enumerate(len(text.encode()) for text in texts):
            size += length
            if place > start and (place - start == most.texts or size > most.size_bytes):
                yield slice(start, place)
                start, size = place, length
    yield slice(start, len(texts))


def _limit(target: Target) -> _Limit | None:
    if target.protocol != "litellm":
        return _AT_A_REMOTE_WORKER if target.protocol == "runpod" else None
    # Amazon's own models take one text in a request.
    if target.provider == "bedrock" and "amazon." in (target.model or ""):
        return _AT_A_PROVIDER._replace(texts=1)
    return _BY_PROVIDER.get(target.provider, _AT_A_PROVIDER)
