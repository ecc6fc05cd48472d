"""EMBEDDINGS on any sentence-transformers model."""
