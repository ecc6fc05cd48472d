"""What LiteLLM must be told to reach one target."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx

from providers.commercial.exchange import PLACEHOLDER_KEY

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# DECK applies its own timeouts. This large value keeps the libraries' from firing first.
_NO_TIMEOUT_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Route:
    provider: str
    """By LiteLLM's name: a self-hosted server is `openai`."""
    model: str
    api_base: str
    http: httpx.AsyncClient
    billed: bool

    def arguments(self, by_sdk: bool) -> dict[str, Any]:
        """Whatever is left out here, LiteLLM looks for in the environment.

        `by_sdk` says whether LiteLLM makes this call through OpenAI's SDK.
        """
        from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

        api_base = self.api_base
        if self.provider in ("anthropic", "elevenlabs"):
            # LiteLLM appends this part of the path itself.
            api_base = api_base.rstrip("/").removesuffix("/v1")
        return {
            "model": f"{self.provider}/{self.model}",
            "api_base": api_base,
            "api_key": PLACEHOLDER_KEY,
            "client": self.sdk() if by_sdk else AsyncHTTPHandler(client=self.http),
            "max_retries": 0,
            "timeout": _NO_TIMEOUT_S,
        }

    def sdk(self) -> "AsyncOpenAI":
        from openai import AsyncOpenAI

        return AsyncOpenAI(
            api_key=PLACEHOLDER_KEY,
            base_url=self.api_base,
            max_retries=0,
            timeout=_NO_TIMEOUT_S,
            # It takes an httpx client as well as one of httpx2, though its types do not say so.
            http_client=self.http,  # type: ignore[arg-type]
        )
