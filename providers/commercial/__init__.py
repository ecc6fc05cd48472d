"""Commercial APIs, through a lazily loaded LiteLLM, and servers that speak OpenAI's API."""

from providers.commercial.transport import LiteLlmTransport

__all__ = ["LiteLlmTransport"]
