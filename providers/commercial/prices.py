"""Prices from LiteLLM's list. Its own figure for a call is 0 when the reply states no usage."""

from providers.base import Target
from providers.model_list import listed


def listed_usd(target: Target, model: str, **amounts: float | None) -> float | None:
    """The sum of each amount at the rate that it is named after. None if one of them is unknown."""
    entry, total = listed(target.provider, model), 0.0
    for rate, amount in amounts.items():
        if amount is None or not entry.get(rate):
            return None
        total += amount * entry[rate]
    return total
