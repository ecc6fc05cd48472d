"""HASHER: a digest of any content."""
