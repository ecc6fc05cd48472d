"""Tokens' bytes as text that can be sent: whole characters, and no part of a stop string."""

import codecs


class Text:
    def __init__(self, stops: list[str]) -> None:
        self.is_stopped = False
        self._stops = [stop for stop in stops if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self._has_begun = False

    def add(self, piece: bytes) -> str:
        """Gives the text that no later piece can take back."""
        held = self._held + self._decoder.decode(piece)
        # Many tokenizers put a space before the first word.
        held = held if self._has_begun else held.lstrip()
        self._has_begun |= bool(held)
        if found := [start for stop in self._stops if (start := held.find(stop)) >= 0]:
            self.is_stopped, self._held = True, ""
            return held[: min(found)]
        doubtful = (
            start
            for start in range(len(held))
            if any(stop.startswith(held[start:]) for stop in self._stops)
        )
        certain = next(doubtful, len(held))
        self._held = held[certain:]
        return held[:certain]

    def rest(self) -> str:
        held, self._held = self._held, ""
        return held
