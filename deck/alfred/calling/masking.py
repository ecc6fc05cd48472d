"""`pii_filter`: masks personal identifiers in text that is about to leave for a provider."""

import json
import re
from collections import Counter
from typing import Any

from contract.boundary import parse_json
from contract.errors import BadInput

# Soft hyphens, zero-width characters and direction marks, which a copied number often carries.
_INVISIBLE = re.compile(
    r"(?<=[ -~])[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]++(?=[ -~])"
)
_JSON_TOKEN = re.compile(
    r'(?P<text>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|-?(?P<whole>\d++)(?P<rest>[.eE][\deE+-]++)?'
)


def mask(text: str, found: set[str] | None = None) -> str:
    """Adds the kinds that it masked to `found`."""
    # Its libraries take a tenth of a second to load, and most daemons never mask.
    from deck.alfred.calling.identifiers import find

    visible = _INVISIBLE.sub("", text)
    parts: list[str] = []
    kinds_per_mask: list[list[str]] = []
    masked_to = last_labelled_end = 0
    for start, end, kind in sorted(find(visible), key=lambda span: (span.start, -span.end)):
        if start >= masked_to:
            parts.append(visible[masked_to:start])
            kinds_per_mask.append([])
        masked_to = max(masked_to, end)
        # What lies inside another identifier, as a card's digits may in an IBAN, is not one.
        if kind != "NUMBER" and end > last_labelled_end:
            kinds_per_mask[-1].append(kind)
            last_labelled_end = end
    if not kinds_per_mask:
        return text
    for index, kinds in enumerate(kinds_per_mask):
        named = list(dict.fromkeys(kinds)) or ["NUMBER"]
        if found is not None:
            found.update(named)
        parts[index] += "".join(f"[{kind}]" for kind in named)
    return "".join(parts) + visible[masked_to:]


class Masker:
    """Masks the parts of one job, and remembers the kinds that it found."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self._keys: dict[str, str] = {}
        self._uses: Counter[str] = Counter()

    def mask_all(self, value: Any) -> Any:
        """Every text in a JSON value. A text that is JSON stays valid, numbers masked too."""
        if isinstance(value, dict):
            # Nested objects are masked first, so that a list such as a schema's `required` gets the
            # same masked key names.
            inner = {key: self.mask_all(item) for key, item in value.items() if type(item) is dict}
            return {
                self._key(key): inner[key] if key in inner else self.mask_all(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.mask_all(item) for item in value]
        if not isinstance(value, str):
            return value
        if value in self._keys:  # As a schema's `required` names its properties.
            return self._keys[value]
        # Token by token, because parsing would drop the rows of a repeated key.
        return _JSON_TOKEN.sub(self._token, value) if _is_json(value) else mask(value, self.kinds)

    def _key(self, key: str) -> str:
        """Keys that mask alike are numbered, or one row would replace the other."""
        if key not in self._keys:
            name = masked = mask(key, self.kinds)
            while self._uses[name]:
                self._uses[masked] += 1
                name = f"{masked} ({self._uses[masked]})"
            self._uses[name] = 1
            self._keys[key] = name
        return self._keys[key]

    def _token(self, token: re.Match[str]) -> str:
        if token["text"]:
            text = json.loads(token["text"])
            masked = self._key(text) if token["colon"] else self.mask_all(text)
        elif token["rest"] in (None, ".0"):  # Spreadsheets export a phone number as 612345678.0.
            text = token["whole"]
            masked = mask(text, self.kinds)
        else:
            return token[0]
        if masked == text:
            return token[0]
        return json.dumps(masked, ensure_ascii=token[0].isascii()) + (token["colon"] or "")


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        parse_json(text.encode(errors="replace"))
    except BadInput:
        return False
    return True
