"""Text in scripts with and without spaces."""

import re
from collections.abc import Iterable

# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese, Japanese, and their full-width punctuation.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uff00-\uff9f"

_UNSPACED_PAIR = re.compile(f"[{UNSPACED}]{{2}}")


def join_text(parts: Iterable[str]) -> str:
    """Put a space between parts, unless their script has none."""
    joined: list[str] = []
    for part in filter(None, parts):
        if joined and not _UNSPACED_PAIR.match(joined[-1][-1] + part[0]):
            joined.append(" ")
        joined.append(part)
    return "".join(joined)
