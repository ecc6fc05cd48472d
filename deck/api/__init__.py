"""The HTTP API. Its routes hold no logic of their own."""
