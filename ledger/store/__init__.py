"""Encrypted content, its keys, and the places that hold it."""
