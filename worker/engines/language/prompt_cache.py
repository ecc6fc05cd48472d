"""Where the model had got to in the latest text that came with a key.

It only saves reading: every request brings its whole prompt, so it can be lost at any time.
"""

import contextlib
import threading
from collections.abc import Iterator

from worker.engines.language.networks import QuantizedText, Read

_KEEP_S = 300


class PromptCache:
    def __init__(self) -> None:
        self._kept: dict[str, QuantizedText] = {}
        self._expiry: threading.Timer | None = None

    @contextlib.contextmanager
    def resuming(self, key: str | None, text: Read, prompt: list[int]) -> Iterator[list[int]]:
        """Gives the part of `prompt` that the new `text` has still to read."""
        if key is None or not isinstance(text, QuantizedText):
            yield prompt
            return
        if self._expiry:
            self._expiry.cancel()
        if earlier := self._kept.get(key):
            # The last token is always read, for its logits.
            text.copy_start(earlier, prompt[:-1])
        del earlier
        self._kept.clear()
        try:
            yield prompt[len(text.tokens) :]
        finally:
            self._kept[key] = text
            self._expiry = threading.Timer(_KEEP_S, self._kept.clear)
            self._expiry.daemon = True
            self._expiry.start()
