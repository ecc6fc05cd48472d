"""CHAT: asking a language model."""
