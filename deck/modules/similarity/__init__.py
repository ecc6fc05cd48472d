"""SIMILARITY: how alike texts or vectors are."""
