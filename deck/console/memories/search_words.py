"""A search's words in an address, encrypted under the user's key.

So Back, reloading and a bookmark work, and neither the browser's history nor a proxy's log can
tell what was sought.
"""

import base64

from contract.errors import DeckError
from deck.console.language import _
from deck.console.mistakes import Mistake
from deck.console.visitor import Visitor
from ledger.store.cipher import encrypt

LONGEST = 500
"""Characters. With more, the address could be too long for a proxy."""

_LABEL = "console search"


async def to_address(visitor: Visitor, words: str) -> str:
    key = await visitor.ledger.keys.current(visitor.user.user_id)
    return base64.urlsafe_b64encode(encrypt(key, _LABEL, words[:LONGEST].encode())).decode()


async def from_address(visitor: Visitor) -> str:
    """Empty if the address has none, or if they cannot be read, which the page then says."""
    if not (given := visitor.fields.get("q")):
        return ""
    try:
        encrypted = base64.urlsafe_b64decode(given)
        return (await visitor.ledger.keys.decrypt(visitor.user.user_id, _LABEL, encrypted)).decode()
    except (DeckError, ValueError):
        visitor.mistakes.append(Mistake(_("This link's search cannot be read. Search again.")))
        return ""
