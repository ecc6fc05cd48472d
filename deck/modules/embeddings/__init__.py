"""EMBEDDINGS: texts to vectors."""
